import json
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pondpool.contract.rows import Part, Session
from pondpool.contract.views import Entry, Passage
from pondpool.policy.anonymity import Anonymizer
from pondpool.web.export import document
from tests.support.shell import pondpool
from tests.web.site import LONG_TURNS, SECRET, Tags, assert_inert


def export(site, *arguments, **options):
    return pondpool("export", *arguments, env=site.env, **options)


def as_others_render(markdown):
    return MarkdownIt("commonmark").enable("table").render(markdown)


@pytest.mark.parametrize("form", ["md", "html", "json"])
def test_an_export_has_the_work_and_no_secret_and_is_the_viewers_too(site, form):
    work = site.history.work.id
    text = export(site, work[:8], "--format", form).stdout
    for words in ("wraparound", "FAILED test_midnight", "elapsed = now - began", "thermocouple"):
        assert words in text
    assert SECRET[4:] not in text
    cookie = site.cookie()
    assert site.get(f"/export?id={work}&format={form}", cookie=cookie).text == text
    hidden = site.get(f"/export?id={work}&format={form}&anonymize=on", cookie=cookie).text
    assert "marta" in text.lower() and "marta" not in hidden.lower()


def test_a_long_session_is_whole_from_any_of_its_messages_and_overwrites_nothing(site, tmp_path):
    file = tmp_path / "long.json"
    export(site, site.history.prompts[7], "--anonymize", "-o", file)
    assert len(json.loads(file.read_text())["messages"]) == 3 * LONG_TURNS
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "name a new file" in export(site, "pager", "-o", file, expect=2).stderr


def test_exports_of_a_hostile_session_load_nothing(site):
    def fetch(form):
        path = f"/export?id={site.history.hostile.id}&format={form}"
        return site.get(path, cookie=site.cookie()).text

    assert not {"script", "link", "img"} & {tag for tag, _ in Tags(fetch("html")).found}
    rendered = as_others_render(fetch("md")).replace(' style="text-align:center"', "")
    assert_inert(rendered)
    assert "\x1b" not in fetch("json")


PIECES = [
    "`",
    "``",
    "```",
    "\n",
    "\n\n",
    "\\",
    "<b>",
    "![a](b)",
    "[a]: b",
    "|",
    "|-|",
    "\t",
    "> ",
    "- ",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_speech_breaks_out_of_its_place_in_markdown(text):
    entries = tuple(Entry(name, "user", 0, (Part("text", text),)) for name in "ab")
    markdown = document(Passage(Session("s", "pi", text, title=text), entries), "md")
    tags = [tag for tag, _ in Tags(as_others_render(markdown)).found]
    assert not {"a", "b", "img"} & set(tags)
    assert as_others_render(markdown).count("<h2>user") == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cd /Users/jo.ng/app; ls /home/other/x", "cd /Users/user/app; ls /home/user/x"),
        (r"C:\Users\Someone\a and C:\\Users\\Someone", r"C:\Users\user\a and C:\\Users\\user"),
        (r"a\n/Users/other/x\njo.ng", r"a\n/Users/user/x\nuser"),
        ("projects/-Users-jo-ng-app, by Jo.Ng", "projects/-Users-user-app, by user"),
        ("/var/people/kim/.ssh is kim's, on attic", "/home/user/.ssh is user's, on machine"),
        (
            "Ana Li wrote in agent:main:direct:+15550100",
            "person1 wrote in agent:main:direct:someone",
        ),
        (
            "skim the dev branch, example.org/home/page",
            "skim the dev branch, example.org/home/page",
        ),
    ],
)
def test_anonymizing(text, expected):
    folders = ["/Users/jo.ng/app", "/home/dev/app"]
    assert Anonymizer("/var/people/kim", folders, ["Ana Li"], "attic")(text) == expected
