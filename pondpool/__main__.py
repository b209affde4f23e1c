"""The entry point of the `pondpool` command."""

import os
import sys


def main() -> None:
    os.umask(0o077)  # all that we write is private, whichever library writes it
    try:
        _run()
    except KeyboardInterrupt:  # while modules load; click handles it from then on
        sys.exit(130)


def _run() -> None:
    from pondpool.bridge import try_bridge

    try_bridge(sys.argv[1:])  # before any other import: a bridge must stay tiny

    import gc
    import io

    gc.set_threshold(50_000)  # or a tenth of each start goes on walking what was just imported

    from pondpool.cli.main import cli

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack UTF-8
    cli(prog_name="pondpool")


if __name__ == "__main__":
    main()
