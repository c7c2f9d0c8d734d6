from typing import TYPE_CHECKING

import click

from stream_app.cli.options import table_options, with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@click.argument("file", required=False)
@click.option("--catalog", metavar="FILE", help="Catalogue records, which are sent first.")
@click.option("--publisher", metavar="ID", help="For catalogue records that name none.")
@table_options
@with_settings("broker")
def command(
    settings: "Settings",
    file: str | None,
    catalog: str | None,
    publisher: str | None,
    columns: str | None,
    delimiter: str | None,
) -> None:
    """Send a history file or a catalogue to Kafka.

    Events go in time order. FILE may also be a folder, a glob, or - for standard input. --columns and
    --delimiter describe FILE, or the catalogue if there is no FILE.
    """
    if not file and not catalog:
        raise click.UsageError("name a FILE of events, a --catalog FILE, or both")
    if publisher and file:
        raise click.UsageError("--publisher is for a catalogue alone: events name theirs in a column")

    from contextlib import nullcontext

    from stream_app.events import catalog_of, match_catalog, read_catalog, read_events
    from stream_app.streaming.tools.publish import Sender

    # Both are read before anything is sent, so that a fault in either leaves the topics as they were.
    if file:
        records = catalog_of(catalog)
        log = read_events(
            file, settings.events, columns=columns, delimiter=delimiter, threads=settings.threads
        )
    else:
        records, log = read_catalog(catalog, columns=columns, delimiter=delimiter, publisher=publisher), None
    with log or nullcontext(), Sender(settings) as sender:
        if records:
            sender.send_catalog(match_catalog(records, log) if log else records)
            click.echo(f"Sent {len(records):,} records to {settings.topics.catalog}")
        if log:
            sender.send_log(log)
            click.echo(f"Sent {log.count:,} events to {settings.topics.events}")
