"""`pyproject.toml` declares exactly what the source imports."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import apsw

TOP = Path(__file__).parents[1]
DISTRIBUTIONS = {"re2": "google-re2", "markdown_it": "markdown-it-py"}


def imported():
    for path in (TOP / "pondpool").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_all_imports_are_declared_and_nothing_else():
    project = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["vector"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    foreign = set(imported()) - sys.stdlib_module_names - {"pondpool"}
    assert {DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in foreign} == declared


def test_sqlite_is_past_the_wal_reset_bug():
    """Before 3.51.3, a checkpoint beside another process's write could corrupt the file."""
    assert tuple(map(int, apsw.sqlite_lib_version().split("."))) >= (3, 51, 3)
