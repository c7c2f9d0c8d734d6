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
@table_options
@json_option
@with_settings("broker")
def command(
    settings: "Settings",
    file: str | None,
    topic: str | None,
    sample: int,
    columns: str | None,
    delimiter: str | None,
    as_json: bool,
) -> None:
    """Show how events are read, and learn nothing.

    FILE may also be a folder, a glob, or - for standard input. The command fails, after its report, if there
    are no events or most rows are unusable.
    """
    if (file is None) == (topic is None):
        raise click.UsageError("name either a FILE or a --topic")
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
