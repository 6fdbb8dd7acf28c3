"""Runs aider on the task on standard input, and prints its final answer.

The arguments are the program, the model, and any that an admin has added. This goes through aider's Python interface,
because its command line mixes the answer with progress and exits with 0 when the model cannot be reached.
"""

import os
import re
import site
import sys
import sysconfig
from pathlib import Path

program, model, *added = sys.argv[1:]
task = sys.stdin.buffer.read().decode()
workspace, home = Path.cwd(), Path("/tmp/home")

# Standard output is for the answer alone.
answer_file = open(os.dup(1), "w", encoding="utf-8")
os.dup2(2, 1)
sys.stdout.reconfigure(line_buffering=True)

# aider reads settings from the directory that it starts in.
home.mkdir(exist_ok=True)
os.chdir(home)
os.environ.update(HOME=str(home), BROWSER="true", LITELLM_MODE="PRODUCTION", LITELLM_LOCAL_MODEL_COST_MAP="True")
for provider in ("ANTHROPIC", "OPENAI"):
    if address := os.environ.get(f"{provider}_BASE_URL"):
        os.environ[f"{provider}_API_BASE"] = address
if sys.prefix == sys.base_prefix:
    # Where `pip install --user` puts the packages of a program.
    site.addsitedir(sysconfig.get_path("purelib", "posix_user", {"userbase": str(Path(program).parent.parent)}))

try:
    import litellm
    import pathspec
    from aider.main import main
    from aider.models import model_info_manager
    from aider.repomap import RepoMap
except ImportError as error:
    sys.exit(f"{sys.executable} cannot load aider ({error}). Install the package aider-chat with it.")

model_info_manager.content = litellm.model_cost  # The installed list of models, so that none is downloaded.
RepoMap.TAGS_CACHE_DIR = str(home / "tags")
options = """--yes-always --edit-format diff --no-git --no-stream --no-pretty --no-fancy-input --no-detect-urls
    --no-suggest-shell-commands --no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings"""
models = [f"--{role}={model}" for role in ("model", "weak-model", "editor-model")]
histories = [f"--{kind}-history-file={home / kind}" for kind in ("chat", "input")]
coder = main(options.split() + models + histories + added, return_coder=True)
if not hasattr(coder, "run"):
    sys.exit("aider did not start.")


def files():
    """Lists the working directory as git would. It need not be a repository."""
    rules = workspace / ".gitignore"
    lines = rules.read_text(errors="replace").splitlines() if rules.is_file() else []
    ignored = pathspec.GitIgnoreSpec.from_lines([*lines, ".git"])
    found = []
    for directory, folders, names in os.walk(workspace):
        here = Path(directory).relative_to(workspace)
        folders[:] = [folder for folder in folders if not ignored.match_file(f"{here / folder}/")]
        found += [str(here / name) for name in names if not ignored.match_file(here / name)]
    return sorted(found)


os.chdir(workspace)
coder.root = coder.linter.root = str(workspace)
coder.get_all_relative_files = files
coder.repo_map = RepoMap(4096, coder.root, coder.main_model, coder.io, coder.gpt_prompts.repo_content_prefix)
coder.linter.languages = {}  # Its linter for Python would run a module of the repository that is called flake8.
coder.max_reflections = 10
coder.main_model.use_temperature = False  # Models that reason refuse one.
if model.startswith("anthropic/") and not coder.main_model.info:
    # For a model that is newer than it, aider would ask for too short an answer to hold both thoughts and edits.
    coder.main_model.extra_params = {"max_tokens": 32000, **(coder.main_model.extra_params or {})}
for name in ("CONVENTIONS.md", "AGENTS.md"):
    if (workspace / name).is_file():
        coder.abs_read_only_fnames.add(coder.abs_root_path(name))

coder.check_for_file_mentions(task)
answer = coder.run(task, preproc=False)
if coder.num_exhausted_context_windows:
    sys.exit("The task or the answer was too long for the model.")
if not answer:
    sys.exit("aider got no answer from the model.")
if coder.reflected_message:
    sys.exit(f"aider had not finished after {coder.max_reflections} follow-ups.")

edit = r"(?ms)^(?:`{3,}\w*\n[^\n]+\n|[^\n]+\n`{3,}\w*\n)<{5,9} SEARCH$.*?^>{5,9} REPLACE\n`{3,}$\n*"
prose = re.sub(edit, "", answer).strip()
print(prose or f"Edited {', '.join(sorted(coder.aider_edited_files))}.", file=answer_file, flush=True)
