"""One light record for each harness."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from pondpool.registry.roots import (
    VS_CODES,
    Roots,
    all_of,
    below_xdg,
    claude_code_roots,
    first_of,
    in_apps,
    in_editors,
    oh_my_pi_roots,
    openclaw_folder,
    opencode_roots,
)

ToolKind = Literal["read", "edit", "write", "patch", "shell"]

AIDER_FILE = ".aider.chat.history.md"


class Links(Struct, frozen=True):
    """What a forgotten record keeps, so that the records around it parse as before.

    A key named here is kept in the records of every harness, so it must never hold speech.
    """

    keys: tuple[str, ...] = ()
    containers: tuple[str, ...] = ()
    """The keys of objects that hold further links."""
    header: str | None = None
    """The `type` of a record that a restored file must start with."""


class SideFiles(Struct, frozen=True):
    """What a harness keeps of a session beside its transcript.

    Paths start at the transcript's folder, and `{stem}` is its name without the ending.
    """

    folder: str | None = None
    """The session's own folder. All that is below it belongs to the session,"""
    apart: tuple[str, ...] = ()
    """except files with these names, which belong to other sessions."""
    label: str | None = None
    """A file that the session's title comes from."""
    outputs: str | None = None
    """The name of the folder for tool output that is too large for the transcript."""
    depth: int = 0
    """How many folders lie between that one and an output."""
    notice: str | None = None
    """A pattern for the raw record that tells of such an output. Its group is the end of the path,
    which is looked for in the transcript's folder and those above it, up to the root."""


class PromptHistory(Struct, frozen=True):
    """A JSONL file in the root that lists every session's prompts, and the keys of its lines."""

    file: str
    session: str
    text: str
    time: str
    folder: str | None = None
    pastes: str | None = None


class HarnessInfo(Struct, frozen=True):
    """All that pondpool knows of a harness without importing its module."""

    name: str
    roots: Roots
    resume: str | None = None
    """The command that carries on with a session, given its `{id}` or its session `{key}`."""
    takes_hand_off: bool = False
    """It has a module in `pondpool/harnesses/writers`."""
    aliases: tuple[str, ...] = ()
    """Other names that users may give, such as pond's."""
    links: Links = field(default_factory=Links)
    tools: Mapping[str, ToolKind] = field(default_factory=dict)
    """Its tools that use files or run commands, in lower case, beyond the common ones."""
    path_keys: tuple[str, ...] = ()
    """The arguments in which those tools name a file, beyond the common ones."""
    project_file: str | None = None
    """A file that it writes into each project. Known repositories that have one are roots too."""
    holds_chats: bool = False
    """Its sessions are personal talk, which coding agents do not reach unless they are told to."""
    splits_words: bool = False
    """A record may hold a text as pieces that end within words, so its bytes may not show it."""
    side_files: SideFiles | None = None
    prompts: PromptHistory | None = None


_CLAUDE_FILES = SideFiles(
    folder="{stem}",
    apart=("agent-*.jsonl", "agent-*.meta.json"),
    label="{stem}.meta.json",
    outputs="tool-results",
    notice=r'(?<!\\)"(?:<persisted-output>|<bash-stdout><persisted|Error: result )[^"]{0,300}?'
    r'saved to[^"]{0,1000}?([\w-]+[/\\]+tool-results[/\\]+[\w.-]*\w)',
)
_OPENCODE_FILES = SideFiles(
    outputs="tool-output",
    notice=r'"outputPaths?":\[?"[^"]{0,1000}?(tool-output[/\\]+tool_\w+)"',
)
_QWEN_FILES = SideFiles(
    outputs="tmp",
    depth=1,
    notice=r'"outputFiles?":\[?"[^"]{0,1000}?(tmp[/\\]+[0-9a-f]{64}[/\\]+[\w.-]*\w)"',
)

ALL = (
    HarnessInfo(
        "openclaw",
        Roots(
            ("OPENCLAW_STATE_DIR", "OPENCLAW_HOME", "OPENCLAW_PROFILE", "OPENCLAW_CONFIG_PATH"),
            lambda environment: [openclaw_folder(environment)],
        ),
        resume="openclaw tui --session {key}",
        links=Links(("parentId", "targetId", "version", "seq"), header="session"),
        tools={"exec": "shell"},
    ),
    HarnessInfo(
        "claude-code",
        Roots(("CLAUDE_CONFIG_DIR",), claude_code_roots),
        resume="claude --resume {id}",
        takes_hand_off=True,
        links=Links(
            ("uuid", "parentUuid", "logicalParentUuid", "isSidechain", "agentId", "subtype")
        ),
        tools={"multiedit": "edit", "notebookedit": "edit", "notebookread": "read"},
        path_keys=("notebook_path",),
        side_files=_CLAUDE_FILES,
        prompts=PromptHistory(
            "history.jsonl", "sessionId", "display", "timestamp", "project", "pastedContents"
        ),
    ),
    HarnessInfo(
        "codex",
        first_of("$CODEX_HOME", "~/.codex"),
        resume="codex resume {id}",
        takes_hand_off=True,
        aliases=("codex-cli",),
        prompts=PromptHistory("history.jsonl", "session_id", "text", "ts"),
        links=Links(
            ("turn_id", "call_id", "forked_from_id", "ordinal"), ("payload",), "session_meta"
        ),
        tools={
            "view_image": "read",
            "exec": "shell",
            "exec_command": "shell",
            "shell_command": "shell",
            "local_shell": "shell",
            "container.exec": "shell",
        },
    ),
    HarnessInfo(
        "pi",
        first_of(
            "$PI_CODING_AGENT_SESSION_DIR", "$PI_CODING_AGENT_DIR/sessions", "~/.pi/agent/sessions"
        ),
        resume="pi --session {id}",
        takes_hand_off=True,
        aliases=("pi-coding-agent",),
        links=Links(("parentId", "targetId", "version"), header="session"),
    ),
    HarnessInfo(
        "opencode",
        Roots(("OPENCODE_DB",), opencode_roots),
        resume="opencode --session {id}",
        takes_hand_off=True,
        side_files=_OPENCODE_FILES,
        links=Links(
            ("parent_id", "parentID", "directory", "created", "time_created", "table"),
            containers=("session", "data", "time"),
        ),
        tools={"patch": "patch"},
        path_keys=("filePath",),
    ),
    HarnessInfo(
        "gemini-cli",
        first_of("$GEMINI_CLI_HOME/.gemini", "~/.gemini"),
        resume="gemini --resume {id}",
        links=Links(("projectHash", "startTime", "$rewindTo")),
        tools={"replace": "edit", "run_shell_command": "shell"},
        path_keys=("absolute_path",),
    ),
    HarnessInfo(
        "copilot-cli",
        first_of("$COPILOT_HOME", "~/.copilot"),
        resume="copilot --resume {id}",
        tools={"view": "read", "create": "write"},
    ),
    HarnessInfo(
        "qwen-code",
        first_of("$QWEN_RUNTIME_DIR", "$QWEN_HOME", "~/.qwen"),
        resume="qwen --resume {id}",
        side_files=_QWEN_FILES,
    ),
    HarnessInfo(
        "cursor",
        all_of(
            first_of("$CURSOR_CONFIG_DIR", "~/.cursor"),
            below_xdg("CONFIG", "cursor"),
            in_editors("", ["Cursor"]),
        ),
        resume="cursor-agent --resume {id}",
        tools={"strreplace": "edit", "search_replace": "edit", "run_terminal_cmd": "shell"},
        path_keys=("target_file", "targetFile", "relativeWorkspacePath"),
    ),
    HarnessInfo(
        "vscode-copilot",
        in_editors("", VS_CODES),
        splits_words=True,
        tools={
            "create_file": "write",
            "replace_string_in_file": "edit",
            "insert_edit_into_file": "edit",
            "run_in_terminal": "shell",
        },
    ),
    HarnessInfo(
        "cline",
        all_of(
            first_of(
                "$CLINE_SESSION_DATA_DIR", "$CLINE_DATA_DIR", "$CLINE_DIR/data", "~/.cline/data"
            ),
            in_editors("globalStorage/saoudrizwan.claude-dev"),
        ),
        resume="cline --id {id}",
        tools={
            "editor": "edit",
            "write_to_file": "write",
            "replace_in_file": "edit",
            "execute_command": "shell",
            "run_commands": "shell",
        },
    ),
    HarnessInfo(
        "roo-code",
        in_editors("globalStorage/rooveterinaryinc.roo-cline"),
        tools={"apply_diff": "edit", "insert_content": "edit", "search_and_replace": "edit"},
    ),
    HarnessInfo(
        "kilo-code",
        all_of(
            first_of("$KILO_DB"),
            below_xdg("DATA", "kilo"),
            in_editors("globalStorage/kilocode.kilo-code"),
        ),
        resume="kilo --session {id}",
        side_files=_OPENCODE_FILES,
    ),
    HarnessInfo("chatgpt-export", all_of(), holds_chats=True),
    HarnessInfo("claude-ai-export", all_of(), holds_chats=True),
    HarnessInfo(
        "hermes",
        first_of("$HERMES_HOME", "~/.hermes"),
        resume="hermes --resume {id}",
        tools={"terminal": "shell"},
        holds_chats=True,
    ),
    HarnessInfo("nanoclaw", first_of("~/nanoclaw"), holds_chats=True, side_files=_CLAUDE_FILES),
    HarnessInfo("claude-desktop-app", in_apps("Claude/local-agent-mode-sessions")),
    HarnessInfo(
        "agy",
        all_of(
            first_of("$GEMINI_HOME/antigravity-cli", "~/.gemini/antigravity-cli"),
            first_of("$GEMINI_HOME/antigravity-acp", "~/.gemini/antigravity-acp"),
        ),
        resume="agy --conversation {id}",
        tools={"view_file": "read", "replace_file_content": "edit", "run_command": "shell"},
        path_keys=("TargetFile", "AbsolutePath"),
    ),
    HarnessInfo("oh-my-pi", Roots((), oh_my_pi_roots), resume="omp --resume {id}"),
    HarnessInfo(
        "grok-build",
        first_of("$GROK_HOME", "~/.grok"),
        resume="grok --resume {id}",
        tools={"run_terminal_command": "shell"},
    ),
    HarnessInfo("letta-code", first_of("$LETTA_TRANSCRIPT_ROOT", "~/.letta/transcripts")),
    HarnessInfo("devin", below_xdg("DATA", "devin/cli"), resume="devin --resume {id}"),
    HarnessInfo(
        "goose",
        all_of(first_of("$GOOSE_PATH_ROOT/data/sessions"), below_xdg("DATA", "goose/sessions")),
        resume="goose session --resume --session-id {id}",
        splits_words=True,
    ),
    HarnessInfo("aider", all_of(), resume="aider --restore-chat-history", project_file=AIDER_FILE),
)
