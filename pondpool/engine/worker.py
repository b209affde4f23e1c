"""A built-in worker process. Any worker can run any operation; its role decides which it gets."""

import os
import sys
from functools import partial
from typing import Any

import msgspec

from pondpool.config import ConfigError
from pondpool.config.load import worker_config
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.engine.archive import locks
from pondpool.engine.engine import Engine
from pondpool.engine.rpc import Server
from pondpool.files import well_formed


def main() -> None:
    os.umask(0o077)
    config = worker_config(os.environ)
    server = Server(jobs.WORKER_OPERATIONS)
    server.serve(partial(_run, Engine(config, server.is_cancelled)))


def _run(engine: Engine, name: str, arguments: dict[str, Any]) -> dict[str, object]:
    """Give the content that `jobs.answer_in` reads."""
    try:
        answer = engine.run(*jobs.from_arguments(name, arguments))
        return {"answer": msgspec.Raw(msgspec.json.encode(answer))}  # which may fail too
    except Exception as error:
        failure = _explained(error)
        return {"error": {"code": failure.code, "message": well_formed(failure.message)}}


def _explained(error: Exception) -> RecallError:
    match error:
        case RecallError():
            return error
        case locks.Blocked():
            return RecallError("unavailable", f"this waits for {error.holder}")
        case ConfigError() | OSError():
            return RecallError("unavailable", str(error))
    import traceback

    # The place, but not the message: that may quote a transcript, and this goes to the log.
    kind, frame = type(error).__name__, traceback.extract_tb(error.__traceback__)[-1]
    print(f"{kind} at {frame.filename}:{frame.lineno}", file=sys.stderr, flush=True)
    return RecallError("internal", f"the engine failed ({kind}); `pondpool verify` may repair it")


if __name__ == "__main__":
    main()
