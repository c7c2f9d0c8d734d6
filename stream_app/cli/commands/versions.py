from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.options import json_option, with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings

COUNTS = ("events", "publishers", "videos", "edges")


@click.command()
@click.argument("before", required=False)
@click.argument("after", required=False)
@click.option("--publisher", metavar="ID", help="Compare only this publisher's lists.")
@json_option
@with_settings("state")
def command(
    settings: "Settings", before: str | None, after: str | None, publisher: str | None, as_json: bool
) -> None:
    """List the kept versions of a model, or compare two.

    With BEFORE, it compares that version's lists with those of AFTER, or of the newest.
    """
    if before is not None:
        _compare(settings.state_folder(), before, after, publisher, as_json)
    elif publisher is not None:
        raise click.UsageError("--publisher goes with versions to compare")
    else:
        _list(settings.state_folder(), as_json)


def _list(folder: Path, as_json: bool) -> None:
    import msgspec
    from rich.filesize import decimal

    from stream_app.cli.tables import print_table
    from stream_app.events import format_time
    from stream_app.storage import describe_shards, kept_versions

    kept = kept_versions(folder) or describe_shards(folder)  # which says why there is none
    if as_json:
        click.echo(msgspec.json.encode(kept))
        return
    rows = (
        (
            each.version,
            format_time(int(each.time)),
            str(each.shard),
            decimal(each.size),
            str(each.format),
            *(f"{each.stats[name]:,}" for name in COUNTS),
        )
        for each in kept
    )
    print_table(("version", "saved", "shard", "size", "format", *COUNTS), rows, left=(1,))


def _compare(folder: Path, before: str, after: str | None, publisher: str | None, as_json: bool) -> None:
    import msgspec

    from stream_app.cli.tables import print_table
    from stream_app.versions import compare_versions

    comparison = compare_versions(folder, before, after, publisher)
    if as_json:
        click.echo(msgspec.json.encode(comparison))
        return
    rows = (
        (
            name,
            *(f"{count:,}" for count in (each.shared, each.added, each.removed)),
            *(f"{share:.1%}" for share in (each.drift, each.new_first)),
            f"{each.coverage_before:.1%} → {each.coverage_after:.1%}",
        )
        for name, each in comparison.publishers.items()
    )
    click.echo(f"From version {comparison.before} to version {comparison.after}\n")
    print_table(("publisher", "lists in both", "added", "removed", "drift", "new first", "coverage"), rows)
