"""Pass settings to a built-in worker: in its environment, since other users can read its argv."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pondpool.config.serving import Serve
from pondpool.config.settings import Config, Pond

_VARIABLE = "PONDPOOL_WORKER_CONFIG"


def worker_environment(config: Config) -> dict[str, str]:
    """All that a worker gets. It has no use for credentials, so it is handed none."""
    environment = {
        name: value for name, value in config.environment.items() if not name.startswith("POND_")
    }
    bare = replace(config, pond=Pond(), serve=Serve(), environment=environment)
    # The standard library's JSON, because it can carry a path that is not UTF-8.
    handed = json.dumps(msgspec.to_builtins(bare, enc_hook=str))
    # A worker must spell file names as we do, whatever its locale would make of them.
    is_utf8 = sys.getfilesystemencoding() == "utf-8"
    return {**environment, "PYTHONUTF8": str(int(is_utf8)), _VARIABLE: handed}


def worker_config(environ: Mapping[str, str]) -> Config:
    return msgspec.convert(
        json.loads(environ[_VARIABLE]), Config, dec_hook=lambda _, path: Path(path)
    )
