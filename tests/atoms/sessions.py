from tests.support.history import assistant, result, user, write_session

ERROR = "fatal: the lockfile is stale"
FIX = "run `pnpm dedupe`; then run it again"


def ran(id, command, output="ok", *, failed=False):
    call = assistant(call=(id, "exec", {"command": command}))
    return [call, result(id, "exec", output, failed=failed)]


def write_fix(home, session_id, *, finished=True, **options):
    messages = [
        user("ship it"),
        *ran("a", "pnpm publish", ERROR, failed=True),
        *ran("b", "pnpm dedupe"),
        *ran("c", "pnpm publish"),
    ]
    return write_session(home, session_id, messages + [assistant("Shipped.")] * finished, **options)
