"""Appends, kills, stops, lost and damaged files and `forget`, in a seeded order.

After each step, every answer of the shell and of a running service is right, or says that it may
be incomplete. `FAULT_SEEDS=80 pytest tests/faults` is a long run, of 2,000 faults.
"""

import json
import os
import random
import re
import shutil
import signal
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.faults.commands import Command, run
from tests.faults.model import Answer, Model
from tests.service.fronts import Serve, call_message, text_of
from tests.store.histories import answer, append, transcript, uid
from tests.support.waiting import eventually

FAULTS_A_SEED = 25
SEEDS = range(int(os.environ.get("FAULT_SEEDS", "1")))
PROJECTS = {f"session-{number}": f"/work/p{number % 2}" for number in range(5)}
PAGE = 4096


class Run:
    def __init__(self, home, data, spare, seed):
        self.home, self.data, self.spare = home, data, spare
        self.random = random.Random(seed)
        self.model = Model()
        self.cleanup = ExitStack()
        self.service = None

    def write(self):
        for _ in range(self.random.randint(1, 3)):
            session = self.random.choice(sorted(PROJECTS.keys() - self.model.deleted))
            for _ in range(self.random.randint(1, 2)):
                word = self.model.say(session)
                padding = " ".join(uid((word, n))[:8] for n in range(self.random.choice([0, 400])))
                options = {"cwd": PROJECTS[session], "second": len(self.model.sessions)}
                record = answer(word, f"{word} reeds {padding}", output=1, **options)
                append(transcript(self.home, session), record)

    def start_service(self):
        self.service = self.cleanup.enter_context(Serve())
        assert self.service.port

    def kill_service(self):
        if self.service:
            processes = self.service.tree()
            self.cleanup.close()
            eventually(lambda: not any(map(is_alive, processes)))
            self.service = None

    def interrupted(self, how, *arguments):
        command = Command(*arguments)
        time.sleep(self.random.uniform(0, 0.15))
        with suppress(ProcessLookupError):
            os.kill(command.process.pid, how)
        return command

    def ask(self, tool, **arguments):
        result = json.loads(self.service.post(call_message(1, tool, arguments))[1])
        assert not text_of(result).startswith("internal"), text_of(result)
        return Answer(text_of(result), result["result"].get("isError", False))

    def check(self):
        model = self.model
        session = self.random.choice(sorted(PROJECTS))
        project = PROJECTS[session]
        in_project = model.words(*(s for s in PROJECTS if PROJECTS[s] == project))
        word = self.random.choice(sorted(model.sessions))
        if self.service:
            page = self.ask("pond_get_session", id=session, limit=200)
            if "later messages" not in page.text:
                model.judge(page, model.words(session), is_fresh=False)
            found = self.ask("pond_search", query=f'"{word} reeds"', project=project)
            model.judge(without_query(found, word), in_project & {word}, is_fresh=False)
            rows = self.ask(
                "pond_sql", query="SELECT substr(search_text, 1, 7) FROM messages", format="ndjson"
            )
            model.judge(rows, model.words(), is_fresh=False)
        found = run("search", f'"{word} reeds"', "--project", project, "--json")
        model.judge(without_query(found, word), in_project & {word}, is_fresh=True)
        for hit in [] if found.is_error else json.loads(found.text)["hits"]:
            assert (hit["message_id"], hit["session_id"]) == (uid(word), model.sessions[word])
        model.judge(
            run("session", session, "-n", "200", "--json"), model.words(session), is_fresh=True
        )
        listing = run("session", "--json")
        sessions = [] if listing.is_error else json.loads(listing.text)["sessions"]
        count = sum(each["messages"] for each in sessions)
        model.judge_count(listing, count, model.words(), is_fresh=True)

    def mend(self):
        """After `verify`, nothing may be missing, with or without a note."""
        verified = run("verify")
        deadline = time.monotonic() + 30
        while (usage := run("usage", "--json")).is_marked:
            assert time.monotonic() < deadline, f"{verified.text}\n{usage.text}"
        total = json.loads(usage.text)["total"]["output_tokens"] or 0
        self.model.judge_count(usage, total, self.model.words(), is_fresh=True)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def without_query(found, word):
    """An answer with no hit quotes the query."""
    return Answer(re.sub(rf'\\?"{word} reeds\\?"', "", found.text), found.is_error)


def remove(data, name):
    for path in data.glob(f"{name}*"):
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


def zero_a_page(it, paths):
    with suppress(FileNotFoundError, IndexError):  # or a merge took it meanwhile
        path = it.random.choice(sorted(p for p in paths if p.is_file() and p.stat().st_size))
        size = path.stat().st_size
        with path.open("r+b") as file:
            start = file.seek(it.random.randrange(0, size, PAGE))
            file.write(bytes(min(PAGE, size - start)))


def kill_a_sync(it):
    it.interrupted(signal.SIGKILL, "sync").finish()


def stop_a_sync(it):
    command = it.interrupted(signal.SIGSTOP, "sync")
    try:
        it.write()
        it.check()
    finally:
        with suppress(ProcessLookupError):
            os.kill(command.process.pid, it.random.choice([signal.SIGCONT, signal.SIGKILL]))
    command.finish()


def kill_a_worker(it):
    if not it.service:
        it.start_service()
    with suppress(psutil.NoSuchProcess):
        it.random.choice(eventually(lambda: it.service.tree()[1:])).kill()


def kill_the_service(it):
    it.kill_service() if it.service else kill_a_sync(it)


def tear_a_line(it):
    session = it.random.choice(sorted(PROJECTS.keys() - it.model.deleted))
    append(
        transcript(it.home, session), answer("torn", "lost words")[: it.random.randrange(1, 120)]
    )


def delete_a_source(it):
    it.mend()
    session = it.random.choice(sorted(PROJECTS)[:2])
    transcript(it.home, session).unlink(missing_ok=True)
    it.model.deleted.add(session)


def lose_a_cache(it):
    remove(it.data, it.random.choice(["catalog.sqlite", "index", "synced", "locks"]))


def lose_the_archive(it):
    it.model.archive_was_damaged()
    remove(it.data, "archive.sqlite")


def put_back_an_old_cache(it):
    it.kill_service()
    name = it.random.choice(["catalog.sqlite", "index"])
    shutil.rmtree(it.spare, ignore_errors=True)
    shutil.copytree(it.data, it.spare)
    for _ in range(2):
        it.write()
        run("sync")
    remove(it.data, name)
    for path in it.spare.glob(f"{name}*"):
        path.rename(it.data / path.name)


def damage_a_cache(it):
    zero_a_page(it, it.random.choice([it.data.glob("catalog.sqlite"), it.data.glob("index/**/*")]))


def damage_a_log_after_a_kill(it):
    it.kill_service()
    kill_a_sync(it)
    it.model.archive_was_damaged()
    zero_a_page(it, it.data.glob("*-wal"))


def damage_the_archive(it):
    it.model.archive_was_damaged()
    zero_a_page(it, it.data.glob("archive.sqlite"))


def forget(it):
    it.mend()
    word = it.random.choice(sorted(it.model.words()))
    arguments = ("forget", "--matching", f"{word} reeds", "--yes")
    if it.random.random() < 0.5:
        it.interrupted(signal.SIGKILL, *arguments).finish()
    done = run(*arguments)
    assert not done.is_error, done.text
    it.model.forgotten.add(word)


FAULTS = [
    *[kill_a_sync, stop_a_sync, kill_a_worker, lose_a_cache, damage_a_cache] * 2,
    kill_the_service,
    tear_a_line,
    delete_a_source,
    lose_the_archive,
    put_back_an_old_cache,
    damage_a_log_after_a_kill,
    damage_the_archive,
    forget,
]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_answer_is_right_or_says_that_it_may_not_be(config, home, tmp_path, seed):
    it = Run(home, config.places.data, tmp_path / "spare", seed)
    faults = [*FAULTS, *it.random.choices(FAULTS, k=FAULTS_A_SEED - len(FAULTS))]
    it.random.shuffle(faults)
    with it.cleanup:
        it.write()
        it.check()
        for fault in faults:
            print(fault.__name__, "with a service" if it.service else "")
            it.write()
            if it.random.random() < 0.5:
                run("sync")
            fault(it)
            it.check()
            if it.random.random() < 0.3:
                it.mend()
        it.mend()
