"""Supervising the real pond."""

import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from bench.processes import alive, started_with
from tests.pond import rig
from tests.support.history import copy_data, write_session
from tests.support.shell import PONDPOOL, pondpool, pondpool_json
from tests.support.waiting import eventually

pytestmark = rig.needs_pond


@pytest.fixture
def env(tmp_path, home):
    write_session(home, "kiln", ["Is the kiln hot?", "It reached cone six."])
    return rig.environment(tmp_path, PONDPOOL_POND_MODE="managed")


def synced(recall):
    eventually(lambda: "kiln-m2" in recall.call("pond_search", {"query": "cone"}).text)


@contextmanager
def load(recall, clients):
    """Yields the replies so far. All must be right."""
    replies, enough = [], threading.Event()

    def client():
        while not enough.is_set():
            replies.append(recall.call("pond_get_session", {"id": "kiln"}))

    with ThreadPoolExecutor(clients) as threads:
        running = [threads.submit(client) for _ in range(clients)]
        try:
            yield replies
        finally:
            enough.set()
    assert [each.result() for each in running] == [None] * clients
    assert [reply.text for reply in replies if "cone six" not in reply.text] == []


def test_a_first_start_sets_pond_up_on_the_gateway_s_state(env, home):
    state = (home / ".openclaw").rename(home / "elsewhere")
    with rig.opened(env | {"OPENCLAW_STATE_DIR": str(state)}, sync_interval_minutes=2.5) as recall:
        synced(recall)
        pond = psutil.Process(recall.workers()[0].pid)
        expected = "serve --transport stdio --with-sync --sync-every 2 --bootstrap openclaw"
        assert pond.cmdline()[1:] == expected.split()
        assert {os.getpriority(os.PRIO_PROCESS, thread.id) for thread in pond.threads()} == {19}


@pytest.mark.parametrize("has_adapters", [True, False])
def test_an_existing_config_stays_byte_identical(env, home, has_adapters):
    path = rig.configure_pond(home)
    path.write_text("# mine\n" + path.read_text() * has_adapters)
    before = path.read_bytes()
    hits = pondpool_json("search", "cone", env=env)["hits"]
    assert (len(hits), path.read_bytes()) == (has_adapters, before)


def test_kills_under_load_fail_no_call(env):
    with rig.opened(env) as recall:
        synced(recall)
        with load(recall, 4) as replies:
            for _ in range(3):
                os.kill(recall.workers()[0].pid, signal.SIGKILL)
                goal = len(replies) + 20
                eventually(lambda goal=goal: len(replies) > goal)


def test_load_adds_a_reader_on_the_same_store(env):
    with rig.opened(env) as recall:
        synced(recall)
        with load(recall, 24):
            [reader] = eventually(lambda: [w for w in recall.workers()[1:] if w.answered])
            assert psutil.Process(reader.pid).cmdline()[1:] == ["mcp"]


def test_a_restart_of_pond_at_a_url_is_survived(env, home):
    rig.configure_pond(home)
    rig.run_pond(env, "sync")
    port = rig.free_port()
    with rig.opened(env, mode="url", url=f"http://127.0.0.1:{port}/mcp") as recall:
        for _ in range(2):
            assert recall.call("pond_search", {"query": "cone"}).code == "unavailable"
            with rig.pond_serving(env, port):
                synced(recall)


def test_no_pond_outlives_a_killed_service(env):
    with subprocess.Popen([*PONDPOOL, "mcp"], env=env, stdin=subprocess.PIPE) as service:
        eventually(lambda: started_with("--with-sync", service.pid))
        tree = psutil.Process(service.pid).children(recursive=True)
        service.kill()
    eventually(lambda: not alive(tree))


def test_the_shell_commands_work_on_pond(env, home):
    assert pondpool_json("sync", env=env)["messages"] == 2
    write_session(home, "glaze", ["A new glaze."], key="agent:main:other")
    assert [hit["session_id"] for hit in pondpool_json("search", "glaze", env=env)["hits"]] == [
        "glaze"
    ]
    assert "Is the kiln hot?" in pondpool("session", env=env).stdout
    query = (
        """SELECT role AS "a, b", NULL AS nothing, count(*) FROM messages GROUP BY 1 ORDER BY 1"""
    )
    assert pondpool_json("sql", query, env=env) == {
        "columns": ["a, b", "nothing", "count(*)"],
        "rows": [["assistant", None, 1], ["user", None, 2]],
        "notes": [],
        "partial": False,
    }


def test_import_brings_over_what_only_pond_holds(env, home):
    gone = write_session(home, "gone", ["Only pond has this."], key="agent:main:telegram:group:1")
    pondpool("sync", env=env)
    gone.unlink()
    write_session(home, "kiln", ["Newer than pond's copy."])
    assert [pondpool_json("import", "pond", env=env)["messages"] for _ in range(2)] == [1, 0]
    query = "SELECT project, count(*) FROM messages GROUP BY 1 ORDER BY 1"
    assert pondpool_json("sql", query, env=env | {"PONDPOOL_POND_MODE": "builtin"})["rows"] == [
        ["agent:main:main", 3],
        ["agent:main:telegram:group:1", 1],
    ]
    assert not list(home.parent.rglob("pond-export*"))


@pytest.mark.parametrize("data", ["openclaw-2026.5.18", "openclaw-2026.9.6"])
def test_pond_loses_sessions_only_where_status_says_so(shared, tmp_path, data):
    state = copy_data(shared / data, tmp_path / "data")
    [state] = [folder.parent for folder in state.glob("**/agents")]
    env = rig.environment(tmp_path, OPENCLAW_STATE_DIR=str(state))
    on_pond = env | {"PONDPOOL_POND_MODE": "managed"}
    problems = pondpool_json("sync", env=on_pond)["problems"]
    query = "SELECT session_id FROM sessions"
    spoken = "SELECT DISTINCT session_id FROM messages JOIN sessions USING (session_id)"
    spoken += " WHERE search_text > '' AND NOT deleted"
    own = pondpool_json("sql", spoken, env=env | {"PONDPOOL_POND_MODE": "builtin"})
    held = pondpool_json("sql", query, env=on_pond)
    lost = {row[0] for row in own["rows"]} - {row[0].split("-topic-")[0] for row in held["rows"]}
    assert held["rows"]
    assert bool(lost) == ("9.6" in data)
    assert held.get("partial", False) == bool(lost)
    told = [json.dumps(problems), *(pondpool(c, env=on_pond).stdout for c in ("status", "doctor"))]
    for text in told:
        assert (f"lacks {len(lost)} session" in " ".join(text.split())) == bool(lost)


def test_a_service_tells_what_pond_only_logs(env, home):
    config = rig.configure_pond(home)
    absent = '[adapters.codex-cli]\nenabled = true\npath = "/absent"\n'
    config.write_text(config.read_text() + absent)
    with rig.opened(env) as recall:
        eventually(lambda: "has not taken in" in recall.call("pond_search", {"query": "cone"}).text)
        render = recall.recall.metrics.render
        eventually(lambda: b"pondpool_source_problems 1.0" in recall.portal.call(render))
    assert "source missing: /absent" in " ".join(pondpool("status", env=env).stdout.split())
