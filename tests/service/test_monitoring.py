import json
import math
import os
import plistlib
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
import yaml

from bench.processes import alive
from pondpool.cli.hosts import service as units
from tests.service.fronts import Load, Serve, call_message
from tests.support.shell import pondpool
from tests.support.waiting import eventually

TOP = Path(__file__).parents[2]
RULES = TOP / "ops" / "prometheus"
DASHBOARD = TOP / "grafana" / "dashboards" / "pondpool.json"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def passes(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def rules(name):
    return [
        rule for g in yaml.safe_load((RULES / name).read_text())["groups"] for rule in g["rules"]
    ]


def test_killing_a_worker_fails_no_call_and_killing_the_service_leaves_nothing(history):
    with Serve() as serve:
        with Load(serve) as load:
            for _ in range(3):
                reader = serve.worker("reader")
                os.kill(reader, signal.SIGKILL)
                eventually(lambda: not psutil.pid_exists(reader))  # noqa: B023
                load.go_on()
        eventually(lambda: serve.metric("pondpool_worker_restarts_total", reason="crashed") == 3)
        assert load.failures == []
        assert serve.metric("pondpool_worker_respawn_seconds_count", role="reader") >= 1
        assert serve.metric("pondpool_calls_total", outcome="ok") == len(load.answers)

        os.kill(serve.worker("reader"), signal.SIGSTOP)  # a scrape waits for no worker
        assert serve.metric("pondpool_worker_resident_memory_bytes", role="reader") > 1 << 20
        tree = serve.tree()
        serve.process.kill()
        eventually(lambda: not alive(tree))


@needs("prometheus")
def test_every_dashboard_query_finds_data_in_a_real_prometheus(history, tmp_path):
    pondpool("sync")
    pondpool("backup", tmp_path / "backup")
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = {target["expr"] for panel in panels for target in panel.get("targets", ())}
    queries |= {rule["record"] for rule in rules("recording.yml")}
    assert len(queries) > 30
    with Serve() as serve, Load(serve, callers=2), start_prometheus(serve, tmp_path) as prometheus:
        try:
            ports = eventually(lambda: listening(prometheus.pid))

            def has_data(query):
                query = re.sub(r"\$__\w+", "5m", query).replace("$instance", ".*")
                url = f"http://127.0.0.1:{ports[0]}/api/v1/query?{urlencode({'query': query})}"
                try:
                    with build_opener(ProxyHandler({})).open(url) as response:
                        found = json.load(response)["data"]["result"]
                except OSError as error:
                    assert getattr(error, "code", 503) == 503, query  # it is still starting
                    return False
                return any(math.isfinite(float(series["value"][1])) for series in found)

            eventually(lambda: has_data("up == 1"))
            os.kill(serve.worker("reader"), signal.SIGKILL)
            eventually(lambda: has_data("increase(pondpool_worker_restarts_total[5m]) > 0"))
            for query in sorted(queries):
                print(query)
                eventually(lambda: has_data(query))  # noqa: B023
        finally:
            prometheus.kill()


def start_prometheus(serve, folder):
    settings = yaml.safe_load((RULES / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings["rule_files"] = [str(RULES / name) for name in settings["rule_files"]]
    settings["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{serve.port}"]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    flags.append("--scrape.discovery-reload-interval=100ms")  # or the first scrape takes 5 s
    return subprocess.Popen(["prometheus", *flags, "--web.listen-address=127.0.0.1:0"])


def listening(pid):
    return [c.laddr.port for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"]


@needs("promtool")
def test_promtool_passes_metrics_config_and_rules(served):
    passes("promtool", "check", "metrics", input=served.http("GET", "/metrics")[1])
    passes("promtool", "check", "config", RULES / "prometheus.yml")
    passes("promtool", "test", "rules", RULES / "alerts.test.yml")


def test_each_alert_has_a_firing_case_a_quiet_case_and_a_runbook_entry():
    tests = yaml.safe_load((RULES / "alerts.test.yml").read_text())["tests"]
    cases = {(c["alertname"], bool(c["exp_alerts"])) for t in tests for c in t["alert_rule_test"]}
    manual = (TOP / "docs" / "monitoring.md").read_text()
    for rule in rules("alerts.yml"):
        assert {(rule["alert"], True), (rule["alert"], False)} <= cases
        assert f"### {rule['alert']}\n" in manual


def test_the_manual_and_the_rules_name_the_metrics_that_exist(served):
    exported = set(re.findall(r"# TYPE (\w+)", served.http("GET", "/metrics")[1]))
    manual = (TOP / "docs" / "monitoring.md").read_text()
    assert set(re.findall(r"^\| `((?:pondpool|process)_\w+)`", manual, re.MULTILINE)) == exported
    used = "".join(rule["expr"] + " " for n in ("alerts.yml", "recording.yml") for rule in rules(n))
    names = re.findall(r"(?<![:\w])pondpool_\w+", used + DASHBOARD.read_text())
    assert {name.removesuffix("_bucket") for name in names} <= exported


def test_no_label_holds_what_a_client_sent(served):
    assert '"code":-32602' in served.post(call_message(1, "private-words", {}))[1]
    assert "private" not in served.http("GET", "/metrics")[1]
    assert served.metric("pondpool_calls_total", tool="unknown") >= 1


def test_the_dashboard_is_what_its_code_generates():
    assert runpy.run_path(TOP / "grafana" / "generate.py")["render"]() == DASHBOARD.read_text()


@needs("systemd-analyze")
def test_systemd_accepts_both_units(tmp_path):
    (program := tmp_path / "100% a b" / "pondpool").parent.mkdir()
    program.symlink_to(sys.executable)
    own = units.systemd_unit(program, {"CODEX_HOME": '/a "b" \\ %h'}, tmp_path)
    shipped = (TOP / "ops" / "systemd" / "pondpool@.service").read_text()
    texts = {
        "pondpool.service": own.text,
        "pondpool@root.service": shipped.replace("/usr/local/bin/pondpool", sys.executable),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        assert name not in passes("systemd-analyze", "verify", tmp_path / name).stderr


def test_a_unit_carries_places_but_no_secrets(home, monkeypatch):
    environ = {**os.environ, "CODEX_HOME": "/codex & co", "PONDPOOL_TOKEN": "sesame"}
    monkeypatch.setattr(sys, "platform", "darwin")
    job = plistlib.loads(units.unit(Path("/bin/pondpool"), environ).text.encode())
    assert job["ProgramArguments"] == ["/bin/pondpool", "serve"]
    assert job["EnvironmentVariables"]["CODEX_HOME"] == "/codex & co"
    assert job["EnvironmentVariables"]["PONDPOOL_HOME"] == os.environ["PONDPOOL_HOME"]
    assert "sesame" not in str(job)
