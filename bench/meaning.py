"""The proof's vector burst: what a search by meaning costs, and whether that is given back."""

import trio
from msgspec import Struct, structs

from bench.corpus import Corpus
from bench.driver import Tally, one_by_one
from bench.questions import SOME_ID, draw
from bench.report import run, say
from bench.server import Sample, serve
from bench.subjects import Subject

SEARCHES = 20


class Meaning(Struct, frozen=True):
    tally: Tally
    peak_pss_mib: float
    rest_pss_mib: float


def measure_meaning(plain: Subject, corpus: Corpus, idle_seconds: float) -> Meaning:
    """Embedding the corpus counts towards neither figure: they are those of a later start."""
    subject = plain.with_vectors()
    # Invented words have no meaning to be found by, so any hit will do.
    questions = [
        structs.replace(each, arguments=each.arguments | {"mode": "vector"}, expect=SOME_ID)
        for each in draw(corpus, {"ten": 1}, SEARCHES)
    ]

    async def burst() -> Meaning:
        async with serve(subject) as server:
            await server.settle()
        memory: list[Sample] = []
        async with serve(subject) as server:
            await server.settle()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(server.follow, memory, 0.1)
                calls = await one_by_one(server.client, questions)
                await trio.sleep(0.5)
                nursery.cancel_scope.cancel()
            await trio.sleep(idle_seconds)
            rest = await server.usage()
        return Meaning(Tally.of(calls), max(each.usage.pss_mib for each in memory), rest.pss_mib)

    say(f"{subject.name}: embedding, searching by meaning, then idling")
    subject.first_import()
    return run(burst)
