"""Every page in a real Chromium. Each test also fails on a console error or a foreign request."""

import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from tests.support.history import copy_data
from tests.web.site import every_page, open_site
from tests.work.coding import Coding

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = shutil.which("chromium")
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 700}
PATIENCE_MS = 60_000

pytestmark = [pytest.mark.web, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def visiting(browser, site):
    faults = []

    def note_request(request):
        if "/bait" in request.url or not request.url.startswith((f"{site.url}/", "file:")):
            faults.append(request.url)

    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(base_url=site.url, viewport=WIDE, permissions=permissions) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.faults = faults
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", note_request)
        page.goto(site.link())
        yield page
    assert faults == []


@pytest.fixture
def page(browser, site):
    with visiting(browser, site) as page:
        yield page


def settle(page):
    expect(page.locator("[data-load]:empty[data-load*=brief], [data-load] > p")).to_have_count(0)
    expect(page.locator("[data-load*=outline]:empty")).to_have_count(0)


def assert_accessible(page, **options):
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(page, options={"resultTypes": ["violations"], **options}).response
    grave = [each for each in found["violations"] if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in grave] == [], page.url


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def unfold_all(page):
    page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")


def top_of(locator):
    return locator.bounding_box()["y"]


def test_every_page_is_accessible_in_both_themes_and_fits_a_phone(page, site):
    for path in (*every_page(site.history), "/sessions/absent", "/enter-nowhere"):
        page.set_viewport_size(WIDE)
        page.emulate_media(color_scheme="light")
        if page.goto(path).status == 404:
            assert "404" in page.faults.pop()
        settle(page)
        unfold_all(page)
        assert "taken" not in page.title().split()
        assert_accessible(page)
        page.set_viewport_size(PHONE)
        page.emulate_media(color_scheme="dark")
        assert_accessible(page, runOnly=["color-contrast", "scrollable-region-focusable"])
        assert_fits(page)


def test_from_typing_to_the_very_line_and_back_by_keyboard(page):
    page.keyboard.press("/")
    page.keyboard.type("thermocou")
    expect(page.locator("#results mark")).to_have_text("thermocouple")
    assert urlsplit(page.url)[2:4] == ("/search", "q=thermocou")
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".focus .output")).to_be_visible()
    where = "[...CSS.highlights.get('found') ?? []][0]?.getBoundingClientRect().top"
    page.wait_for_function(f"() => {where} > 0 && {where} < innerHeight")
    page.go_back()
    expect(page.locator("#results mark")).to_have_text("thermocouple")
    page.get_by_label("Branch").fill("main")
    expect(page.locator("#results")).to_contain_text("Nothing was found")
    page.get_by_label("From").fill("soon")
    expect(page.get_by_role("alert")).to_contain_text("must be a day")


def test_reading_a_session(page, site, tmp_path):
    work = site.history.work
    page.get_by_role("link", name="The hold ends early").click()
    expect(page.locator(".side")).to_contain_text("3f9a2c7")
    expect(page.locator(".side")).to_contain_text("~$")
    expect(page.locator(".run > summary")).to_contain_text("1 failed")
    expect(page.locator(".prose .k")).to_have_text("return")
    expect(page.locator(".said.rewound")).to_have_count(2)
    for button, shown in (("Edits", ".diff .added"), ("Reasoning", ".reasoning .prose")):
        expect(page.locator(shown)).to_be_hidden()
        page.get_by_role("button", name=button).click()
        expect(page.locator(shown)).to_be_visible()

    def copied(name):
        page.evaluate("navigator.clipboard.writeText('')")
        page.get_by_role("button", name=name).click()
        page.wait_for_function("() => navigator.clipboard.readText()")
        return page.evaluate("navigator.clipboard.readText()")

    page.locator("summary", has_text="| tail").click()
    assert copied("Copy the command") == "pytest -q | tail"
    assert copied("Copy resume command") == f"cd {work.cwd} && claude --resume {work.id}"

    page.get_by_role("link", name="Every edit to hold.py").click()
    page.get_by_role("link", name="Open the session here").click()
    expect(page.locator(".focus .diff")).to_be_in_viewport()
    page.get_by_role("link", name="Look for other clocks").click()
    expect(page.locator("#transcript")).to_contain_text("There are none.")
    page.get_by_role("link", name="The hold ends early").click()

    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="HTML").click()
    download.value.save_as(file := tmp_path / "session.html")
    page.goto(file.as_uri())
    expect(page.locator(".said.user").first).to_have_css("border-radius", "10px")
    assert_accessible(page)


def test_a_long_session_loads_as_it_scrolls_and_back_keeps_the_place(page, site):
    history = site.history
    page.goto(f"/sessions/{history.long.id}?at={history.prompts[150]}")
    expect(page.locator(".focus")).to_be_in_viewport()
    expect(page.locator("[data-prompt][aria-current]")).to_contain_text("firing150")
    for prompt, distance in ((history.prompts[110], -1500), (history.prompts[-1], 3000)):
        while not page.locator(f"#m-{prompt}").count():
            page.evaluate(f"scrollBy(0, {distance}); new Promise(requestAnimationFrame)")
    assert page.locator(".passage").count() <= 11
    numbers = [int(text[10:]) for text in page.locator(".said.user .prose").all_inner_texts()]
    assert numbers == list(range(numbers[0], 300))

    call = page.locator(".step", has_text="kiln log 250")
    call.locator("summary").click()
    place = top_of(call)
    page.get_by_role("link", name="Usage").dispatch_event("click")
    page.wait_for_url("**/usage")
    page.go_back()
    expect(call.locator(".output")).to_be_visible()
    page.wait_for_function(
        "([id, top]) => Math.abs(document.getElementById(id).getBoundingClientRect().y - top) < 2",
        arg=[call.get_attribute("id"), place],
    )
    page.keyboard.press("j")
    first = page.locator(":focus").inner_text()
    page.keyboard.press("j")
    assert page.locator(":focus").inner_text() != first
    page.keyboard.press("k")
    assert page.locator(":focus").inner_text() == first


def test_charts_and_the_calendar_lead_to_their_sessions(page):
    page.get_by_title("31 Jan 2026").click()
    expect(page.locator("#results h3")).to_have_text(["Log firing0"])
    page.goto("/usage?span=all")
    page.locator(".chart a", has_text="2026-02-05").click()
    expect(page.locator("[data-stop]")).to_have_count(1)
    page.get_by_role("link", name="Log firing0").click()
    expect(page.locator("h1")).to_have_text("Log firing0")


def test_an_empty_archive_fills_a_session_grows_and_health_follows(browser, tmp_path):
    with open_site(tmp_path) as site, visiting(browser, site) as page:
        expect(page.get_by_text("Nothing is archived yet")).to_be_visible()
        live = Coding(tmp_path / "home", "live", start=datetime.now(UTC))
        live.user("Watch the glaze dry")
        page.get_by_role("link", name="Watch the glaze dry").click()
        expect(page.locator("#end")).to_be_visible()
        live.run("sleep 1", "dry", failed=True)
        live.say("It is dry now.")
        expect(page.locator("#transcript")).to_contain_text("It is dry now.")
        expect(page.locator(".step .outcome")).to_have_text("failed")
        page.goto("/health")
        calls = page.locator(".figures div", has_text="Agents' calls").locator("dd").first
        expect(calls).to_have_text("0")
        site.call("pond_search", {"query": "glaze"})
        expect(calls).to_have_text("1")
        expect(page.locator(".findings")).to_contain_text("no backup yet")


def test_real_sessions_of_every_harness(browser, shared, tmp_path):
    harnesses = ("claude-code", "codex", "openclaw", "opencode", "pi")
    for harness in harnesses:
        copy_data(shared / "public" / harness, tmp_path / "home")
    with open_site(tmp_path) as site, visiting(browser, site) as page:
        for path in ("/", "/search?q=error", "/usage?span=all", "/file?path=README.md"):
            assert page.goto(path).ok
            assert_accessible(page)
        page.set_viewport_size(PHONE)
        for harness in harnesses:
            page.goto(f"/search?source_agent={harness}")
            links = page.locator("#results h3 a").evaluate_all("all => all.map((a) => a.href)")
            assert all(page.request.get(link).ok for link in links)
            page.goto(links[0])
            settle(page)
            assert_accessible(page)
            unfold_all(page)
            assert_fits(page)
