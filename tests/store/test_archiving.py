"""Every byte of a source is kept, however it is written, moved or rewritten."""

import itertools
import shutil
import stat

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from pondpool.config import load_config
from pondpool.engine.archive import appender
from pondpool.engine.sync import chunks, sync
from pondpool.engine.sync.scan import harnesses
from tests.store.histories import (
    append,
    archive_rows,
    archived,
    derived,
    filler,
    line,
    rows,
    said,
    transcript,
)

ONE, TWO, THREE = (line(word, word, second=n) for n, word in enumerate(["one", "two", "three"]))
CLEAN = ONE + TWO + THREE


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        b"\n" + CLEAN.replace(b"\n", b"\n  \n\n"),
        CLEAN.rstrip(),
        CLEAN + b'{"type": "from-the-future", "odd": "\xff\xfe"}\n',
    ],
    ids=["bom", "crlf", "blank lines", "no last line end", "unknown record with odd bytes"],
)
def test_an_odd_file_reads_as_a_clean_one_and_keeps_its_bytes(config, home, data):
    append(transcript(home, "s", "-wörk-日本"), data)
    report = sync(config)
    assert (report.skipped, report.problems) == (0, ())
    assert said(config, "s") == ["one", "two", "three"]
    assert archived(config, "s") == [data]


def test_an_unfinished_line_is_kept_and_waits(config, home):
    path = append(transcript(home, "s"), ONE, TWO[:40])
    assert sync(config).problems == ()
    assert (said(config, "s"), archived(config, "s")) == (["one"], [ONE + TWO[:40]])
    append(path, TWO[40:-1])
    sync(config)
    append(path, b"\n", b"{broken\n", THREE)
    [problem] = sync(config).problems
    assert problem.line == 3
    assert said(config, "s") == ["one", "two", "three"]
    assert archived(config, "s") == [path.read_bytes()]


def test_lines_that_end_in_cr_alone_are_reported_until_they_are_converted(config, home):
    path = append(transcript(home, "s"), CLEAN.replace(b"\n", b"\r"))
    assert "CR alone" in sync(config).problems[0].message
    assert archived(config, "s") == [path.read_bytes()]
    path.write_bytes(CLEAN)
    assert (sync(config).problems, archived(config, "s")) == ((), [CLEAN])


def test_any_way_of_appending_gives_the_same_archive_and_catalog(tmp_path, monkeypatch):
    monkeypatch.setattr(appender, "BLOCK_BYTES", 600)
    monkeypatch.setattr(appender, "LINE_LIMIT", 2000)
    pieces = [filler("s", [n], words=words) for n, words in enumerate([1, 1, 20, 90, 300, 1])]
    pieces += [b"\n", b"{broken\n", b"\r\n"]
    runs = itertools.count()

    def imported(chunks):
        top = tmp_path / str(next(runs))
        config = load_config(environ={"HOME": str(top), "PONDPOOL_HOME": str(top / "p")})
        for chunk in chunks:
            append(transcript(top, "s"), chunk)
            sync(config)
        skipped = rows(config, "SELECT line, reason FROM skipped")
        return archived(config, "s"), derived(config), skipped

    @settings(max_examples=12)
    @given(st.permutations(pieces), st.data())
    def check(order, data):
        whole = b"".join(order)
        ends = [at for at, byte in enumerate(whole) if byte == ord("\n")]
        cut = st.integers(0, len(whole)) | st.sampled_from(ends)
        cuts = [0, *sorted(data.draw(st.lists(cut, min_size=1, max_size=4))), len(whole)]
        in_steps = imported(whole[start:end] for start, end in itertools.pairwise(cuts))
        assert in_steps == imported([whole])
        assert in_steps[0] == [whole]

    check()


def test_small_appends_leave_no_small_blocks(config, home):
    for n in range(12):
        append(transcript(home, "s"), filler("s", [n]))
        sync(config)
    assert archive_rows(config, "SELECT count(*) FROM block") == [(1,)]
    assert rows(config, "SELECT count(*) FROM text") == [(1,)]
    assert [text.split()[0] for text in said(config, "s")] == [f"sx{n}" for n in range(12)]


@pytest.mark.parametrize(
    ("rewritten", "expected"),
    [
        (ONE, ["one", "two"]),
        (ONE + THREE, ["one", "two", "three"]),
        (ONE + line("two", "2nd", second=1), ["one", "2nd"]),
        (line("a", "one") + line("b", "two", second=1) + THREE, ["one", "two", "three"]),
        (line("two", "else", second=9), ["one", "two", "else"]),
        (line("zero", "zero", second=-5) + ONE, ["zero", "one", "two"]),
    ],
    ids=["cut", "line gone", "same size", "new ids", "id taken by another", "earlier start"],
)
def test_a_rewrite_adds_a_generation_and_loses_nothing(config, home, rewritten, expected):
    path = append(transcript(home, "s"), ONE, TWO)
    sync(config)
    path.write_bytes(rewritten)
    sync(config)
    assert archived(config, "s") == [ONE + TWO, rewritten]
    assert said(config, "s") == expected
    before = derived(config)
    config.places.catalog.unlink()
    sync(config)
    assert derived(config) == before


def test_generations_share_the_blocks_that_they_have_in_common(config, home):
    path = append(transcript(home, "s"), filler("s", range(600)))
    sync(config)
    [(blocks,)] = archive_rows(config, "SELECT count(*) FROM block")
    path.write_bytes(filler("s", [*range(599), 700]))
    append(path, filler("s", [701]))
    assert sync(config).messages == 2
    assert blocks > 3
    assert archive_rows(config, "SELECT count(*) FROM block") == [(blocks + 1,)]
    assert archived(config, "s") == [filler("s", range(600)), path.read_bytes()]


def codex_file(home, folder, suffix=""):
    name = f"rollout-2026-03-02T09-00-00-{CODEX}.jsonl{suffix}"
    path = home / ".codex" / folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def codex_line(text):
    return (
        '{"timestamp":"2026-03-02T09:00:00Z","type":"response_item","payload":{"type":"message",'
        f'"role":"user","content":[{{"type":"input_text","text":"{text}"}}]}}}}\n'
    ).encode()


CODEX = "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000"
HEADER = f'{{"type":"session_meta","payload":{{"id":"{CODEX}","cwd":"/work/app"}}}}\n'.encode()


def test_a_file_that_is_moved_compressed_and_unpacked_stays_one_generation(config, home):
    data = HEADER + codex_line("one")
    live = append(codex_file(home, "sessions"), data)
    sync(config)
    packed = append(codex_file(home, "archived_sessions", ".zst"), zstandard.compress(data))
    assert sync(config).records == 0
    live.unlink()
    assert sync(config).records == 0
    append(live, data, codex_line("two"))
    assert sync(config).records == 1
    packed.touch()  # now a stale copy
    assert sync(config).records == 0
    assert archived(config, CODEX) == [live.read_bytes()]
    assert rows(config, "SELECT deleted FROM session") == [(0,)]


def test_a_compressed_file_that_is_cut_short_is_named(config, home):
    first = zstandard.compress(HEADER + codex_line("one"))
    second = zstandard.compress(codex_line("two"))
    path = append(codex_file(home, "sessions", ".zst"), first, second[:-9])
    [problem] = sync(config).problems
    assert (problem.location, "cut short" in problem.message) == (str(path), True)
    assert said(config, CODEX) == ["one"]
    append(path, second[-9:])
    assert sync(config).problems == ()
    assert said(config, CODEX) == ["one", "two"]


def test_a_compressed_file_may_grow_only_so_far(config, home, monkeypatch):
    monkeypatch.setattr(chunks, "UNPACKED_LIMIT", 1 << 20)
    frames = map(zstandard.compress, [HEADER + codex_line("one"), b"x" * (8 << 20)])
    append(codex_file(home, "sessions", ".zst"), *frames)
    append(transcript(home, "s"), ONE)
    [problem] = sync(config).problems
    assert "unpacks to more than" in problem.message
    assert said(config, CODEX) == said(config, "s") == ["one"]


def test_lines_past_the_limits_are_kept_but_not_parsed(config, home):
    data = ONE + line("big", "x" * (33 << 20)) + b'{"a":' + b"[" * 100_000 + b"\n" + TWO
    append(transcript(home, "s"), data)
    long, deep = sync(config).problems
    assert (long.line, deep.line) == (2, 3)
    assert "32 MiB" in long.message
    assert said(config, "s") == ["one", "two"]
    assert archived(config, "s") == [data]


def test_a_deleted_source_stays_archived_and_is_marked(config, home):
    path = append(transcript(home, "s"), CLEAN)
    sync(config)
    path.unlink()
    sync(config, changed=[str(path)])
    assert rows(config, "SELECT deleted, messages FROM session") == [(1, 3)]
    append(path, CLEAN)
    sync(config)
    assert rows(config, "SELECT deleted, messages FROM session") == [(0, 3)]
    shutil.rmtree(home / ".claude")
    sync(config)
    assert rows(config, "SELECT deleted, messages FROM session") == [(1, 3)]


def test_only_changed_paths_are_read_when_they_are_named(config, home):
    append(transcript(home, "first"), line("first", "first"))
    sync(config)
    paths = [append(transcript(home, name), line(name, name)) for name in "ab"]
    assert sync(config, changed=[str(paths[0]), "/elsewhere"]).sessions == 1
    assert sync(config).sessions == 1


def test_excluded_projects_are_never_stored(home):
    for name, cwd in [("a", "/work/private/sub"), ("b", "/work/private2"), ("c", f"{home}/x-1")]:
        append(transcript(home, name), line(name, name, cwd=cwd))
    config = load_config({"archive": {"exclude_projects": ["/work/private/", "~/x-*"]}})
    sync(config)
    assert archive_rows(config, "SELECT session_id FROM session") == [("b",)]
    assert sync(load_config()).sessions == 2


def test_extra_roots_are_read_and_a_missing_one_is_named(tmp_path):
    append(transcript(tmp_path / "laptop", "s"), ONE)
    roots = [str(tmp_path / "laptop" / ".claude"), str(tmp_path / "typo")]
    report = sync(load_config({"archive": {"extra_roots": {"claude-code": roots}}}))
    assert report.messages == 1
    assert [problem.location for problem in report.problems] == roots[1:]


def test_all_that_is_written_is_private(config, home):
    append(transcript(home, "s"), CLEAN)
    sync(config)
    modes = {(p.is_dir(), stat.S_IMODE(p.stat().st_mode)) for p in config.places.data.rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_a_variable_that_leads_nowhere_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "absent"))
    [problem] = sync(load_config()).problems
    assert "CODEX_HOME" in problem.message


def test_sources_takes_ponds_names_and_reports_an_unknown_one():
    config = load_config({"sources": ["codex-cli", "openclaw/cron", "claude"]})
    assert sorted(harnesses(config)) == ["codex", "openclaw"]
    [problem] = sync(config).problems
    assert problem.location == "sources: claude"
