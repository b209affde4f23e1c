"""The pool's errors, as a caller sees them."""

from pondpool.contract.errors import RecallError
from pondpool.pool import DeadlineExceeded, Overloaded, PoolError, Unavailable


def as_recall_error(error: PoolError) -> RecallError:
    match error:
        case Overloaded():
            return RecallError("overloaded", f"{error}; try again in a moment")
        case DeadlineExceeded():
            return RecallError("timeout", f"{error}; try again, or ask for less")
        case Unavailable():
            return RecallError("unavailable", f"{error}; `pondpool doctor` looks for the cause")
    return RecallError("internal", str(error))
