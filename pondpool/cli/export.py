"""`pondpool export`"""

from pathlib import Path
from typing import get_args

import click

from pondpool.backends.choice import choose
from pondpool.cli import output
from pondpool.cli.sync import bring_up_to_date
from pondpool.cli.tools import shell_scope
from pondpool.config import load_config
from pondpool.contract.views import Passage
from pondpool.files import home_folder
from pondpool.oneshot import run_once
from pondpool.recall import Client, Pipeline
from pondpool.web import export


@click.command("export")
@click.argument("session_id", metavar="ID")
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(export.Format)),
    help="[default: by the ending of --output, or else md]",
)
@click.option("--anonymize", is_flag=True, help="Replace home folders and user names.")
@click.option(
    "-o",
    "--output",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new file to write.  [default: standard output]",
)
def command(
    session_id: str, form: export.Format | None, anonymize: bool, file: Path | None
) -> None:
    """Write a session, redacted and with its tool work, as Markdown, HTML or JSON.

    The HTML is one file that loads nothing.
    """
    if file and file.exists():
        raise click.UsageError(f"{file} exists; name a new file")
    config = load_config()
    client = Client(name="shell", scope=shell_scope(), whole=True)
    is_builtin = choose(config).mode == "builtin"

    async def read(pipeline: Pipeline) -> Passage:
        return await export.whole_session(
            lambda request: pipeline.rows(request, client), session_id, is_builtin=is_builtin
        )

    session = run_once(config, read, bring_up_to_date(config))
    if anonymize:
        session = export.anonymized(session, str(home_folder(config.environment)))
    forms: tuple[export.Format, ...] = get_args(export.Format)
    by_name = (each for each in forms if file and file.suffix.lower() == f".{each}")
    data = export.document(session, form or next(by_name, "md")).encode()
    if file:
        file.touch(mode=0o600, exist_ok=False)
        file.write_bytes(data)
    else:
        click.echo(data, nl=False)
    output.show_notes(session)
