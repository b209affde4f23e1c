"""The entry point of the `pondpool` command."""

import os


def main() -> None:
    os.umask(0o077)  # all that we write is private, whichever library writes it
    from pondpool.cli.main import cli

    cli(prog_name="pondpool")


if __name__ == "__main__":
    main()
