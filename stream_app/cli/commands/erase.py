import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.options import with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@click.option(
    "--publisher", metavar="ID", help="The publisher, or the viewers' one.  [default with --viewer: default]"
)
@click.option(
    "--viewer", "viewers", metavar="ID", multiple=True, help="Only this viewer's history. May be repeated."
)
@click.option("--offline", is_flag=True, help="Only in --state, for a model that no worker runs.")
@click.option(
    "--impressions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="A file of impressions to clean too, besides the one in --state. May be repeated.",
)
@click.option("--yes", is_flag=True, help="Erase a whole publisher without asking.")
@with_settings("broker", "name", "state")
def command(
    settings: "Settings",
    publisher: str | None,
    viewers: tuple[str, ...],
    offline: bool,
    impressions: tuple[Path, ...],
    yes: bool,
) -> None:
    """Remove a publisher, or a viewer's history, for good.

    No restart, kept snapshot or rebuild brings it back. Events that are sent and stamped later count again.
    It says what it found and did, and fails if there is no such publisher.
    """
    from stream_app.events import DEFAULT_PUBLISHER
    from stream_app.streaming.erasure.request import ErasureRequest, erase

    if "" in (publisher, *viewers) or (publisher is None and not viewers):
        raise click.UsageError("say what to erase: --publisher ID, --viewer ID, or both")
    publisher = publisher or DEFAULT_PUBLISHER
    if not (viewers or yes):
        click.echo("With no --viewer, the whole publisher goes. --yes skips this question.", err=True)
        click.confirm(f"Erase all of {publisher} for good?", abort=True, err=True)
    for line in erase(settings, ErasureRequest(publisher, viewers, time.time(), offline, impressions)):
        click.echo(line)
