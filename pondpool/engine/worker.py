"""A built-in worker process. Any worker can do any job; its role decides which it is sent."""

import gc
import os
import sys
from functools import partial
from typing import Any, assert_never

import msgspec

from pondpool.config import Config, ConfigError
from pondpool.config.handover import worker_config
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.engine.archive import locks
from pondpool.engine.engine import Engine
from pondpool.engine.rpc import Outcome, Server

_REST_AFTER_SECONDS = 30


def main() -> None:
    os.umask(0o077)
    config = worker_config(os.environ)
    server = Server(jobs.WORKER_TOOLS)
    engine = Engine(config, server.is_cancelled)
    gc.freeze()  # the collector need not walk all that was imported, again and again
    server.serve(partial(_run, config, engine), partial(_rest, engine), _REST_AFTER_SECONDS)


def _run(config: Config, engine: Engine, arguments: dict[str, Any]) -> Outcome:
    try:
        result = _do(config, engine, msgspec.convert(arguments, jobs.AnyJob))
        return Outcome(msgspec.json.encode(result).decode())
    except RecallError as error:
        return Outcome(str(error), is_error=True)
    except locks.Blocked as blocked:
        fault = f"this waits for {blocked.holder}"
        return Outcome(str(RecallError("unavailable", fault)), is_error=True)
    except (ConfigError, OSError) as error:
        return Outcome(str(RecallError("unavailable", str(error))), is_error=True)
    except Exception as error:
        # The place, but not the message: that may quote a transcript, and this goes to the log.
        print(f"{type(error).__name__} at {_place_of(error)}", file=sys.stderr, flush=True)
        fault = f"the engine failed ({type(error).__name__}); `pondpool verify` may repair it"
        return Outcome(str(RecallError("internal", fault)), is_error=True)


def _do(config: Config, engine: Engine, job: jobs.AnyJob) -> object:
    match job:
        case jobs.Ask():
            return engine.answer(job.request, job.scope)
        case jobs.Transcribe():
            return engine.transcript(job.session_id, job.scope)
        case jobs.FindKey():
            return engine.stored_key(job.caller)
        case jobs.FindShare():
            return engine.share_of(job.guest)
        case jobs.Embed():
            with locks.impatient(job.seconds):  # searches by meaning queue behind this job
                return engine.embed(job.seconds)
        case jobs.Sync():
            from pondpool.engine.sync import sync

            return sync(config, changed=job.changed, seconds=job.seconds)
        case jobs.ListWatches():
            from pondpool.engine.sync import watches

            return watches(config)
        case jobs.Measure():
            from pondpool.engine.upkeep.stats import stats

            return stats(config)
        case _:
            assert_never(job)


def _rest(engine: Engine) -> None:
    engine.rest()
    gc.collect()
    if sys.platform == "linux":
        import ctypes

        # glibc keeps freed memory unless it is told otherwise. Other C libraries lack this call.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)


def _place_of(error: BaseException) -> str:
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{frame.filename}:{frame.lineno}"


if __name__ == "__main__":
    main()
