"""A history with something of everything, and a real service that shows it."""

import http.client
import json
import os
import re
from contextlib import closing, contextmanager
from datetime import timedelta
from html.parser import HTMLParser
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from pondpool.config import load_config
from pondpool.contract.scope import EVERYTHING
from pondpool.engine.sync import sync
from pondpool.service.status import viewer_link
from tests.service.fronts import PATIENCE, Serve
from tests.support.history import write_session
from tests.work.coding import START, Coding

SECRET = "ghp_" + "Zq7Lm2Xw9Rt4Vb6Nc1Ks8Hd3Jf5Gy0PaUe2T"
HOSTILE = (
    "<script>document.title='taken'</script> <img src=/bait/a onerror=alert(1)>\n\n"
    "![b](/bait/b) [c](javascript:alert(1)) <bait:d> [e][f]\n\n"
    "[f]: /bait/f\n\n"
    "</pre></details><style>*{display:none}</style>"
    "\x1b]0;title\x07\x1b[31m \u202eevil &#x202e;\n\n"
    '| a |\n|:-:|\n| `x|<b>` |\n\n```"><iframe src=/bait>\n<svg onload=alert(1)>'
)
SETTINGS = """
[serve.tokens.ops]
agent = "ops"

[serve.tokens.scraper]
metrics_only = true
"""
LONG_TURNS = 300


def write_history(home):
    work = Coding(home, "work", cwd="/home/marta/kiln", branch="fix-hold")
    work.user(f"The hold ends early at midnight. Never touch the log. Use {SECRET} to push.")
    work.think("It must be the clock's wraparound.")
    work.run("pytest -q | tail", "FAILED test_midnight\n1 failed", failed=True)
    work.call("Read", {"file_path": f"{work.cwd}/hold.py"}, "filler\n" * 2000 + "thermocouple")
    edit = work.edit("hold.py", "elapsed = minutes(now)", "elapsed = now - began")
    work.run("pytest -q", "24 passed")
    work.run("git commit -am 'Time the hold'", "[fix-hold 3f9a2c7] Time the hold")
    fixed = work.say(
        "**Fixed**, Marta.\n\n```python\nreturn now - began\n```",
        input_tokens=1_000_000,
        output_tokens=100_000,
    )
    work.user("Rename everything too")
    work.say("Renamed.")
    work.last = fixed
    work.user("Leave the names alone")

    helper = Coding(home, "helper", cwd=work.cwd)
    helper.id, helper.path = work.id, work.path.with_suffix("") / "subagents" / "agent-a1.jsonl"
    helper.path.parent.mkdir(parents=True)
    helper.user("Look for other clocks")
    helper.say("There are none.")

    hostile = Coding(home, "hostile", cwd='/srv/"><i>', branch="<b>'", start=START - timedelta(1))
    hostile.user(f"gargoyle {HOSTILE}")
    hostile.think(HOSTILE)
    hostile.run(HOSTILE, HOSTILE, failed=True)
    hostile.call("<u>", {"<s>": HOSTILE}, HOSTILE)
    hostile.edit('"><i>.py', "", HOSTILE)
    hostile.say(HOSTILE, model="<i>", input_tokens=5, output_tokens=5)

    long = Coding(home, "long", start=START - timedelta(30))
    prompts = []
    for number in range(LONG_TURNS):
        prompts.append(long.user(f"Log firing{number}"))
        long.run(f"kiln log {number}", "logged")
        long.say(f"Logged number {number}.", "claude-haiku-4-5", input_tokens=900, output_tokens=9)
        long.time += timedelta(days=5 * (number == 200))

    write_session(home, "pager", ["is the alarm on", "it pages the rota"], key="agent:ops:main")
    for agent in ("north", "south"):
        write_session(home, "twin", [f"is it cold in the {agent}"], key=f"agent:{agent}:main")
    return SimpleNamespace(work=work, edit=edit, hostile=hostile, long=long, prompts=prompts)


class Viewer:
    """A plain client of the viewer on a port."""

    def __init__(self, port):
        self.port = port

    def get(self, path, method="GET", body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request(method, path, body, {"accept": "text/html", **headers})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def follow(self, link):
        return self.get("?".join(urlsplit(link)[2:4]))

    def cookie_from(self, link):
        return self.follow(link.strip()).getheader("set-cookie").partition(";")[0]


class Site(Serve, Viewer):
    def link(self, token=None):
        return viewer_link(load_config(environ=self.env), token, EVERYTHING)

    def cookie(self, token=None):
        return self.cookie_from(self.link(token))


@contextmanager
def open_site(top, settings=SETTINGS):
    """Serve the history in `top / "home"`."""
    (top / "config.toml").write_text(settings)
    env = {"PONDPOOL_HOME": str(top), "HOME": str(top / "home"), "TZ": "UTC"}
    if "[pond]" not in settings:
        env["PONDPOOL_POND_MODE"] = "builtin"
        sync(load_config(environ=env))
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - {"PATH", "PYTHONPATH"}:
            patch.delenv(name)
        site = Site(env=env)
    with site:
        site.url = f"http://127.0.0.1:{site.port}"
        assert site.get("/healthz").status == 200
        yield site


def every_page(history):
    work, hostile = history.work.id, history.hostile.id
    return [
        "/",
        "/search",
        "/search?q=gargoyle+midnight",
        f"/sessions/{work}",
        f"/sessions/{hostile}",
        f"/message?id={history.hostile.last}",
        "/file",
        "/file?path=%22%3E%3Ci%3E.py",
        "/usage?span=all",
        "/usage?by=project&show=tokens",
        "/health",
    ]


def every_piece(session):
    parts = [f"/parts/{part}?id={session}" for part in ("passage", "brief", "outline", "cost")]
    return parts + [f"/export?id={session}&format={form}" for form in ("md", "html", "json")]


class Tags(HTMLParser):
    """The start tags of a document, as a browser would read them."""

    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def assert_inert(html):
    """Nothing of `HOSTILE` has become a tag, an address or a code."""
    assert not re.search("[\x07\x1b\u202e]", html)
    for tag, attributes in Tags(html).found:
        assert tag not in ("iframe", "u", "s"), tag
        assert tag not in ("script", "img") or attributes["src"].startswith("/static/")
        assert not any(name.startswith("on") or name == "style" for name in attributes)
        for name in {"href", "src", "action"} & set(attributes):
            assert re.match(r"/(?!/|bait)|#", attributes[name]), json.dumps(attributes)
