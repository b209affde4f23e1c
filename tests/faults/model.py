"""What a history should give, kept as plainly as can be, and the judgement of an answer."""

import re
from dataclasses import dataclass, field

from pondpool.contract.notes import PARTIAL

WORD = re.compile(r"\bw\d+q\b")


@dataclass
class Answer:
    text: str
    is_error: bool = False

    @property
    def is_marked(self):
        """A refusal that names its cause misleads nobody, but `not_found` would."""
        return PARTIAL in self.text or (self.is_error and "not_found" not in self.text)


@dataclass
class Model:
    sessions: dict[str, str] = field(default_factory=dict)
    """From each message's own word to its session."""
    confirmed: set[str] = field(default_factory=set)
    """Words that a whole answer has shown. A service may be a moment behind with the others."""
    doubtful: set[str] = field(default_factory=set)
    """Words whose only copy was in a damaged archive."""
    forgotten: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    """Sessions whose source is gone."""

    def say(self, session):
        word = f"w{len(self.sessions) + 1000}q"
        self.sessions[word] = session
        return word

    def words(self, *sessions):
        chosen = {w for w, s in self.sessions.items() if not sessions or s in sessions}
        return chosen - self.forgotten

    def archive_was_damaged(self):
        self.doubtful |= {w for w, s in self.sessions.items() if s in self.deleted}

    def judge(self, answer, wanted, *, is_fresh):
        """No answer shows a word that it should not, and one that lacks a word says so."""
        shown = set() if answer.is_error else set(WORD.findall(answer.text))
        assert shown <= wanted, f"wrong: {sorted(shown - wanted)} in {answer.text}"
        missing = self._certain(wanted, is_fresh) - shown
        assert not missing or answer.is_marked, f"lacks {sorted(missing)}: {answer.text}"
        if not answer.is_marked:
            self.confirmed |= shown

    def judge_count(self, answer, count, wanted, *, is_fresh):
        assert count <= len(wanted), f"more than {len(wanted)}: {answer.text}"
        least = len(self._certain(wanted, is_fresh))
        assert count >= least or answer.is_marked, f"fewer than {least}: {answer.text}"

    def _certain(self, wanted, is_fresh):
        return (wanted if is_fresh else wanted & self.confirmed) - self.doubtful
