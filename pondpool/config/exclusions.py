"""Expand the entries of `archive.exclude_projects` as a shell would."""

import posixpath
import re
from collections.abc import Mapping

from pondpool.config.repos import is_windows
from pondpool.files import home_folder

_VARIABLE = r"\$(?:(\w+)|\{(\w+)\})"
_CHOICE = r"\{([^{}]*,[^{}]*)\}"
_KEY_STARTS = ("agent:", "global", "unknown")


def expanded(entry: str, environ: Mapping[str, str]) -> list[str]:
    """Raises `ValueError` for an entry that could keep nothing out."""
    if choice := re.search(_CHOICE, entry):
        before, after = entry[: choice.start()], entry[choice.end() :]
        entries = (before + word + after for word in choice[1].split(","))
        return [pattern for each in entries for pattern in expanded(each, environ)]

    def value(variable: re.Match[str]) -> str:
        name = variable[1] or variable[2]
        if not environ.get(name):
            raise ValueError(f"{entry!r} needs ${name}, which is not set; write the path out")
        return environ[name]

    pattern = re.sub(_VARIABLE, value, entry.strip())
    if pattern.partition("/")[0] == "~":
        pattern = f"{home_folder(environ)}{pattern[1:]}"
    pattern = posixpath.expanduser(pattern)  # another user's home
    if not _can_match(pattern):
        raise ValueError(
            f"{entry!r} can match no folder or session key; give a whole path such as"
            " '~/work/client', a pattern such as '*/client', or a key that starts with 'agent:'"
        )
    return [posixpath.normpath(pattern)]


def _can_match(pattern: str) -> bool:
    if pattern.startswith(("/", "agent:")) or pattern in _KEY_STARTS or is_windows(pattern):
        return True
    start, *rest = re.split(r"[*?[]", pattern)
    return bool(rest) and any(key.startswith(start) for key in _KEY_STARTS)
