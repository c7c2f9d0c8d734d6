from typing import TYPE_CHECKING

import click

from stream_app.cli.options import with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@click.argument("version")
@click.option("--skip-from", metavar="TIME", help="Never again learn from events stamped from this time…")
@click.option("--skip-until", metavar="TIME", help="…and before this one.")
@click.option(
    "--publisher", metavar="ID", help="Skip only this publisher's events, and leave other shards be."
)
@with_settings("broker", "state", "name")
def command(
    settings: "Settings", version: str, skip_from: str | None, skip_until: str | None, publisher: str | None
) -> None:
    """Go back to a kept version, and read the events since again, without the bad ones.

    Takedowns and erasures stand. `cowatch versions` lists the kept versions.
    """
    from stream_app.events import parse_time
    from stream_app.streaming.control.commands import SkipCommand
    from stream_app.streaming.tools.rollback import roll_back

    skip = None
    if skip_from and skip_until:
        start, end = parse_time(skip_from), parse_time(skip_until)
        if start >= end:
            raise click.UsageError("--skip-from must be earlier than --skip-until")
        skip = SkipCommand(start, end, publisher)
    elif skip_from or skip_until:
        raise click.UsageError("--skip-from and --skip-until go together")
    for rollback in roll_back(settings, version, publisher, skip):
        click.echo(
            f"sent: shard {rollback.shard} goes back to version {rollback.version}, "
            "now or when a worker next starts"
        )
