"""A real Claude Code history, grown to any size, and questions about it.

The history is copied as often as it takes, byte for byte but for three things. A copy lies a month
before the last, has ids of its own, and spells anew each long word that only one transcript uses.
So the mix and the sizes are real, rare words stay rare, and the vocabulary goes on growing at the
rate at which the last real transcript added to it.
"""

import os
import random
import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import cache
from itertools import count, islice
from pathlib import Path

import click
import msgspec

from bench.corpus import transcripts
from bench.questions import SOME_ID, Question
from bench.retrieval import coding
from pondpool.engine.index.analysis import terms

SHORTEST_RESPELLED = 8
DAYS_APART = 30
COMMON_RANKS = slice(10, 600)

_WORD = re.compile(rb"\w{%d,}" % SHORTEST_RESPELLED)
_ID = re.compile(rb"[0-9a-f]+|(?:msg|req|toolu)_\w+")
_DAY = re.compile(rb'"timestamp": ?"(\d{4}-\d\d-\d\d)')
_ONLY_WORDS = bytes(byte if re.match(rb"\w", bytes([byte])) else 32 for byte in range(256))
_PLAIN_WORD = re.compile(r"(?<= )[A-Za-z]{5,30}(?=[.,]?(?:\s|$))")


class _Block(msgspec.Struct):
    text: str = ""


class _Body(msgspec.Struct):
    content: str | list[_Block] = ""


class _Record(msgspec.Struct, rename="camel"):
    type: str = ""
    uuid: str = ""
    session_id: str = ""
    is_sidechain: bool = False
    message: _Body | None = None


class _Answer(msgspec.Struct, frozen=True):
    """Something that the assistant said."""

    session_id: str
    message_id: str
    words: list[str]


class _Transcript(msgspec.Struct, frozen=True):
    path: Path
    ends: list[int]
    """Where each message's line ends."""
    answers: list[_Answer]


class History:
    """The real transcripts under a home folder."""

    def __init__(self, home: Path) -> None:
        self._top = transcripts(home)
        self._transcripts: list[_Transcript] = []
        holders: Counter[bytes] = Counter()
        for path in sorted(self._top.rglob("*.jsonl")):
            data = path.read_bytes()
            holders.update(set(data.translate(_ONLY_WORDS).split()))
            if (transcript := _read(path, data)).ends:
                self._transcripts.append(transcript)
        if not any(transcript.answers for transcript in self._transcripts):
            raise click.ClickException(f"{self._top} holds no Claude Code conversation")
        random.Random(0).shuffle(self._transcripts)  # so that a part of it is a fair sample
        self._rare = {word for word, held in holders.items() if held == 1}

    def write(self, home: Path, messages: int) -> None:
        """Put this many messages where a harness would under `home`, unless they are there."""
        record, made_of = home / "real-text.json", msgspec.json.encode([str(self._top), messages])
        if record.exists() and record.read_bytes() == made_of:
            return
        if transcripts(home).exists():
            raise click.ClickException(f"{home} holds another history; name an empty folder")
        copies: dict[Path, list[tuple[int, int]]] = {}
        for copy, transcript, kept in self._layout(messages):
            copies.setdefault(transcript.path, []).append((copy, transcript.ends[kept - 1]))
        for source, wanted in copies.items():
            pieces, written = self._pieces(source.read_bytes()), source.stat().st_mtime
            for copy, size in wanted:
                path = transcripts(home) / _with_own_ids(str(source.relative_to(self._top)), copy)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_moved_back(_joined(pieces, copy)[:size], copy))
                os.utime(path, (written, written))
        record.write_bytes(made_of)

    def questions(self, messages: int) -> "Questions":
        whole = [
            (copy, answer)
            for copy, transcript, kept in self._layout(messages)
            if kept == len(transcript.ends)
            for answer in transcript.answers
        ]
        return Questions(whole, self._rare)

    def _layout(self, messages: int) -> Iterator[tuple[int, _Transcript, int]]:
        """Each file to write: the copy's number, its source, and how many messages it keeps."""
        for copy in count():
            for transcript in self._transcripts:
                kept = min(messages, len(transcript.ends))
                yield copy, transcript, kept
                if not (messages := messages - kept):
                    return

    def _pieces(self, data: bytes) -> list[bytes]:
        """Cut a transcript so that the odd pieces are what differs between copies."""
        pieces: list[bytes] = []
        done = 0
        for found in _WORD.finditer(data):
            word, (start, end) = found[0], found.span()
            if _ID.fullmatch(word):
                cut = end - 7
            # A string of one word may be a field's name or one of its fixed values.
            elif word in self._rare and data[start - 1 : end + 1] != b'"%s"' % word:
                cut = end - 3
            else:
                continue
            pieces += data[done:cut], data[cut:end]
            done = end
        return [*pieces, data[done:]]


class Questions:
    """Draws questions about a grown history, and none of them twice."""

    def __init__(self, answers: list[tuple[int, _Answer]], rare: set[bytes]) -> None:
        self._dice = random.Random(1)
        self._answers = answers
        self._rare = rare
        used = Counter(word.lower() for copy, said in answers if not copy for word in said.words)
        self._common = {word for word, _ in used.most_common()[COMMON_RANKS]}
        self._asked: set[tuple[str, str]] = set()
        self._unasked = {
            "rare": self._rare_words(),
            "common": self._words(1, self._common),
            "three": self._words(3, self._common),
            "ten": self._words(10, set(used) - set(map(bytes.decode, rare))),
            "question": self._written(),
            "session": self._sessions(),
            "message": self._messages(),
        }

    def draw(self, mix: Mapping[str, int], most: int) -> list[Question]:
        """There are fewer than `most` if the history has no more of a kind."""
        kinds = self._dice.choices(list(mix), list(mix.values()), k=most)
        return [question for kind in kinds for question in islice(self._new(kind), 1)]

    def _new(self, kind: str) -> Iterator[Question]:
        for question in self._unasked[kind]:
            if (key := (question.tool, str(question.arguments).lower())) not in self._asked:
                self._asked.add(key)
                yield msgspec.structs.replace(question, kind=kind)

    def _shuffled(self) -> list[tuple[int, _Answer]]:
        return self._dice.sample(self._answers, len(self._answers))

    def _rare_words(self) -> Iterator[Question]:
        for copy, answer in self._shuffled():
            for word in answer.words:
                if len(word) >= SHORTEST_RESPELLED and word.encode() in self._rare:
                    yield _search(
                        [_joined([word[:-3].encode(), word[-3:].encode()], copy).decode()]
                    )

    def _words(self, number: int, among: set[str]) -> Iterator[Question]:
        """All the words come from one message, so that a peer that wants them all has a hit too."""
        for _, answer in self._shuffled():
            if len(fitting := [word for word in answer.words if word in among]) >= number:
                yield _search(self._dice.sample(fitting, number))

    def _written(self) -> Iterator[Question]:
        """Whether the right session comes first is for `bench retrieval` to say."""
        written = [question for each in coding.questions(()).values() for question in each]
        for question in self._dice.sample(written, len(written)):
            yield Question("pond_search", {"query": question.query, "limit": 10}, SOME_ID)

    def _sessions(self) -> Iterator[Question]:
        for copy, answer in self._shuffled():
            session_id = _with_own_ids(answer.session_id, copy)
            yield Question("pond_get_session", {"id": session_id}, session_id)

    def _messages(self) -> Iterator[Question]:
        for copy, answer in self._shuffled():
            if known := [word for word in answer.words if word in self._common]:
                message_id = _with_own_ids(answer.message_id, copy)
                yield Question("pond_get_message", {"id": message_id}, known[0])


def _search(words: list[str]) -> Question:
    # The id comes first, because an empty answer repeats the query. A hit may show another ending.
    starts = {start[:4] for word in words for start in (word, *terms(word))}
    expect = f"(?i){SOME_ID}.*?({'|'.join(sorted(starts))})"
    return Question("pond_search", {"query": " ".join(words), "limit": 10}, expect)


def _read(path: Path, data: bytes) -> _Transcript:
    transcript, end = _Transcript(path, [], []), 0
    for line in data.splitlines(keepends=True):
        end += len(line)
        try:
            record = msgspec.json.decode(line, type=_Record)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
        if record.message is None:
            continue
        transcript.ends.append(end)
        blocks = record.message.content
        if record.type == "assistant" and not record.is_sidechain and isinstance(blocks, list):
            words = _PLAIN_WORD.findall(" ".join(block.text for block in blocks))
            if words := list(dict.fromkeys(words)):
                transcript.answers.append(_Answer(record.session_id, record.uuid, words))
    return transcript


@cache
def _cipher(copy: int) -> bytes:
    """Swaps characters within their kind, so that a number stays one, and hex and base64 too."""
    dice = random.Random(copy)
    kinds = [string.digits, "abcdef", string.ascii_lowercase[6:], string.ascii_uppercase]
    swapped = ["".join(dice.sample(kind, len(kind))) for kind in kinds] if copy else kinds
    return bytes.maketrans("".join(kinds).encode(), "".join(swapped).encode())


def _joined(pieces: list[bytes], copy: int) -> bytes:
    pieces = pieces.copy()
    pieces[1::2] = b" ".join(pieces[1::2]).translate(_cipher(copy)).split()
    return b"".join(pieces)


def _with_own_ids(text: str, copy: int) -> str:
    def respell(found: re.Match[bytes]) -> bytes:
        word = found[0]
        return _joined([word[:-7], word[-7:]], copy) if _ID.fullmatch(word) else word

    return os.fsdecode(_WORD.sub(respell, os.fsencode(text)))


def _moved_back(data: bytes, copy: int) -> bytes:
    def move(found: re.Match[bytes]) -> bytes:
        day = date.fromisoformat(found[1].decode()) - timedelta(DAYS_APART * copy)
        return found[0].replace(found[1], day.isoformat().encode())

    return _DAY.sub(move, data)
