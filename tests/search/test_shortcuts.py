"""What a search leaves undone, to be quick, must not show in its answer."""

import random

import pytest

from pondpool.engine.index import reader
from pondpool.engine.search import candidates, subset
from tests.search.archive import Archive
from tests.support.history import result

WORDS = ["kiln", "glaze", "clay", "wheel", "cone", "slip", "trim", "bisque", "ash", "salt"]
QUERIES = ["kiln", "salt", "kiln glaze", "clay kiln glaze", "kiln/clay", '"glaze kiln" ash']


@pytest.fixture
def studio(archive):
    dice = random.Random(6)

    def text():
        return " ".join(dice.choices(WORDS, [2**-n for n in range(10)], k=dice.randint(1, 12)))

    for session in range(15):
        made = [text() if n % 3 else result(f"c{n}", "exec", text()) for n in range(12)]
        archive.add(f"s{session}", *made)
    archive.sync()
    return archive


def answers(studio):
    fresh = Archive(studio.home, studio.config)  # which has nothing cached
    return [fresh.reply(query).text for query in QUERIES]


def test_common_words_in_a_row_are_found_again_by_their_ids(studio, monkeypatch):
    expected = answers(studio)
    monkeypatch.setattr(subset, "_COMMON", 0)
    assert answers(studio) == expected
    monkeypatch.setattr(subset, "_MOST_LISTED", 2)
    assert answers(studio) == expected


def test_standing_alone_orders_matches_that_score_alike(studio, monkeypatch):
    expected = answers(studio)
    best = reader.IndexView.best
    monkeypatch.setattr(reader.IndexView, "best", lambda *given: best(*given[:4]))
    assert answers(studio) == expected


def test_matches_that_were_all_fetched_are_counted_as_the_index_would(studio, monkeypatch):
    expected = answers(studio)
    monkeypatch.setattr(candidates.Candidates, "_is_all", lambda *_: False)
    assert answers(studio) == expected


def test_words_counted_together_have_the_counts_of_each_alone(studio, monkeypatch):
    spread, compared = candidates.Candidates.spread, []

    def both_ways(self, stretches, words):
        together = spread(self, stretches, words)
        compared.append((together, [spread(self, stretches, [word])[0] for word in words]))
        return together

    monkeypatch.setattr(candidates.Candidates, "spread", both_ways)
    answers(studio)
    assert max(len(together) for together, _ in compared) == 3
    assert all(together == alone for together, alone in compared)


def test_tool_output_is_passed_over_only_where_speech_is_better(archive):
    for session in range(12):
        archive.add(f"s{session}", *["gasket " + "and so on " * 900] * 5)
    archive.add("output", result("c1", "exec", "gasket"))
    assert archive.sessions("gasket")[0] == "output"
