"""Search by meaning, with the real model."""

import os
import shutil
from pathlib import Path

import pytest

from pondpool.backends import workers
from pondpool.config import load_config
from pondpool.contract.jobs import Embed
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.vectors import store
from pondpool.pool import open_pool
from tests.search.archive import Archive
from tests.support.history import result
from tests.support.shell import pondpool, pondpool_json

MAIN = {"session_key": "agent:main:main"}


@pytest.fixture
def model():
    if not (folder := os.environ.get("EMBEDDING_MODEL")):
        pytest.skip("needs EMBEDDING_MODEL: the folder that `pondpool model` reports")
    return Path(folder).absolute()


def with_model(home, monkeypatch, model):
    monkeypatch.setenv("PONDPOOL_VECTOR_ENABLED", "true")
    monkeypatch.setenv("PONDPOOL_VECTOR_MODEL", str(model))
    return Archive(home, load_config())


@pytest.fixture
def pets(home, monkeypatch, model):
    archive = with_model(home, monkeypatch, model)
    archive.add("dog", "We took the puppy to the vet.", "I hope he gets well.")
    archive.add("tax", "The invoice is overdue.", "I will chase the payment.")
    archive.sync()
    return archive


def backlog(archive):
    return store.backlog(archive.config, Catalog(archive.config))


def test_with_embeddings_off_it_searches_by_words_and_names_the_fix(archive):
    archive.add("s", "the kiln")
    answer = archive.search("kiln", mode="vector")
    assert answer.matched == 1
    assert "pondpool model" in answer.notes[0]


def test_a_search_never_downloads(home, monkeypatch):
    pytest.importorskip("onnxruntime")
    archive = with_model(home, monkeypatch, "Xenova/all-MiniLM-L6-v2")
    archive.add("s", "the kiln")
    answer = archive.search("kiln", mode="hybrid")
    assert answer.matched == 1
    assert "run `pondpool model`" in answer.notes[0]
    assert not archive.config.places.cache.exists()


def test_a_folder_without_a_sound_model_is_named(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setenv("PONDPOOL_VECTOR_MODEL", str(tmp_path))
    assert "needs tokenizer.json" in pondpool("model", expect=1).stderr
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("junk")
    assert "does not load" in pondpool("model", expect=1).stderr


def test_tool_output_has_no_vector_and_yet_holds_its_own(pets):
    pets.add("log", result("c1", "exec", "error: payment gateway timed out"))
    pets.add("chat", "The payment gateway gave an error.")
    pondpool("model", "--embed")
    for mode in ("fts", "hybrid"):
        first, second, *_ = pets.hits("timed out gateway payment", mode=mode)
        assert (first.message_id, second.message_id) == ("log-m1", "chat-m1")


def test_meaning_finds_what_words_cannot(pets):
    assert pondpool_json("model", "--embed")["enabled"]
    assert pets.sessions("sick dog", mode="fts") == []
    for mode in ("vector", "hybrid"):
        assert pets.ids("sick dog", mode=mode)[0] == "dog-m1"
        assert pets.sessions("unpaid bill", mode=mode)[0] == "tax"
        assert pets.search("sick dog", mode=mode).notes == ()
    assert pets.ids("sick dog", mode="vector", role="assistant")[0] == "dog-m2"
    assert "dog-m1" not in pets.ids("sick dog -puppy", mode="vector")


def test_one_command_sets_it_up_and_makes_it_the_default(archive, model):
    file = archive.config.places.config_file
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f'# mine\n[vector]\nmodel = "{model}"\n')
    archive.add("dog", "We took the puppy to the vet.")
    assert archive.search("sick dog").notes == ()
    assert "`pondpool model`" in " ".join(pondpool("doctor").stdout.split())
    pondpool("model")
    assert file.read_text() == f'# mine\n[vector]\nmodel = "{model}"\nenabled = true\n'
    archive.add("tax", "The invoice is overdue.")  # with no service, a command embeds it
    answer = pondpool_json("search", "unpaid bill")
    assert (answer["hits"][0]["session_id"], answer["partial"]) == ("tax", False)
    switched_on = Archive(archive.home, load_config())
    assert switched_on.sessions("sick dog")[0] == "dog"
    assert switched_on.sessions("sick dog", mode="fts") == []
    assert switched_on.sessions("sick dog", sort_by="recency") == []


def test_filling_resumes_past_a_torn_write_and_says_what_is_missing(pets):
    assert pets.recall.engine.embed(0) == backlog(pets) == 3
    assert "not embedded yet" in pets.search("sick dog", mode="vector").notes[0]
    for name in store.FILES:
        with (pets.config.places.vectors / name).open("ab") as file:
            file.write(b"torn")
    assert Archive(pets.home, pets.config).recall.engine.embed(60) == 0
    assert pets.sessions("unpaid bill", mode="vector")[0] == "tax"


def test_scope_applies_before_the_nearest_are_chosen(pets):
    pets.recall.engine.embed(60)
    before = pets.reply("sick dog", MAIN, mode="hybrid").text
    pets.add("other", *["sick dog"] * 1100, key="agent:other:main")
    assert pets.reply("sick dog", MAIN, mode="hybrid").text == before
    pets.recall.engine.embed(120)
    assert pets.reply("sick dog", MAIN, mode="hybrid").text == before


def test_another_model_embeds_anew(pets, monkeypatch, model, tmp_path):
    pets.recall.engine.embed(60)
    other = with_model(pets.home, monkeypatch, shutil.copytree(model, tmp_path / "other"))
    assert (backlog(pets), backlog(other)) == (0, 4)
    assert other.recall.engine.embed(60) == 0
    assert other.ids("sick dog", mode="vector")[0] == "dog-m1"


def test_forget_overwrites_the_vectors(pets):
    pets.recall.engine.embed(60)
    assert "dog" in pets.sessions("sick dog", mode="vector")
    values = pets.config.places.vectors / "values"
    size = store.read_state(values.parent).dimensions

    def rows():
        data = values.read_bytes()
        return sum(any(data[at : at + size]) for at in range(0, len(data), size))

    before = rows()
    pondpool("forget", "dog", "--yes")
    assert rows() == before // 2
    assert "dog" not in pets.sessions("sick dog", mode="vector")


async def test_only_a_large_backlog_is_embedded_by_a_nice_worker(home, monkeypatch, model):
    monkeypatch.setattr(workers, "_BULK_MESSAGES", 2)
    archive = with_model(home, monkeypatch, model)
    archive.add("dog", *["We took the puppy to the vet."] * 5)
    archive.sync()
    async with open_pool(workers.workers(archive.config)) as pool:
        backend = workers.WorkersBackend(archive.config, pool)
        while await backend.run(Embed(seconds=0)):  # one message at a time
            pass
        work = {
            role.role: (worker.answered, os.getpriority(os.PRIO_PROCESS, worker.pid))
            for role in pool.snapshot()
            for worker in role.workers
        }
    assert (work["embedder"], work["backfill"]) == ((3, os.nice(0)), (2, 19))
