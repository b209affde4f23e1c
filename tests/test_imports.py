"""The package has no import cycle, even through imports in functions or for types alone."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import pondpool


def import_graph(package):
    """Map each module to those of the package that it imports. Imports are all absolute."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): path for name, path in files.items()}
    return {name: set(imported_by(path, modules)) for name, path in modules.items()}


def imported_by(path, modules):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in modules else node.module


def test_no_module_imports_itself_through_others():
    graph = import_graph(Path(pondpool.__file__).parent)
    # The root holds the version, and loads its public names only when a user asks for one.
    del graph["pondpool"]
    TopologicalSorter(graph).prepare()


def test_a_cycle_inside_a_function_is_found(tmp_path):
    (tmp_path / "a.py").write_text(f"from {tmp_path.name} import b")
    (tmp_path / "b.py").write_text(f"def f():\n    from {tmp_path.name}.a import x")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path)).prepare()
