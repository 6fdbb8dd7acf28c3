# Runs Claude Code on the task on standard input, and prints its final answer.
# The arguments are the program, the model, and any that an admin has added.
set -eu
program=$1 model=$2
shift 2

export HOME=/tmp/home TMPDIR=/tmp/scratch
mkdir -p "$HOME" "$TMPDIR"
# Java ignores HOME, and Maven and Gradle must write there.
export JAVA_TOOL_OPTIONS="-Duser.home=$HOME ${JAVA_TOOL_OPTIONS:-}"

# No telemetry, error reports or updates, and no notes that nobody would read again.
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_DISABLE_AUTO_MEMORY=1
# Side calls and subagents ask for models by family. Only the chosen one is sure to have a price.
export ANTHROPIC_DEFAULT_HAIKU_MODEL="$model" ANTHROPIC_DEFAULT_SONNET_MODEL="$model"
export ANTHROPIC_DEFAULT_OPUS_MODEL="$model" ANTHROPIC_DEFAULT_FABLE_MODEL="$model"
export CLAUDE_CODE_SUBAGENT_MODEL="$model"
# Each request reserves its longest possible answer, so a shorter one leaves money for subagents.
export CLAUDE_CODE_MAX_OUTPUT_TOKENS="${CLAUDE_CODE_MAX_OUTPUT_TOKENS:-32000}"
# The sandbox ends with the final answer, and would take unfinished work with it.
export CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1
# So a build has to end within one command, and the usual limits of two and ten minutes are too short for many.
export BASH_DEFAULT_TIMEOUT_MS="${BASH_DEFAULT_TIMEOUT_MS:-300000}" BASH_MAX_TIMEOUT_MS="${BASH_MAX_TIMEOUT_MS:-1800000}"
# Leaving out the project's settings leaves out its CLAUDE.md too. This and --add-dir bring only that back.
export CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD=1
# Left to itself, it gives up on an overloaded model after two seconds. A test should name a fault without delay.
if [ -z "${SLUICEGATE_AGENT_TEST:-}" ]; then
    export CLAUDE_CODE_RETRY_WATCHDOG=1 CLAUDE_CODE_MAX_RETRIES="${CLAUDE_CODE_MAX_RETRIES:-10}"
    export CLAUDE_CODE_RETRY_WATCHDOG_MAX_WAIT_MS="${CLAUDE_CODE_RETRY_WATCHDOG_MAX_WAIT_MS:-600000}"
else
    export CLAUDE_CODE_MAX_RETRIES=3
fi

tools=Agent,Bash,Edit,Glob,Grep,NotebookEdit,Read,Write
exec "$program" --print --model "$model" --add-dir "$PWD" --tools "$tools" --allowedTools "$tools" \
    --permission-mode acceptEdits --setting-sources user --settings '{"disableAllHooks": true}' \
    --strict-mcp-config --disable-slash-commands --no-session-persistence "$@"
