"""`pondpool model`: get ready for search by meaning."""

import click

from pondpool.backends.choice import require_builtin
from pondpool.cli.common import echo, echo_json, json_option, show_progress
from pondpool.cli.sync import bring_up_to_date
from pondpool.config import Config, load_config
from pondpool.contract.errors import RecallError
from pondpool.engine.engine import Engine
from pondpool.engine.vectors import download

_SLICE_SECONDS = 2


@click.command()
@click.option("--embed", is_flag=True, help="Embed the whole archive now, in the foreground.")
@json_option
def command(embed: bool, as_json: bool) -> None:
    """Download the model for search by meaning.

    This is the only download that pondpool makes. The setting vector.model names another model,
    on the Hugging Face hub or in a folder.
    """
    config = load_config()
    require_builtin(config, "model")
    download.require_extra()
    name, folder = download.model_name(config), download.folder_of(config)
    if download.model_files(config) is None:
        if not download.is_on_hub(name):
            raise RecallError("invalid", download.why_absent(config))
        echo(f"Downloading {name}", err=True)
        download.download(config)
    download.load(config)
    if embed:
        _embed(config)
    if as_json:
        echo_json({"model": name, "folder": folder, "enabled": config.vector.enabled})
        return
    echo(f"The model {name} is ready, in {folder}.")
    if not config.vector.enabled:
        echo(f"To use it, set `enabled = true` under [vector] in {config.places.config_file}.")
    elif not embed:
        echo("A running pondpool embeds the archive in the background; --embed does it now.")


def _embed(config: Config) -> None:
    bring_up_to_date(config)
    engine = Engine(config)
    with show_progress("Embedding") as progress:
        total = left = engine.embed(0)
        while left:
            left = engine.embed(_SLICE_SECONDS)
            progress(max(0, total - left), total)
