import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bench.processes import alive
from pondpool.bridge import sockets
from pondpool.config import load_config
from pondpool.service.status import run_folder
from tests.service.fronts import ENDLESS, PATIENCE, Mcp, Serve, call_message, text_of
from tests.support.waiting import eventually

KILN = {"query": "kiln"}
IMPATIENT = [
    sys.executable,
    "-c",
    "from pondpool import __main__; from pondpool.bridge import relay;"
    "relay.RESTART_SECONDS = relay.SILENCE_SECONDS = 0.3; relay.FROZEN_SECONDS = 2;"
    "__main__.main()",
]


def test_a_bridge_answers_as_the_full_command_does(served):
    with Mcp(env=served.env) as mcp:
        assert mcp.is_bridge
        assert served.metric("pondpool_connections", front="bridge") >= 1
        for line, request_id in [(b"\xff", None), (call_message(5, "x" * 9_000_000, {}), 5)]:
            mcp.send(line)
            answer = mcp.receive()
            assert (answer["id"], "error" in answer) == (request_id, True)
        mcp.send(call_message(6, "pond_search", KILN))
        mcp.process.stdin.close()
        assert "cone six" in text_of(mcp.receive())
        assert mcp.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    "flags",
    ["--agent ops", "--project=agent:ops:main", "--source codex --source pi", "--this-repo"],
)
def test_its_flags_still_limit_it(served, flags):
    with Mcp(*flags.split(), env=served.env) as mcp:
        assert mcp.is_bridge
        assert mcp.call("pond_get_session", {"id": "pots"}).startswith("not_found:")


def test_a_gateway_or_other_settings_get_no_bridge(history):
    with Serve() as serve:
        assert "cone six" in serve.call("pond_search", KILN)
        with Mcp("--gateway") as mcp:
            assert mcp.call("pond_search", KILN).startswith("forbidden:")
        with Mcp(env={"PONDPOOL_REDACTION_PATTERNS": '["cone six"]'}) as mcp:
            assert "cone six" not in mcp.call("pond_search", KILN)
        assert "differs in redaction" in serve.log


def write_claude_session(home, name, folder, text):
    file = home / ".claude" / "projects" / name / f"{name}.jsonl"
    file.parent.mkdir(parents=True)
    record = {"type": "user", "uuid": f"{name}-1", "sessionId": name, "cwd": str(folder)}
    record |= {"timestamp": "2026-03-02T09:00:00Z", "message": {"role": "user", "content": text}}
    file.write_text(json.dumps(record) + "\n")


def test_the_clients_own_repo_ranks_first_or_alone(home):
    for name in ("mugs", "vases"):
        (home / name / ".git").mkdir(parents=True)
        (home / name / "src").mkdir()
        write_claude_session(home, name, home / name, f"glaze the {name}")

    def found(folder, *flags):
        with Mcp(*flags, cwd=home / folder) as mcp:
            text = mcp.call("pond_search", {"query": "glaze"})
            names = [name for name in ("mugs", "vases") if f"glaze the {name}" in text]
            return mcp.is_bridge, sorted(names, key=lambda name: text.index(f"glaze the {name}"))

    assert found("mugs/src", "--this-repo") == (False, ["mugs"])
    with Serve() as serve:
        serve.call("pond_search", KILN)
        assert found("mugs/src") == (True, ["mugs", "vases"])
        assert found("vases/src") == (True, ["vases", "mugs"])
        assert found("vases/src", "--this-repo") == (True, ["vases"])


def test_a_bridge_outlives_its_service_even_under_a_long_path(history, tmp_path, monkeypatch):
    monkeypatch.setenv("PONDPOOL_HOME", str(tmp_path / ("long " * 30)))
    with Serve() as first:
        first.call("pond_search", KILN)
        with Mcp(program=IMPATIENT) as mcp:
            assert mcp.is_bridge
            first.process.terminate()
            assert first.process.wait(PATIENCE) == 0
            with Serve() as second:
                second.call("pond_search", KILN)
                assert "cone six" in mcp.call("pond_search", KILN)
                assert mcp.is_bridge
                mcp.send(call_message(1, "pond_sql", {"query": ENDLESS, "timeout_seconds": 1}))
                second.worker("sql")
            # That one was killed, and none follows it.
            assert text_of(mcp.receive()).startswith("timeout:")
            assert "cone six" in mcp.call("pond_search", KILN)
            tree = mcp.tree()
            assert len(tree) > 1
        eventually(lambda: not alive(tree))


def test_a_call_to_a_frozen_service_times_out_and_a_slow_call_does_not(history):
    with Serve() as serve:
        serve.call("pond_search", KILN)
        with Mcp(program=IMPATIENT) as mcp:
            assert mcp.is_bridge
            assert "not respond" not in mcp.call(
                "pond_sql", {"query": ENDLESS, "timeout_seconds": 3}
            )
            serve.process.send_signal(signal.SIGSTOP)
            answer = mcp.call("pond_search", KILN)
            assert answer.startswith("timeout:") and f"pid {serve.process.pid}" in answer
            serve.process.send_signal(signal.SIGCONT)
            assert "cone six" in mcp.call("pond_search", KILN)


@pytest.mark.parametrize(
    "environ", [{}, {"XDG_STATE_HOME": "/s"}, {"XDG_STATE_HOME": "s"}, {"PONDPOOL_HOME": "~/p"}]
)
def test_it_looks_where_services_listen(monkeypatch, environ):
    monkeypatch.delenv("PONDPOOL_HOME")
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    assert Path(sockets.run_folder()) == Path(run_folder(load_config()))


def test_it_imports_the_standard_library_alone():
    script = (
        "import sys; before = set(sys.modules); import pondpool.bridge.relay;"
        "print({n.split('.')[0] for n in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{'pondpool'}\n"
