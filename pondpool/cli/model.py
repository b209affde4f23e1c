"""`pondpool model`: set up search by meaning."""

import click
import tomlkit

from pondpool.backends.choice import require_builtin
from pondpool.cli.common import echo, echo_json, json_option, show_progress
from pondpool.cli.hosts.plan import rewrite
from pondpool.cli.sync import bring_up_to_date
from pondpool.config import Config, load_config
from pondpool.contract.errors import RecallError
from pondpool.engine.engine import Engine
from pondpool.engine.vectors import download
from pondpool.files import read_text
from pondpool.service.status import all_running

_SLICE_SECONDS = 2


@click.command()
@click.option(
    "--embed/--no-embed",
    default=True,
    help="Embed the archive now (default), or leave that to a running pondpool.",
)
@json_option
def command(embed: bool, as_json: bool) -> None:
    """Set up search by meaning: download the model, switch it on and embed the archive.

    This is the only download that pondpool makes. The setting vector.model names another model,
    on the Hugging Face hub or in a folder. Embedding may be stopped, and goes on where it was.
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
    if not config.vector.enabled:
        config = _switched_on(config)
    if embed:
        _embed(config)
    if as_json:
        echo_json({"model": name, "folder": folder, "enabled": config.vector.enabled})
        return
    echo(f"The model {name} is ready, in {folder}.")
    if config.vector.enabled:
        echo('Searches now go by meaning and words together; mode "fts" goes by words alone.')
    else:
        echo("A PONDPOOL_VECTOR_ENABLED in the environment keeps it off; unset that.")


def _switched_on(config: Config) -> Config:
    file = config.places.config_file
    settings = tomlkit.parse(read_text(file) if file.exists() else "")
    settings.setdefault("vector", {})["enabled"] = True
    rewrite(file, tomlkit.dumps(settings))
    echo(f"Set vector.enabled = true in {file}.", err=True)
    for running in all_running(config):
        echo(f"Restart pondpool {running.kind} (pid {running.pid}) for it to take part.", err=True)
    return load_config()


def _embed(config: Config) -> None:
    bring_up_to_date(config)
    engine = Engine(config)
    with show_progress("Embedding") as progress:
        total = left = engine.embed(0)
        while left:
            left = engine.embed(_SLICE_SECONDS)
            progress(max(0, total - left), total)
