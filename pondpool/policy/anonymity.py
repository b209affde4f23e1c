"""Replace home folders and people's names in text that is to be passed on."""

import re
from collections.abc import Iterable

_AFTER_ESCAPE = r"(?<=\\[nrt])"  # text that was printed as JSON
_PATH_START = rf"(?:(?<![\w.])|{_AFTER_ESCAPE})"
_WORD_START = rf"(?:(?<![^\W_])|{_AFTER_ESCAPE})"
_HOME = re.compile(
    rf"{_PATH_START}(?:/mnt/[a-z]|/[a-z]|/var)?(?:/home/|[/\\]{{1,4}}Users[/\\]{{1,4}})([\w.@-]*\w)"
)
_CHAT_PEER = re.compile(r"(?<=:)(direct|dm|group|channel):[^\s:]+")
# These name nobody, and are common words in a transcript.
_GENERIC = re.compile(
    "(?i).?|admin|agent|app|assistant|coder?|debian|dev|developer|docker|guest|home|linux|me|node"
    "|public|root|runner|shared|test|ubuntu|user|username|you|vagrant|vscode|work"
)


class Anonymizer:
    """Every home folder becomes `user`'s. The logins in `texts` are replaced outside paths too."""

    def __init__(
        self, own_home: str, texts: Iterable[str], people: Iterable[str], machine: str | None
    ) -> None:
        self._own_home = own_home.rstrip("/")
        logins = [login for text in texts for login in _HOME.findall(text)]
        logins.append(self._own_home.rpartition("/")[2])
        names = {name: f"person{number}" for number, name in enumerate(dict.fromkeys(people), 1)}
        names |= {machine: "machine"} if machine else {}
        for login in dict.fromkeys(logins):  # Claude Code names a folder by its path, with dashes
            names |= {login: "user", re.sub(r"[\W_]", "-", login): "user"}
        self._names = [
            (re.compile(rf"{_WORD_START}{re.escape(name)}(?![^\W_])", re.IGNORECASE), names[name])
            for name in sorted(names, key=len, reverse=True)
            if not _GENERIC.fullmatch(name)
        ]

    def __call__(self, text: str) -> str:
        if self._own_home:
            text = re.sub(
                rf"{_PATH_START}{re.escape(self._own_home)}(?![\w.-])", "/home/user", text
            )
        text = _HOME.sub(lambda found: found[0].removesuffix(found[1]) + "user", text)
        text = _CHAT_PEER.sub(r"\1:someone", text)
        for name, replacement in self._names:
            text = name.sub(replacement, text)
        return text
