import asyncio
import logging
import shutil
from types import SimpleNamespace

import psutil
import pytest
import trio

import pondpool
from bench.processes import alive
from pondpool.engine.sync import sync
from pondpool.service import autosync
from tests.service.fronts import PATIENCE
from tests.support.history import write_session


async def until_found(recall, word):
    with trio.fail_after(PATIENCE):
        while True:
            reply = await recall.call("pond_search", {"query": f'"{word}"'})
            assert not reply.is_error, reply.text
            if reply.answer.groups:
                return
            await trio.sleep(0.02)


async def test_the_first_call_sees_history_and_nothing_outlives_the_block(history):
    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(ZeroDivisionError):  # not wrapped in a group
        async with pondpool.open_recall({"pool": {"readers": 1}}) as recall:
            assert "cone six" in (await recall.call("pond_search", {"query": "kiln"})).text
            caller = {"session_key": "agent:ops:main"}
            narrowed = await recall.call("pond_search", {"query": "kiln"}, caller=caller)
            assert [group.session.session_id for group in narrowed.answer.groups] == ["pager"]
            assert (await recall.call("pond_search", {"query": "x"}, caller={})).code == "forbidden"
            assert (await recall.call("pond_dig")).code == "invalid"
            assert (await recall.call("pond_search", ["kiln"])).code == "invalid"
            workers = set(psutil.Process().children(recursive=True)) - before
            raise ZeroDivisionError
    assert workers
    assert not alive(workers)


async def test_sources_are_followed_as_they_appear_grow_and_return(home):
    async with pondpool.open_recall() as recall:
        assert not (await recall.call("pond_search", {"query": "slip"})).answer.groups
        write_session(home, "one", ["slip casting"])
        await until_found(recall, "slip")
        write_session(home, "one", ["terra sigillata"])
        await until_found(recall, "sigillata")
        write_session(home, "two", ["raku"], key="agent:newcomer:main")
        await until_found(recall, "raku")
        shutil.rmtree(home / ".openclaw")
        write_session(home, "three", ["celadon"])
        await until_found(recall, "celadon")


async def test_a_bug_costs_one_call_and_shows_no_text(history, monkeypatch, caplog):
    async def broken(request, *_, **__):
        raise KeyError(request.query)

    async with pondpool.open_recall() as recall:
        with monkeypatch.context() as patch, caplog.at_level(logging.ERROR):
            patch.setattr(recall.pipeline, "backend", SimpleNamespace(run=broken))
            reply = await recall.call("pond_search", {"query": "private"})
        assert reply.code == "internal"
        assert "private" not in reply.text
        assert caplog.messages == ["pond_search failed"]
        assert not (await recall.call("pond_search", {"query": "kiln"})).is_error


async def test_an_answer_says_so_if_the_syncer_has_not_got_going(history, monkeypatch):
    monkeypatch.setattr(autosync, "START_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(autosync.AutoSync, "_sync", lambda *_: trio.sleep_forever())
    async with pondpool.open_recall() as recall:
        assert "under way" in (await recall.call("pond_search", {"query": "kiln"})).text


async def test_an_answer_says_so_if_importing_has_stopped(history):
    async with pondpool.open_recall({"archive": {"min_free_mib": 1 << 40}}) as recall:
        with trio.fail_after(PATIENCE):
            while recall.autosync.is_starting:
                await trio.sleep(0.02)
        assert "has stopped" in (await recall.call("pond_search", {"query": "kiln"})).text


async def test_a_lost_index_comes_back_once_it_is_missed(history, config, monkeypatch):
    monkeypatch.setattr(autosync, "FULL_SYNC_GAP_SECONDS", 0)
    sync(config)
    async with pondpool.open_recall() as recall:
        await recall.autosync.wait_for_first_sync()
        shutil.rmtree(config.places.index)
        await until_found(recall, "kiln")


async def test_a_missing_config_file_is_named(tmp_path):
    with pytest.raises(pondpool.ConfigError, match=r"absent\.toml"):
        async with pondpool.open_recall(tmp_path / "absent.toml"):
            pass


def test_asyncio_is_told_to_use_trio():
    with pytest.raises(RuntimeError, match=r"use trio\.run"):
        asyncio.run(pondpool.open_recall().__aenter__())
