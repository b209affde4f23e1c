"""The table of harnesses in `docs/sources.md`, which is made from their records.

`UPDATE_GOLDEN=1 pytest tests/golden` writes it anew.
"""

import os
import re
from pathlib import Path

from pondpool.harnesses import load_harness
from pondpool.registry import HARNESSES

PAGE = Path(__file__).parents[2] / "docs/sources.md"
CHECKED = {
    "The real client": "openclaw claude-code codex pi opencode gemini-cli copilot-cli qwen-code",
    "A real file": "vscode-copilot chatgpt-export claude-ai-export claude-desktop-app agy oh-my-pi"
    " grok-build letta-code goose aider",
    "A real transcript; a description of the databases": "cursor",
    "A real file; a description of the task folders": "cline",
    "The rows of a real export": "hermes",
}
EXPORT = "`conversations*.json`, alone or in its zip"
READS = {
    "openclaw": "`agents/*/sessions/`, `agents/*/agent/openclaw-agent.sqlite`",
    "claude-code": "`projects/**/*.jsonl`",
    "codex": "`sessions/` and `archived_sessions/`, plain or `.zst`; `session_index.jsonl`",
    "opencode": "`opencode.db`, `opencode-*.db`, and the older `storage/` tree",
    "kilo-code": "`kilo.db`, `tasks/*/api_conversation_history.json`",
    "nanoclaw": "Claude Code's transcripts of each group, below `data/`",
    "chatgpt-export": EXPORT,
    "claude-ai-export": EXPORT,
}


def quoted(words):
    return ", ".join(f"`{word}`" for word in dict.fromkeys(words))


def folders(harness):
    found = [str(root) for root in harness.roots.find({"HOME": "/nowhere"})]
    apps = r"/nowhere/(\.config|Library/Application Support)/(?=[A-Z])"
    found = [re.sub(apps, "APPS/", folder).replace("/nowhere", "~") for folder in found]
    if harness.name != "cursor":
        found = [re.sub(r"APPS/[^/]+/User", "EDITOR", folder) for folder in found]
    return quoted(found) or ("Known repositories" if harness.project_file else "A file you name")


def table():
    checked = {name: how for how, names in CHECKED.items() for name in names.split()}
    yield "| Source | Looks in | Moved by | Reads | Checked against |\n|---|---|---|---|---|\n"
    for name, harness in HARNESSES.items():
        reads = READS.get(name) or quoted(getattr(load_harness(name), "patterns", ["**/*.jsonl"]))
        cells = (f"`{name}`", folders(harness), quoted(harness.roots.variables), reads)
        yield f"| {' | '.join(cells)} | {checked.get(name, 'A description')} |\n"


def test_the_table_of_sources_is_current():
    page = PAGE.read_text()
    [old] = re.findall(r"^\| Source \| Looks in .*\n(?:\|.*\n)*", page, re.MULTILINE)
    if os.environ.get("UPDATE_GOLDEN"):
        PAGE.write_text(page.replace(old, old := "".join(table())))
    assert old == "".join(table())
