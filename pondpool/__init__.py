"""pondpool keeps every past agent session and gives it back through four read-only tools.

async with pondpool.open_recall() as recall:
    print(await recall.call("pond_search", {"query": "kiln"}))
"""

__version__ = "0.2.0"
__all__ = ["Caller", "Config", "ConfigError", "Recall", "Reply", "load_config", "open_recall"]

# Every worker and command imports this module, so it loads nothing until a name is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pondpool.config import Config, ConfigError, load_config
    from pondpool.contract.scope import Caller
    from pondpool.recall import Reply
    from pondpool.service.app import Recall, open_recall
else:
    _HOMES = {
        "Caller": "contract.scope",
        "Config": "config",
        "ConfigError": "config",
        "Recall": "service.app",
        "Reply": "recall",
        "load_config": "config",
        "open_recall": "service.app",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
