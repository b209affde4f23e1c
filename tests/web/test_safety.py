"""Who gets into the viewer, what they see there, and what a transcript can do to them."""

import re
import signal
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest

from pondpool.service import passes
from tests.service.fronts import PATIENCE, TOKEN, Process
from tests.support.history import said, write_session
from tests.support.shell import PONDPOOL, pondpool
from tests.support.waiting import eventually
from tests.web.site import SECRET, Viewer, assert_inert, every_page, every_piece, open_site


def test_a_link_lets_one_browser_in_once(site):
    link = pondpool("web", "--no-open", env=site.env).stdout.strip()
    assert TOKEN not in link
    entered = site.follow(link)
    assert (entered.status, entered.getheader("location")) == (303, "/")
    cookie, *flags = entered.getheader("set-cookie").split("; ")
    assert {"HttpOnly", "SameSite=strict"} <= set(flags)
    assert TOKEN not in cookie and urlsplit(link).query[5:] not in cookie
    assert site.get("/", cookie=cookie).status == 200
    again = site.follow(link)
    assert (again.status, again.getheader("set-cookie")) == (401, None)
    assert "used already" in again.text
    assert site.get("/enter?code=spent", cookie=cookie).status == 303


def test_a_code_expires(monkeypatch):
    kept = passes.Passes()
    code, later = kept.new_code(passes.Pass(b"t")), time.time() + passes.CODE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert kept.redeem(code) is None


def test_a_stranger_gets_advice_and_nothing_else(site):
    name = site.cookie().partition("=")[0]
    for path in (*every_page(site.history), *every_piece(site.history.work.id), "/parts/doctor"):
        for headers in ({}, {"cookie": f"{name}=guess"}):
            answer = site.get(path, **headers)
            assert answer.status == 401 and "pondpool web" in answer.text, path
            assert "midnight" not in answer.text
    assert site.post("{}", token=None, cookie=site.cookie())[0] == 401  # a cookie is not for MCP


def test_a_token_can_be_typed_in(site):
    assert site.get("/enter", "POST", "token=guess").status == 401
    entered = site.get("/enter", "POST", f"token={TOKEN}")
    assert site.get("/", cookie=entered.getheader("set-cookie").partition(";")[0]).status == 200


def test_a_scoped_token_gives_a_scoped_viewer(site):
    cookie, work = site.cookie("ops"), site.history.work.id
    assert "is the alarm on" in site.get("/", cookie=cookie).text
    for path in ("/", "/search", "/search?q=hold", "/file?path=hold.py", "/usage?span=all"):
        answer = site.get(path, cookie=cookie)
        assert answer.status == 200
        assert not re.search("midnight|kiln|fix-hold|sonnet|claude-code", answer.text), path
    for path in (f"/sessions/{work}", f"/sessions/{site.history.edit}", *every_piece(work)):
        assert site.get(path, cookie=cookie).status == 404, path
    assert site.get(f"/message?id={site.history.edit}", cookie=cookie).status == 404
    assert site.get(f"/sessions/pager?at={site.history.edit}", cookie=cookie).status == 400
    for path in ("/health", "/parts/doctor"):
        assert site.get(path, cookie=cookie).status == 403


def test_a_token_that_reads_no_sessions_gets_no_viewer(site):
    assert "/metrics alone" in pondpool("web", "--token", "scraper", env=site.env, expect=1).stderr
    assert "no serve.tokens.x" in pondpool("web", "--token", "x", env=site.env, expect=1).stderr
    secret = (site.top / "state" / "tokens" / "scraper").read_text().strip()
    assert site.get("/", authorization=f"Bearer {secret}").status == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "elsewhere.example"}, 421),
        ({"origin": "http://elsewhere.example"}, 403),
        ({"sec_fetch_site": "same-site", "sec_fetch_dest": "script"}, 403),
        ({"sec_fetch_site": "same-site", "sec_fetch_dest": "document"}, 200),
    ],
)
def test_other_sites_can_only_link_here(site, headers, status):
    assert site.get("/", cookie=site.cookie(), **headers).status == status


def test_every_answer_is_guarded_uncached_and_redacted(site):
    cookie = site.cookie()
    for path in (*every_page(site.history), *every_piece(site.history.work.id), "/nothing"):
        answer = site.get(path, cookie=cookie)
        assert answer.status == (404 if path == "/nothing" else 200), path
        policy = answer.getheader("content-security-policy")
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert answer.getheader("cache-control") == "no-store"
        assert answer.getheader("x-content-type-options") == "nosniff"
        assert SECRET[4:] not in answer.text


def test_a_hostile_transcript_stays_text(site):
    cookie, hostile = site.cookie(), site.history.hostile.id
    pieces = [path for path in every_piece(hostile) if not path.endswith(("md", "json"))]
    reflected = ["/search?q=%22%3E%3Cu%3E&project=%22%3E%3Cu%3E", "/sessions/%3Cu%3E"]
    for path in (*every_page(site.history), *pieces, *reflected):
        assert_inert(site.get(path, cookie=cookie).text)
    page = site.get(f"/sessions/{hostile}", cookie=cookie).text
    for text in ("&lt;script&gt;", "![b](/bait/b)", r"\x1b[31m", r"\u202eevil"):
        assert text in page


@pytest.mark.parametrize(
    ("path", "status", "advice"),
    [
        ("/sessions/absent", 404, "Session not found: absent"),
        ("/sessions/pager?at=absent", 400, "is no message of this session"),
        ("/sessions/%00%ff", 404, "not found"),
        ("/search?from_date=soon", 400, "from_date must be a day"),
        ("/search?colour=red&url=x", 400, "has no parameter"),
        ("/search?offset=-1", 400, "whole number"),
        ("/usage?by=colour", 400, "must be one of model, project, source"),
        ("/usage?from_date=2026-03-02&to_date=2026-01-01", 400, "swap them"),
        ("/usage?from_date=0001-01-01&to_date=9999-12-31", 200, "Usage"),
        ("/file?path=/", 200, "0 sessions"),
        ("/export?id=pager&format=pdf", 400, "one of md, html, json"),
        ("/message", 400, "lacks an id"),
    ],
)
def test_a_wrong_address_gets_a_helpful_page(site, path, status, advice):
    answer = site.get(path, cookie=site.cookie())
    assert (answer.status, advice in answer.text) == (status, True), answer.text


def test_a_new_token_ends_the_cookies_of_the_old(tmp_path):
    with open_site(tmp_path) as site:
        cookie = site.cookie("ops")
        assert "No session is in this scope" in site.get("/", cookie=cookie).text
        assert "Nothing is archived yet" in site.get("/", cookie=site.cookie()).text
        (tmp_path / "state" / "tokens" / "ops").write_text("another")
        site.process.send_signal(signal.SIGHUP)
        eventually(lambda: site.get("/", cookie=cookie).status == 401)


def test_without_a_service_it_serves_until_ctrl_c_and_keeps_to_no_chats(home, tmp_path):
    write_session(home, "chat", [said("a private word", "7")], key="agent:main:telegram:direct:7")
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o700)
    options = {"stdout": subprocess.PIPE, "text": True, "env": {"BROWSER": str(browser)}}
    with Process("--no-chats", "web", **options) as web:
        link = web.process.stdout.readline()
        eventually(lambda: [p for p in tmp_path.glob("opened") if p.read_text() == link])
        own = Viewer(urlsplit(link).port)
        cookie = own.cookie_from(link)
        assert own.get("/sessions/chat", cookie=cookie).status == 404
        second = subprocess.check_output([*PONDPOOL, "web", "--no-open"], text=True)
        cookie = own.cookie_from(second)
        assert "a private word" in own.get("/sessions/chat", cookie=cookie).text
        web.process.send_signal(signal.SIGINT)
        assert web.process.wait(PATIENCE) == 0


def test_a_service_loads_none_of_the_viewer_until_it_is_used():
    script = "import sys, pondpool.web.routes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"jinja2", "markdown_it", "pondpool.web.viewer"} & set(loaded)
