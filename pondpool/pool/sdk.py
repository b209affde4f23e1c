"""Load only the modules of the MCP SDK that are used."""

import importlib.util
import sys
from functools import partial
from types import ModuleType
from typing import Any

# Each of these imports all that is below it: two web stacks, OAuth, cryptography.
_EAGER_PACKAGES = ("mcp", "mcp.client", "mcp.server", "mcp.server.lowlevel")


def defer_sdk_packages() -> None:
    """Put off the SDK's `__init__` files until one of their own names is asked for.

    This changes the whole process, so it is for a program to call, before it imports the SDK.
    It saves memory for as long as names come from their own modules, as in
    `from mcp.client.session import ClientSession`. Any other import still works.
    """
    if "mcp" in sys.modules:
        return
    for name in _EAGER_PACKAGES:
        spec = importlib.util.find_spec(name)
        assert spec is not None
        package = sys.modules[name] = importlib.util.module_from_spec(spec)
        vars(package)["__getattr__"] = partial(_load_then_get, package)
        if "." in name:
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, package)


def _load_then_get(package: ModuleType, name: str) -> Any:
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)  # only a probe, such as `inspect` makes of every module
    del vars(package)["__getattr__"]
    assert package.__spec__ and package.__spec__.loader
    package.__spec__.loader.exec_module(package)
    return getattr(package, name)
