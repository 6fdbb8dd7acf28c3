# Runs Codex on the task on standard input, and prints its final answer.
# The arguments are the program, the model, and any that an admin has added.
set -eu
program=$1 model=$2
shift 2

# Codex makes its helper programs only in a home that is outside the temporary directory.
export HOME=/tmp/home TMPDIR=/tmp/scratch CODEX_HOME=/tmp/home/.codex
mkdir -p "$CODEX_HOME" "$TMPDIR"
# Java ignores HOME, and Maven and Gradle must write there.
export JAVA_TOOL_OPTIONS="-Duser.home=$HOME ${JAVA_TOOL_OPTIONS:-}"

# Each pause is twice the last, so nine outlast an outage of minutes. A test should name a fault without delay.
if [ -z "${SLUICEGATE_AGENT_TEST:-}" ]; then retries=9; else retries=1; fi

cat > "$CODEX_HOME/config.toml" <<END
model_provider = "sluicegate"
approval_policy = "never"
# Codex's own sandbox cannot be built inside the one that it already runs in.
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
# A subagent may choose a model of its own, which need not have a price.
agents.enabled = false

[model_providers.sluicegate]
name = "Sluicegate"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = $retries

# Among these are the hosted tools and the faster service, whose cost the gateway cannot bound.
[features]
apps = false
fast_mode = false
goals = false
hooks = false
image_generation = false
plugins = false
unbounded_connection_retries = false
END

exec "$program" exec --model "$model" --skip-git-repo-check --ephemeral --ignore-rules --color never "$@" -
