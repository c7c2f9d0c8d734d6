from typing import TYPE_CHECKING

import click

from stream_app.cli.options import json_option, with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings

COUNTS = ("events", "publishers", "videos", "edges", "viewers")


@click.command()
@click.option("--version", metavar="N", help="A kept version.  [default: the newest good one]")
@json_option
@with_settings("state")
def command(settings: "Settings", version: str | None, as_json: bool) -> None:
    """Say what a saved model holds, and verify its checksums."""
    import msgspec
    from rich.filesize import decimal

    from stream_app.events import format_time
    from stream_app.storage import describe_shards

    shards = describe_shards(settings.state_folder(), version)
    newest = max(shards, key=lambda shard: shard.time)
    counts = {name: sum(shard.stats[name] for shard in shards) for name in COUNTS}
    size, version = sum(shard.size for shard in shards), version or newest.version
    if as_json:
        status = counts | {"version": version, "time": newest.time, "size": size, "shards": shards}
        click.echo(msgspec.json.encode(status))
        return
    lines = {"version": version, "saved": format_time(int(newest.time)), "size": decimal(size)}
    if len(shards) > 1:
        lines["shards"] = ", ".join(f"{shard.shard} at version {shard.version}" for shard in shards)
    for name, text in (lines | {name: f"{count:,}" for name, count in counts.items()}).items():
        click.echo(f"{name:<12}{text}")
