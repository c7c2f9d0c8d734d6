from typing import TYPE_CHECKING

import click

from stream_app.cli.options import json_option, table_options, with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@click.argument("file", required=False)
@click.option("--topic", metavar="NAME", help="Read the newest messages of this topic instead of a file.")
@click.option(
    "--sample",
    type=click.IntRange(1, 1_000_000),
    default=10_000,
    show_default=True,
    metavar="N",
    help="Messages to read.",
)
@click.option("--catalog", metavar="FILE", help="Report on this catalogue, and how it matches any events.")
@table_options
@json_option
@with_settings("broker")
def command(
    settings: "Settings",
    file: str | None,
    topic: str | None,
    sample: int,
    catalog: str | None,
    columns: str | None,
    delimiter: str | None,
    as_json: bool,
) -> None:
    """Show how events or a catalogue are read, and learn nothing.

    FILE may also be a folder, a glob, or - for standard input. The command fails, after its report, if there
    are no events or most rows are unusable. --columns and --delimiter describe FILE, or the catalogue if
    there is no FILE.
    """
    if (file and topic) or not (file or topic or catalog):
        raise click.UsageError("name either a FILE or a --topic, or a --catalog")
    if catalog:
        _inspect_catalog(settings, catalog, file, topic, columns, delimiter, as_json)
        return
    if topic and (columns or delimiter):
        raise click.UsageError("--columns and --delimiter are for files: map a topic's fields in [events]")

    import msgspec

    from stream_app.events import ReadReport, name_of
    from stream_app.events.files.summary import inspect_messages, inspect_table

    report = ReadReport()
    if topic is None:
        summary = inspect_table(file, settings.events, report, columns=columns, delimiter=delimiter)
    else:
        from stream_app.streaming.tools.source import sample_topic

        summary = inspect_messages(sample_topic(settings, topic, sample), settings.events, report)
    click.echo(msgspec.json.encode(summary) if as_json else "\n".join(summary.lines()))
    report.check(topic or name_of(file), summary.events, "events")


def _inspect_catalog(
    settings: "Settings",
    catalog: str,
    file: str | None,
    topic: str | None,
    columns: str | None,
    delimiter: str | None,
    as_json: bool,
) -> None:
    from dataclasses import replace

    import msgspec

    from stream_app.errors import CowatchError
    from stream_app.events import ReadReport
    from stream_app.events.catalog.files import check_float_ids, read_records
    from stream_app.events.catalog.matching import played_in
    from stream_app.events.catalog.tables import CATALOG
    from stream_app.events.files.history import scan_events
    from stream_app.model.catalog.summary import summarize_catalog

    report, played = ReadReport(), None
    layout = replace(CATALOG, has_option=False) if file else CATALOG.with_columns(columns)
    records = read_records(catalog, layout, report, delimiter=None if file else delimiter)
    if file:
        played = played_in(
            scan_events(file, settings.events, ReadReport(), columns=columns, delimiter=delimiter)
        )
    elif topic:
        from stream_app.streaming.tools.source import read_topic

        with read_topic(settings, topic) as log:
            played = played_in(log.batches())
    summary = summarize_catalog(records, report, played)
    click.echo(msgspec.json.encode(summary) if as_json else "\n".join(summary.lines()))
    if summary.error:
        raise CowatchError(summary.error)
    if played is None:
        check_float_ids(catalog, records, layout, report)
