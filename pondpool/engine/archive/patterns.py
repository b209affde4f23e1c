"""The redaction patterns in force: those of every pondpool that shares the archive.

A pattern is added by whoever has it, and dropped only once the config file that listed it no longer
does. So pondpools with different patterns never undo each other's work.
"""

import os

from pondpool.config import Config, ConfigError, load_config
from pondpool.engine.archive.store import Archive

Patterns = dict[str, bytes | None]
"""Each pattern, with the config file that lists it."""


def stored(archive: Archive) -> Patterns:
    return dict(archive.db.execute("SELECT pattern, file FROM pattern ORDER BY pattern"))


def wanted(current: Patterns, config: Config) -> Patterns:
    """Return the patterns that should be in force once this process has had its say."""
    mine = set(config.redaction.patterns)
    file = os.fsencode(config.places.config_file)
    unused = {pattern for pattern, lister in current.items() if lister == file} - mine
    if mine <= current.keys() and not unused:
        return current
    try:  # as the file is now: this process may have read it long ago
        listed = set(load_config(file=config.places.config_file, environ={}).redaction.patterns)
    except ConfigError:
        listed = unused | set(config.listed_patterns)
    withdrawn = set(config.listed_patterns) - listed
    added = {pattern: file if pattern in listed else None for pattern in mine - withdrawn}
    return {
        pattern: lister
        for pattern, lister in sorted((added | current).items())
        if pattern not in unused - listed
    }


def store(archive: Archive, patterns: Patterns) -> None:
    if patterns != stored(archive):
        archive.db.execute("DELETE FROM pattern")
        archive.db.executemany("INSERT INTO pattern VALUES (?, ?)", patterns.items())
