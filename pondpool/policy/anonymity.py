"""Replace home folders and people's names in text that is to be passed on."""

import re
from collections.abc import Iterable

_HOME = re.compile(r"(?<![\w.])(?:/mnt/[a-z])?(?:/home/|[/\\]+Users[/\\]+)([\w.@-]*\w)")
_CHAT_PEER = re.compile(r"(?<=:)(direct|dm|group|channel):[^\s:]+")
# These name nobody, and are common words in a transcript.
_GENERIC = re.compile(
    "(?i).?|admin|agent|app|assistant|coder?|debian|dev|developer|docker|guest|home|linux|me|node"
    "|public|root|runner|shared|test|ubuntu|user|vagrant|vscode|work"
)


class Anonymizer:
    """Every home folder becomes `user`'s. Names that are known are also replaced on their own."""

    def __init__(
        self, own_home: str, folders: Iterable[str], people: Iterable[str], machine: str | None
    ) -> None:
        self._own_home = own_home.rstrip("/")
        logins = [found[1] for folder in folders if (found := _HOME.search(folder))]
        logins.append(self._own_home.rpartition("/")[2])
        names = {name: f"person{number}" for number, name in enumerate(dict.fromkeys(people), 1)}
        names |= {machine: "machine"} if machine else {}
        for login in logins:  # Claude Code names a folder by its path, with dashes
            names |= {login: "user", re.sub(r"[\W_]", "-", login): "user"}
        self._names = [
            (re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE), names[name])
            for name in sorted(names, key=len, reverse=True)
            if not _GENERIC.fullmatch(name)
        ]

    def __call__(self, text: str) -> str:
        if self._own_home:
            text = re.sub(rf"(?<![\w.]){re.escape(self._own_home)}(?![\w.-])", "/home/user", text)
        text = _HOME.sub(lambda found: found[0].removesuffix(found[1]) + "user", text)
        text = _CHAT_PEER.sub(r"\1:someone", text)
        for name, replacement in self._names:
            text = name.sub(replacement, text)
        return text
