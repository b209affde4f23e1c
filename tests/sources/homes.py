"""One small conversation, as each of the further harnesses would leave it in a home folder.

The user says `otter`, the harness adds `badger`, the model thinks `thrush`, writes `made.txt`, runs
a command that fails with `ferret`, and answers `salmon`, for 100 fresh tokens in and 7 out.
Every credential beside it holds `SECRET`.
"""

import json
import zipfile
from contextlib import closing

import apsw

from pondpool.config import load_config
from pondpool.engine.sync import sync
from pondpool.engine.sync.exports import import_export
from pondpool.registry import HARNESSES
from tests.sources.reading import records_of, streams
from tests.support.recall import LocalRecall

SECRET = "plantedcredentialheron"
ID = "0b9f6f0e-7d53-4c1a-9a57-3f2e8f1c6d42"
CWD = "/srv/kiln"
AT, SECONDS = "2026-03-02T09:00:00Z", 1772442000
MS = SECONDS * 1000
PROMPT, THOUGHT, ANSWER, ERROR = "Fire it, otter", "Hm, thrush", "Lit, salmon", "no such ferret"
WRITE = {"file_path": f"{CWD}/made.txt", "content": "clay"}
RUN = {"command": "ls kiln"}


def put(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value, indent=1))
    return path


def lines(path, *records):
    return put(path, "".join(json.dumps(record) + "\n" for record in records))


def tables(path, **rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(apsw.Connection(str(path))) as db:
        for table, listed in rows.items():
            columns = list(dict.fromkeys(column for row in listed for column in row))
            db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            cells = [[cell(row.get(column)) for column in columns] for row in listed]
            db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(columns))})", cells)
    return path


def cell(value):
    return json.dumps(value) if isinstance(value, dict | list) else value


def credentials(folder, *names):
    """Each looks like a conversation too, so only its place can keep it out."""
    for name in names:
        lines(folder / name, {"type": "user", "role": "user", "content": SECRET, "token": SECRET})


def text(words):
    return {"type": "text", "text": words}


def anthropic(prompt, write="write_to_file", run="execute_command"):
    calls = [
        {"type": "tool_use", "id": "c1", "name": write, "input": WRITE},
        {"type": "tool_use", "id": "c2", "name": run, "input": RUN},
    ]
    failure = {"type": "tool_result", "tool_use_id": "c2", "content": ERROR, "is_error": True}
    return [
        {"role": "user", "content": [text(prompt)]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": THOUGHT}, *calls]},
        {"role": "user", "content": [failure]},
        {"role": "assistant", "content": [text(ANSWER)]},
    ]


def openai_calls(write, run):
    return [
        {"id": key, "function": {"name": tool, "arguments": json.dumps(given)}}
        for key, tool, given in (("c1", write, WRITE), ("c2", run, RUN))
    ]


def gemini_cli(home):
    top = home / ".gemini"
    credentials(top, "oauth_creds.json", "google_accounts.json", ".env", "tmp/kiln/logs.json")
    put(top / "tmp/kiln/.project_root", CWD)
    response = {"functionResponse": {"id": "c2", "response": {"output": f"{ERROR}\nExit Code: 2"}}}
    calls = [
        {"id": "c1", "name": "write_file", "args": WRITE},
        {"id": "c2", "name": "run_shell_command", "args": RUN, "result": [response]},
    ]
    work = {"id": "m2", "timestamp": AT, "type": "gemini", "thoughts": [{"description": THOUGHT}]}
    tokens = {"input": 130, "cached": 30, "output": 5, "thoughts": 2}
    return lines(
        top / "tmp/kiln/chats/session-2026-03-02T09-00-0b9f6f0e.jsonl",
        {"sessionId": ID, "startTime": AT},
        {"id": "m0", "type": "user", "content": "<session_context>badger</session_context>"},
        {"id": "m1", "timestamp": AT, "type": "user", "content": [{"text": PROMPT}]},
        work,
        work | {"toolCalls": calls},
        {"id": "m3", "timestamp": AT, "type": "user", "content": [response]},
        {"id": "m4", "timestamp": AT, "type": "gemini", "content": ANSWER, "tokens": tokens},
    )


def qwen_code(home):
    credentials(home / ".qwen", "oauth_creds.json", "settings.json", ".env")
    calls = [
        {"functionCall": {"id": "c1", "name": "write_file", "args": WRITE}},
        {"functionCall": {"id": "c2", "name": "run_shell_command", "args": RUN}},
    ]
    spent = {"promptTokenCount": 130, "cachedContentTokenCount": 30, "candidatesTokenCount": 7}
    turns = [
        (
            "user",
            [{"text": PROMPT}, {"text": "badger"}],
            {"systemPayload": {"displayText": PROMPT}},
        ),
        ("assistant", [{"text": THOUGHT, "thought": True}, *calls], {}),
        ("tool_result", [{"functionResponse": {"id": "c2", "response": {"error": ERROR}}}], {}),
        ("assistant", [{"text": ANSWER}], {"usageMetadata": spent}),
    ]
    records = (
        {"uuid": f"{n}{ID[1:]}", "type": kind, "timestamp": AT, "cwd": CWD, **more}
        | {"message": {"parts": parts}}
        for n, (kind, parts, more) in enumerate(turns)
    )
    return lines(home / f".qwen/projects/-srv-kiln/chats/{ID}.jsonl", *records)


def copilot_cli(home):
    credentials(home / ".copilot", "config.json", "mcp-config.json")
    calls = [
        {"toolCallId": "c1", "name": "create", "arguments": WRITE},
        {"toolCallId": "c2", "name": "bash", "arguments": RUN},
    ]
    total = {"modelMetrics": {"m": {"usage": {"inputTokens": 100, "outputTokens": 7}}}}
    events = [
        ("session.start", {"context": {"cwd": CWD}}),
        ("user.message", {"content": PROMPT, "transformedContent": f"badger {PROMPT}"}),
        ("assistant.message", {"reasoningText": THOUGHT, "toolRequests": calls}),
        ("tool.execution_complete", {"toolCallId": "c2", "success": False, "error": ERROR}),
        ("assistant.message", {"content": ANSWER, "model": "m", "outputTokens": 5}),
        ("session.shutdown", total),
        ("session.shutdown", total),
    ]
    records = ({"type": kind, "data": data, "timestamp": AT} for kind, data in events)
    return lines(home / f".copilot/session-state/{ID}/events.jsonl", *records)


def vscode_copilot(home):
    user = home / ".config/Code/User"
    tables(user / "globalStorage/state.vscdb", ItemTable=[{"key": "secret://", "value": SECRET}])
    put(user / "workspaceStorage/1/workspace.json", {"folder": f"file://{CWD}"})
    details = {
        "renderedUserMessage": [{"text": "badger"}],
        "toolCallRounds": [{"toolCalls": openai_calls("create_file", "run_in_terminal")}],
        "toolCallResults": {"c2": {"content": [{"value": ERROR}]}},
    }
    request = {"requestId": "r1", "timestamp": MS, "message": {"text": PROMPT}}
    shown = [{"kind": "thinking", "value": THOUGHT}, {"value": ANSWER[:7]}]
    result = {"metadata": details, "usage": {"promptTokens": 100, "completionTokens": 7}}
    return lines(
        user / f"workspaceStorage/1/chatSessions/{ID}.jsonl",
        {"kind": 0, "v": {"creationDate": MS, "requests": []}},
        {"kind": 2, "k": ["requests"], "v": [request | {"response": [*shown, {"value": "x"}]}]},
        {"kind": 2, "k": ["requests", 0, "response"], "i": 2, "v": [{"value": ANSWER[7:]}]},
        {"kind": 1, "k": ["requests", 0, "result"], "v": result},
    )


def cursor(home):
    credentials(home / ".cursor", "mcp.json", "cli-config.json")
    write = {"name": "write", "rawArgs": json.dumps(WRITE), "status": "completed", "result": "{}"}
    run = {
        "name": "run_terminal_cmd",
        "params": json.dumps(RUN),
        "status": "error",
        "result": ERROR,
    }
    bubbles = [
        {"type": 1, "text": PROMPT, "context": "badger"},
        {"type": 2, "thinking": {"text": THOUGHT}, "toolFormerData": write},
        {"type": 2, "toolFormerData": run, "blobEncryptionKey": SECRET},
        {"type": 2, "text": ANSWER, "tokenCount": {"inputTokens": 100, "outputTokens": 7}},
    ]
    chat = {
        "createdAt": MS,
        "speculativeSummarizationEncryptionKey": SECRET,
        "workspaceIdentifier": {"uri": {"fsPath": CWD}},
        "fullConversationHeadersOnly": [{"bubbleId": f"b{n}"} for n in range(4)],
    }
    values = {f"bubbleId:{ID}:b{n}": each for n, each in reversed(list(enumerate(bubbles)))}
    values |= {f"composerData:{ID}": chat, "other": SECRET}
    return tables(
        home / ".config/Cursor/User/globalStorage/state.vscdb",
        ItemTable=[{"key": "cursorAuth/accessToken", "value": SECRET}],
        cursorDiskKV=[{"key": key, "value": value} for key, value in values.items()],
    )


def cline(home):
    credentials(home / ".cline/data", "secrets.json", "settings/providers.json")
    put(home / f".cline/data/sessions/{ID}/{ID}.json", {"cwd": CWD, "started_at": AT})
    messages = anthropic(f"<user_input>{PROMPT}</user_input><mode_notice>badger</mode_notice>")
    messages[-1]["metrics"] = {"inputTokens": 130, "cacheReadTokens": 30, "outputTokens": 7}
    messages = [{"id": f"m{n}", "ts": MS + n, **each} for n, each in enumerate(messages)]
    path = home / f".cline/data/sessions/{ID}/{ID}.messages.json"
    return put(path, {"version": 1, "messages": messages, "agent": "lead"})


def task_folder(home, extension, messages):
    top = home / ".config/Code/User/globalStorage" / extension
    credentials(top, "secrets.json", "settings/mcp_settings.json")
    put(top / f"tasks/{ID}/history_item.json", {"workspace": CWD, "ts": MS})
    spent = json.dumps({"tokensIn": 100, "tokensOut": 7})
    shown = [{"ts": MS, "say": "api_req_started", "text": spent}]
    put(top / f"tasks/{ID}/ui_messages.json", shown)
    return put(top / f"tasks/{ID}/api_conversation_history.json", messages)


def roo_code(home):
    prompt = f"<task>\n{PROMPT}\n</task>\n<environment_details>badger</environment_details>"
    return task_folder(home, "rooveterinaryinc.roo-cline", anthropic(prompt))


def kilo_code(home):
    """From before models could call tools, when a call was XML in the text."""
    turns = [
        [f"<task>{PROMPT}</task>", "<environment_details>badger</environment_details>"],
        [f"<thinking>{THOUGHT}</thinking>\n<write_to_file>\n<path>made.txt</path></write_to_file>"],
        ["[write_to_file for 'made.txt'] Result:", "Saved."],
        ["<execute_command>\n<command>ls kiln</command>\n</execute_command>"],
        ["[execute_command for 'ls kiln'] Result:", f"The tool execution failed: {ERROR}"],
        [f"<attempt_completion>\n<result>{ANSWER}</result>\n</attempt_completion>"],
    ]
    messages = [
        {"role": "assistant" if n % 2 else "user", "content": list(map(text, turn))}
        for n, turn in enumerate(turns)
    ]
    return task_folder(home, "kilocode.kilo-code", messages)


def hermes(home):
    credentials(home / ".hermes", ".env", "auth.json", "config.yaml")
    rows = [
        {"role": "user", "content": "badger", "display_kind": "hidden"},
        {"role": "user", "content": "\0json:" + json.dumps([text(PROMPT)])},
        {
            "role": "assistant",
            "reasoning": THOUGHT,
            "tool_calls": openai_calls("patch", "terminal"),
        },
        {"role": "tool", "tool_call_id": "c2", "content": {"output": ERROR, "exit_code": 2}},
        {"role": "assistant", "content": ANSWER},
    ]
    session = {"id": ID, "source": "cli", "cwd": CWD, "input_tokens": 100, "output_tokens": 7}
    return tables(
        home / ".hermes/state.db",
        sessions=[session | {"model_config": {"api_key": SECRET}}],
        messages=[
            {"id": n, "session_id": ID, "timestamp": SECONDS} | r for n, r in enumerate(rows)
        ],
        state_meta=[{"key": "token", "value": SECRET}],
    )


def claude_lines(prompt, **more):
    messages = anthropic(prompt, "Write", "Bash")
    messages[-1]["usage"] = {"input_tokens": 100, "output_tokens": 7}
    return [
        {"type": message["role"], "uuid": f"{n}{ID[1:]}", "message": message, **more}
        for n, message in enumerate(messages)
    ]


def nanoclaw(home):
    credentials(home / "nanoclaw", ".env", "data/v2-sessions/kiln/.claude-shared/.credentials.json")
    prompt = f'<context>badger</context><message sender="A &amp; B" time="9">{PROMPT}</message>'
    path = home / f"nanoclaw/data/v2-sessions/kiln/.claude-shared/projects/-workspace/{ID}.jsonl"
    return lines(path, *claude_lines(prompt, timestamp=AT, cwd=CWD))


def claude_desktop_app(home):
    folder = home / f".config/Claude/local-agent-mode-sessions/a/b/local_{ID}"
    credentials(folder, ".audit-key", ".claude/.claude.json")
    put(folder.with_suffix(".json"), {"userSelectedFolders": [CWD]})
    said = claude_lines(f"<uploaded_files>badger</uploaded_files>{PROMPT}", _audit_timestamp=AT)
    result = {"type": "result", "result": ANSWER, "usage": said[-1]["message"]["usage"]}
    return lines(folder / "audit.jsonl", said[0], said[0] | {"isReplay": True}, *said[1:], result)


def proto(*fields):
    def varint(number):
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    def encoded(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(data)) + data

    return b"".join(encoded(*field) for field in fields)


def agy(home):
    top = home / ".gemini/antigravity-cli"
    credentials(top, "acp_token.json")
    write = proto((1, "c1"), (2, "write_to_file"), (3, json.dumps(WRITE)))
    run = proto((1, "c2"), (2, "run_command"), (3, json.dumps(RUN)))
    steps = [
        (14, 3, [], (19, proto((2, PROMPT)))),
        (90, 3, [], (99, "badger")),
        (15, 3, [], (20, proto((3, THOUGHT), (7, write), (7, run)))),
        (132, 7, [(4, run)], (140, proto((2, proto((1, ERROR)))))),
        (15, 3, [(9, proto((2, 100), (3, 7)))], (20, proto((1, ANSWER)))),
    ]
    rows = [
        {"idx": n, "step_type": kind, "status": status}
        | {"step_payload": proto((5, proto((1, proto((1, SECONDS))), *about)), body)}
        for n, (kind, status, about, body) in enumerate(steps)
    ]
    folder = [{"data": proto((1, proto((1, f"file://{CWD}"))))}]
    return tables(top / f"conversations/{ID}.db", steps=rows, trajectory_metadata_blob=folder)


def oh_my_pi(home):
    credentials(home / ".omp/agent", "auth.json", "agent.db")
    calls = [
        {"type": "toolCall", "id": "c1", "name": "write", "arguments": WRITE},
        {"type": "toolCall", "id": "c2", "name": "bash", "arguments": RUN},
    ]
    messages = [
        {"role": "developer", "content": "badger"},
        {"role": "user", "content": PROMPT},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": THOUGHT}, *calls]},
        {"role": "toolResult", "toolCallId": "c2", "content": ERROR, "isError": True},
        {"role": "assistant", "content": ANSWER, "usage": {"input": 100, "output": 7}},
    ]
    return lines(
        home / f".omp/agent/sessions/--srv-kiln--/2026-03-02T09-00-00-000Z_{ID}.jsonl",
        {"type": "title", "title": "Firing"},
        {"type": "session", "id": ID, "timestamp": AT, "cwd": CWD},
        *({"type": "message", "id": f"m{n}", "message": each} for n, each in enumerate(messages)),
    )


def grok_build(home):
    credentials(home / ".grok", "auth.json", "mcp_credentials.json")
    updates = [
        ("user_message_chunk", {"content": text("badger"), "_meta": {"hostTurn": True}}),
        ("user_message_chunk", {"content": text(PROMPT)}),
        ("agent_thought_chunk", {"content": text(THOUGHT)}),
        ("tool_call", {"toolCallId": "c1", "title": "search_replace", "rawInput": WRITE}),
        ("tool_call", {"toolCallId": "c2", "title": "run_terminal_command", "rawInput": RUN}),
        ("tool_call_update", {"toolCallId": "c2", "status": "failed", "rawOutput": ERROR}),
        ("agent_message_chunk", {"content": text(ANSWER[:7])}),
        ("agent_message_chunk", {"content": text(ANSWER[7:])}),
        (
            "turn_completed",
            {"usage": {"inputTokens": 130, "cachedReadTokens": 30, "outputTokens": 7}},
        ),
    ]
    records = (
        {"timestamp": SECONDS, "params": {"update": {"sessionUpdate": kind, **update}}}
        for kind, update in updates
    )
    return lines(home / f".grok/sessions/%2Fsrv%2Fkiln/{ID}/updates.jsonl", *records)


def letta_code(home):
    credentials(home / ".letta", "settings.json", "lc-local-backend/providers/auth.json")
    records = [
        {"kind": "user", "text": f"<system-reminder>badger</system-reminder>{PROMPT}"},
        {"kind": "reasoning", "text": THOUGHT},
        {"kind": "tool_call", "name": "Write", "argsText": json.dumps(WRITE), "resultOk": True},
        {"kind": "tool_call", "name": "Bash", "resultText": ERROR, "resultOk": False},
        {"kind": "assistant", "text": ANSWER},
    ]
    path = home / ".letta/transcripts/agent-1/default/transcript.jsonl"
    return lines(path, *({"captured_at": AT, "source_line_id": "same", **r} for r in records))


def devin(home):
    credentials(home / ".local/share/devin", "credentials.toml")
    about = {"created_at": AT}
    prompt = {"role": "user", "content": PROMPT, "metadata": about | {"is_user_input": True}}
    spent = about | {"metrics": {"input_tokens": 100, "output_tokens": 7}}
    messages = [
        ("m0", {"role": "user", "content": "badger"}),
        ("m1", prompt),
        (
            "m2",
            {"role": "assistant", "thinking": THOUGHT, "tool_calls": openai_calls("edit", "exec")},
        ),
        ("m3", {"role": "tool", "tool_call_id": "c2", "content": ERROR}),
        ("m1", prompt),
        ("m4", {"role": "assistant", "content": ANSWER, "metadata": spent}),
    ]
    return tables(
        home / ".local/share/devin/cli/sessions.db",
        sessions=[{"id": "calm-kiln", "working_directory": CWD, "created_at": SECONDS}],
        message_nodes=[
            {"session_id": "calm-kiln", "node_id": n, "chat_message": {"message_id": key, **each}}
            for n, (key, each) in enumerate(messages)
        ],
        tool_call_state=[
            {"session_id": "calm-kiln", "tool_call_id": "c2", "update_json": {"status": "failed"}}
        ],
    )


def goose(home):
    credentials(home / ".config/goose", "secrets.yaml")
    calls = [
        {
            "type": "toolRequest",
            "id": key,
            "toolCall": {"value": {"name": tool, "arguments": given}},
        }
        for key, tool, given in (("c1", "write", WRITE), ("c2", "developer__shell", RUN))
    ]
    thoughts = [{"type": "thinking", "thinking": part} for part in (THOUGHT[:6], THOUGHT[6:])]
    failure = {
        "type": "toolResponse",
        "id": "c2",
        "toolResult": {"status": "error", "error": ERROR},
    }
    rows = [
        {"role": "user", "content_json": [text("badger")], "metadata_json": {"userVisible": False}},
        {"role": "user", "content_json": [text(PROMPT)]},
        {"role": "assistant", "content_json": [*thoughts, *calls]},
        {"role": "user", "content_json": [failure]},
        {"role": "assistant", "content_json": [text(ANSWER)]},
    ]
    own = {"session_id": "20260302_1", "created_timestamp": SECONDS}
    session = {"id": "20260302_1", "working_dir": CWD, "accumulated_input_tokens": 100}
    return tables(
        home / ".local/share/goose/sessions/sessions.db",
        sessions=[session | {"extension_data": {"envs": SECRET}}],
        messages=[own | row for row in rows],
        usage_ledger=[own | {"id": 1, "input_tokens": 100, "output_tokens": 7}],
    )


def aider(home):
    project = home / "kiln"
    credentials(project, ".env", ".aider.conf.yml")
    put(home.parent / "pondpool/config.toml", f'[archive.extra_roots]\naider = ["{home}"]\n')
    return put(
        project / ".aider.chat.history.md",
        "\n# aider chat started at 2026-03-02 09:00:00\n\n> Aider v0.86\nbadger  \n\n"
        f"#### /code {PROMPT}  \n\n<thinking-content-1>{THOUGHT}</thinking-content-1>\n"
        f"#### A heading\n> A quote\n{ANSWER}\n\n"
        "> Tokens: 100 sent, 7 received. Cost: $0.01 message, $0.01 session.  \n"
        "> Applied edit to made.txt  \n",
    )


def export(home, conversation):
    with zipfile.ZipFile(home / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", json.dumps([conversation]))
        archive.writestr("user.json", json.dumps({"email": SECRET}))
    return home / "export.zip"


def chatgpt_export(home):
    def node(parent, role, content, **more):
        message = {"author": {"role": role}, "content": content, "create_time": SECONDS, **more}
        return {"parent": parent, "message": message}

    said = {"content_type": "text"}
    nodes = {
        "a": {"message": None},
        "b": node("a", "user", {"content_type": "user_editable_context", "user_profile": "badger"}),
        "c": node("b", "user", said | {"parts": [PROMPT]}),
        "d": node(
            "c", "assistant", {"content_type": "thoughts", "thoughts": [{"content": THOUGHT}]}
        ),
        "e": node("d", "assistant", {"content_type": "code", "text": "ls"}, recipient="python"),
        "f": node("e", "tool", {"content_type": "system_error", "text": ERROR}),
        "g": node("f", "assistant", said | {"parts": [f"{ANSWER}【1†source】"]}),
        "h": node("f", "assistant", said | {"parts": ["An answer that was tried again"]}),
    }
    return export(home, {"id": ID, "mapping": nodes, "current_node": "g", "update_time": SECONDS})


def claude_ai_export(home):
    prompt, *rest = anthropic(PROMPT)
    attached = [{"file_name": "a.txt", "extracted_content": "badger"}]
    messages = [
        {"uuid": "m1", "sender": "human", "content": prompt["content"], "attachments": attached},
        {"uuid": "m2", "sender": "assistant", "content": [b for m in rest for b in m["content"]]},
    ]
    return export(home, {"uuid": ID, "created_at": AT, "chat_messages": messages})


WRITERS = {
    writer.__name__.replace("_", "-"): writer
    for writer in (
        *(gemini_cli, qwen_code, copilot_cli, vscode_copilot, cursor, cline, roo_code, kilo_code),
        *(hermes, nanoclaw, claude_desktop_app, agy, oh_my_pi, grok_build, letta_code, devin),
        *(goose, aider, chatgpt_export, claude_ai_export),
    )
}


def take(config, path):
    return import_export(config, path) if path.suffix == ".zip" else sync(config)


def imported(home, harness):
    """The source's path, and the tools over it."""
    path = WRITERS[harness](home)
    config = load_config()
    assert take(config, path).problems == ()
    return path, LocalRecall(config)


def records(home, harness):
    """What sync would archive of a harness's sample, by the name of each stream."""
    path = WRITERS[harness](home)
    roots = HARNESSES[harness].roots.find({"HOME": str(home)})
    roots = roots or [path if path.suffix == ".zip" else home]
    found = {s.name: records_of(s) for root in roots for s in streams(harness, root)}
    assert found
    return {name: [json.loads(each) for each in data if each] for name, data in found.items()}
