"""In a network namespace that has loopback and nothing else."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.fronts import TOKEN, Mcp, Serve
from tests.support.shell import pondpool

ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


def isolated(scenario, *wrapper):
    if not all(map(shutil.which, ("unshare", "ip", "strace"))):
        pytest.skip("needs unshare, ip and strace")
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no network namespace")
    script = f"from tests.service.test_network import *; {scenario.__name__}()"
    command = [*ISOLATED, *wrapper, sys.executable, "-c", script]
    subprocess.run(command, check=True, timeout=220, cwd=Path(__file__).parents[2])


def use_everything():
    assert "cone six" in pondpool("search", "kiln").stdout
    with Serve() as serve:
        assert "cone six" in serve.call("pond_search", {"query": "kiln", "mode": "hybrid"})
        assert serve.metric("pondpool_calls_total") == 1
        with Mcp() as bridge:
            assert "42" in bridge.call("pond_sql", {"query": "SELECT 6 * 7"})
        with Mcp("--gateway") as gateway:
            caller = {"session_key": "agent:main:main"}
            assert "cone six" in gateway.call("pond_get_session", {"id": "pots"}, caller)
        pondpool("status")
        pondpool("doctor")


def test_the_default_mode_works_and_tries_no_connection_out(history, tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    isolated(use_everything, "strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-o", trace)
    addresses = set(re.findall(r"sa_family=AF_INET6?, ([^}]*)", trace.read_text()))
    assert len(addresses) == 1, addresses  # the scenario's own, to the service
    assert 'inet_addr("127.0.0.1")' in addresses.pop()


def listen_everywhere():
    with Serve("--host", "0.0.0.0") as serve:
        assert serve.http("GET", "/metrics")[0] == 401
        assert serve.http("GET", "/metrics", authorization=f"Bearer {TOKEN}")[0] == 200
        assert serve.http("GET", "/healthz", host="192.0.2.1:9798")[0] == 200
        assert serve.http("GET", "/healthz", host="evil.example")[0] == 421
        assert "TLS proxy" in serve.log


def test_beyond_loopback_metrics_need_a_token():
    isolated(listen_everywhere)
