import time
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
    "--viewer", "viewers", metavar="ID", multiple=True, help="Only this viewer's trail. May be repeated."
)
@click.option("--offline", is_flag=True, help="Only in --state, for a model that no worker runs.")
@with_settings("broker", "name", "state")
def command(settings: "Settings", publisher: str | None, viewers: tuple[str, ...], offline: bool) -> None:
    """Remove a publisher, or a viewer's trail, for good.

    No restart, kept snapshot or rebuild brings it back. Events that are sent and stamped later count again.
    """
    from stream_app.events import DEFAULT_PUBLISHER
    from stream_app.streaming.tools.erase import erase

    if "" in (publisher, *viewers) or (publisher is None and not viewers):
        raise click.UsageError("say what to erase: --publisher ID, --viewer ID, or both")
    publisher = publisher or DEFAULT_PUBLISHER
    erase(settings, publisher, viewers, time.time(), offline)
    what = f"{len(viewers)} viewer(s) of {publisher}" if viewers else f"the publisher {publisher}"
    when = "" if offline else ": workers drop it now, or when they next start"
    click.echo(f"erased {what}{when}")
