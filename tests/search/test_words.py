"""What a query finds."""

from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondpool.engine.index.analysis import terms
from pondpool.engine.index.passages import WHOLE_CHARS
from tests.support.history import assistant, result

FOUND = [
    ("we call atomic_write_json here", "atomic_write_json"),
    ("we call atomic_write_json here", "atomic"),
    ("we call atomic_write_json here", "atomicWriteJson"),
    ("upgraded to 1.0.21 today", '"1.0.21"'),
    ("released v4.12.7", "4.12.7"),
    ("pinned at 5.33.8", "v5.33.8"),
    ("edit /home/me/app/src/lib/i18n.ts next", "src/lib/i18n.ts"),
    ("edit /home/me/app/src/lib/i18n.ts next", "i18n"),
    ("npm install @tobilu/qmd", "@tobilu/qmd"),
    ("fetchInvoiceTotal is slow", "fetchInvoiceTotal"),
    ("fetchInvoiceTotal is slow", "fetchinvoicetotal"),
    ("fetchInvoiceTotal is slow", "fetch_invoice_total"),
    ("fetchInvoiceTotal is slow", "invoice"),
    ("an XMLParserFault arose", "parser"),
    ("the postgres15 image is old", "postgres"),
    ("the postgres15 image is old", "postgres15"),
    ("pushed to GitHub", "github"),
    ("commit 9fceb02d0ae598e95dc970b74767f19372d61af8", "9fceb02"),
    ("明天开项目评审会议", "评审"),
    ("明天开项目评审会议", "审"),
    ("明天开项目评审会议", "项目评审是什么时候"),
    ("用Kubernetes部署服务", "kubernetes"),
    ("データベースの移行が終わった", "移行"),
    ("ﾊﾟｽﾜｰﾄﾞを変更", "パスワード"),
    ("내일 회의는 취소되었습니다", "회의"),
    ("พรุ่งนี้มีประชุมโครงการ", "ประชุม"),
    ("कल बैठक रद्द हो गई", "रद्द"),
    ("Встреча перенесена", "ВСТРЕЧА"),
    ("Встреча перенесена", "встречами"),
    ("οι συναντήσεις ακυρώθηκαν", "συνάντηση"),
    ("un cafe\u0301 à Zürich", "café zurich"),
    ("die Straße ist gesperrt", "strasse"),
    ("she was painting sunsets", "painted sunset"),
    ("the configuration is stale", "configura*"),
    ("the configuration is stale", "conf*"),
    ("to be or not to be", "to be"),
    ("the thermocouple drifted", "thermocuople"),
    ("rm -rf build", "rm -rf build"),
    ("git push --force origin", "git push --force"),
    ("find . -name core", "find . -name core"),
    ("gcc -Wall main", "gcc -Wall main"),
    ("plan c", "c"),
    ("the engine is in C/C++17 for now", "c++"),
    ("the client is in C#, alas", "C#"),
    ("the client is in C#, alas", "csharp"),
    ("someone removed left-pad", "leftpad"),
]


def test_each_way_of_writing_a_thing_finds_it_and_marks_it(archive):
    texts = list(dict.fromkeys(text for text, _ in FOUND))
    for number, text in enumerate(texts):
        archive.add(f"s{number}", text)
    first = {query: [hit.snippet for hit in archive.hits(query)[:1]] for _, query in FOUND}
    assert first == {query: [text] for text, query in FOUND}
    assert {query for _, query in FOUND if not archive.search(query).terms} == set()


@pytest.fixture
def studio(archive):
    archive.add("a", "the blue glaze cracked")
    archive.add("b", "glaze the blue bowl")
    archive.add("c", "the kiln is cold")
    return archive


def test_any_word_matches_and_more_is_better(studio):
    assert studio.sessions("cracked glaze")[0] == "a"
    assert set(studio.sessions("cracked glaze kiln")) == {"a", "b", "c"}


def test_stop_words_match_nothing_beside_other_words(studio):
    assert studio.sessions("what is the kiln") == ["c"]


def test_a_phrase_is_required(studio):
    assert studio.sessions('"blue glaze" kiln') == ["a"]
    assert studio.sessions('"glaze cracked blue"') == []


def test_a_phrase_that_is_nowhere_gives_way_to_the_other_words(studio):
    answer = studio.search('kiln "very warm"')
    assert [group.session.session_id for group in answer.groups] == ["c"]
    assert "very warm" in answer.notes[0]


def test_exclusions(studio):
    assert studio.sessions("glaze -bowl") == ["a"]
    assert studio.sessions('glaze -"blue glaze"') == ["b"]
    assert studio.search("glaze -bowl").matched == 1


def test_a_correction_is_declared_and_a_quoted_word_gets_none(studio):
    assert studio.search("crakced").notes == ('No message has "crakced"; searched for "cracked".',)
    assert studio.search("crackeq").notes == ('No message has "crackeq"; searched for "cracked".',)
    assert studio.sessions('"crakced"') == []


def test_hashes_leave_no_letters_of_their_own(archive):
    archive.add("ids", "commit facade1 of run 7kqzw42, on worker9")
    assert archive.sessions('"worker"') == ["ids"]
    assert archive.sessions('"facade"') == archive.sessions('"kqzw"') == []


def test_an_identifier_found_whole_does_not_match_its_parts(archive):
    archive.add("whole", "see atomic_write_json")
    archive.add("part", "some json")
    assert archive.sessions("atomic_write_json") == ["whole"]
    assert archive.sessions("atomic_write_json_v2") == ["whole", "part"]


def test_tool_calls_output_and_reasoning_are_found_and_named(archive):
    archive.add(
        "s",
        assistant(thinking="maybe the gasket", call=("c1", "exec", {"command": "cd /\nflushdns"})),
        result("c1", "exec", "\x1b[31mECONNREFUSED\x1b[0m on port 9", failed=True),
    )
    found = {query: archive.hits(query) for query in ("gasket", "flushdns", "ECONNREFUSED")}
    assert [(hit.role, hit.labels) for (hit,) in found.values()] == [
        ("assistant", ("reasoning",)),
        ("assistant", ("exec call",)),
        ("tool", ("exec failure",)),
    ]


def test_a_word_deep_in_a_huge_output_is_found_and_shown(archive):
    lines = [f"step {number} of the build passed at {number * 7}ms" for number in range(70_000)]
    lines[40_000] = "linker said quagmire"
    lines[50_000] = "error: symbol table is full"
    archive.add("s", result("c1", "exec", "\n".join(lines)))
    (hit,) = archive.hits("quagmire")
    assert "linker said quagmire" in hit.snippet
    assert min(hit.chars_before, hit.chars_after) > WHOLE_CHARS
    assert archive.sessions('"symbol table is full"') == ["s"]


@pytest.mark.parametrize("between", [" ", '","'])
def test_neither_ids_nor_a_lack_of_spaces_hide_a_word_in_a_huge_output(archive, between):
    words = [sha256(b"%d" % number).hexdigest()[:32] for number in range(30_000)]
    words[22_000] = "quagmire"
    archive.add("s", result("c1", "exec", between.join(words)))
    (hit,) = archive.hits("quagmire")
    assert "quagmire" in hit.snippet


def test_a_snippet_centres_on_the_passage_with_the_most_words(archive):
    filler = "nothing of note here. " * 100
    archive.add("s", f"The kiln. {filler} The kiln's thermostat failed at dawn. {filler}")
    answer = archive.search("kiln thermostat fails")
    assert "The kiln's thermostat failed at dawn." in answer.groups[0].hits[0].snippet
    assert set(answer.terms) == {"kiln", "thermostat", "failed"}


def test_no_text_is_a_syntax_error(studio):
    pieces = [*'"-*()[]{}:^~\\/+.?!\0 “”„', "AND", "kiln", "é", "评", "İ", "ß", "\u0301", "x" * 70]
    pieces += [
        "in may",
        "31 february 2024",
        "999 months ago",
        "v1",
        "aB",
        "ｱ",
        "㈱",
        "½",
        "ำ",
        "я\ud800",
    ]

    @given(st.lists(st.sampled_from(pieces) | st.text(max_size=4), min_size=1, max_size=12))
    def check(parts):
        for query in ("".join(parts), " ".join(parts), f"{''.join(parts)}*"):
            reply = studio.recall.call("pond_search", {"query": query})
            assert not reply.is_error or not query.strip(), reply.text

    studio.sync()
    check()
    assert studio.sessions("kiln " + " ".join(f"w{n}" for n in range(150))) == ["c"]


def test_a_flag_that_the_history_has_as_typed_is_no_exclusion(archive):
    archive.add("flag", result("c", "exec", "$ protoc -descriptor out.pb"))
    archive.add("word", "protoc descriptor files", "protoc plugins")
    answer = archive.search("protoc -descriptor")
    assert ("flag" in archive.sessions("protoc -descriptor"), answer.notes) == (True, ())
    assert "word-m2" not in archive.ids("protoc -plugins")


def test_a_sound_word_and_a_part_of_a_name_are_not_corrected(archive):
    archive.add("s", "we linked the thread to a percept", "getUser calls load_config")
    for query in ("linker", "the tread broke", "ten percent", "getUsrr", "load_confgi_file"):
        assert archive.search(query).notes == (), query
    for slip in ("thraed broke", "threadd broke", "thred", "linnked"):
        assert "searched for" in archive.search(slip).notes[0], slip


def test_a_sign_gives_the_same_terms_with_and_without_an_accent_nearby():
    for sign in map(chr, [*range(0x2000, 0x2800), 0xFE0F, *range(0x1F100, 0x1F700)]):
        text = f"kiln{sign}c++ c{sign}{sign} 1{sign}2"
        assert terms(f"{text} cafe") == terms(f"{text} café"), hex(ord(sign))
