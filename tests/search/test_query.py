"""How a query is read."""

import time
from datetime import datetime

import pytest

from pondpool.engine.search.dates import named_span
from pondpool.engine.search.query import parse


@pytest.mark.parametrize(
    ("query", "excluded"),
    [
        ("glaze -bowl", ["bowl"]),
        ("pnpm -npm", ["npm"]),
        ("git -rebase", ["rebase"]),
        ('glaze -"blue bowl"', ["blue bowl"]),
        ("会议 -评审", ["评审"]),
        ("editor -Windows", ["windows"]),
        ("why does -pedantic fail", []),
        ("compile error -Werror", []),
        ("ls -la", []),
        ("tar -xzf backup", []),
        ("ps -aux", []),
        ("java -version", []),
        ("git push --force", []),
        ("deploy --dry-run -verbose", []),
        ("exit code -1", []),
        ("before - after", []),
        ("well-known", []),
        ("-verbose", []),
    ],
)
def test_a_flag_is_no_exclusion(query, excluded):
    assert [unit.text for unit in parse(query).excluded] == excluded


@pytest.fixture
def tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()


@pytest.mark.parametrize(
    ("query", "days"),
    [
        ("on 8 May, 2023", ("2023-05-08", "2023-05-09")),
        ("May 8th 2023", ("2023-05-08", "2023-05-09")),
        ("at 2024-02-29T10:00", ("2024-02-29", "2024-03-01")),
        ("2024年2月3日", ("2024-02-03", "2024-02-04")),
        ("December 2024", ("2024-12-01", "2025-01-01")),
        ("in June", ("2025-06-01", "2025-07-01")),
        ("during 2022", ("2022-01-01", "2023-01-01")),
        ("yesterday", ("2026-03-03", "2026-03-04")),
        ("3 days ago", ("2026-03-01", "2026-03-02")),
        ("on Wednesday", ("2026-02-25", "2026-02-26")),
        ("last week", ("2026-02-23", "2026-03-02")),
        ("last month", ("2026-02-01", "2026-03-01")),
        ("it may rain", None),
        ("port 2024", None),
        ("31 February 2024", None),
    ],
)
def test_dates_are_local_days(tokyo, query, days):
    def at(moment):
        return int(datetime.fromisoformat(f"{moment}+09:00").timestamp() * 1000)

    span = named_span(query, at("2026-03-04T01:00"))  # still the 3rd in UTC
    expected = days and tuple(at(f"{day}T00:00") for day in days)
    assert (span and (span.start, span.end)) == expected
