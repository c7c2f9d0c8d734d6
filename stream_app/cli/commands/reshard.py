from typing import TYPE_CHECKING

import click

from stream_app.cli.options import with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@click.argument("shards", type=click.IntRange(min=1))
@with_settings("broker", "state", "name")
def command(settings: "Settings", shards: int) -> None:
    """Change the number of shards. Stop the workers first.

    Each publisher's model moves whole. The kept versions are replaced by one for each new shard.
    """
    from stream_app.streaming.tools.reshard import reshard

    for snapshot in reshard(settings, shards):
        stats = snapshot.stats
        click.echo(f"shard {snapshot.shard}: {stats['publishers']:,} publishers, {stats['videos']:,} videos")
