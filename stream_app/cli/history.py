"""Where `replay` and `backtest` get their events: a file, or a time range of a topic."""

from typing import TYPE_CHECKING

import click

from stream_app.cli.options import Command, table_options

if TYPE_CHECKING:
    from stream_app.events import EventLog
    from stream_app.settings import Settings

_OPTIONS: list[Command] = [
    click.argument("file", required=False),
    click.option("--topic", help="Read this topic, in place of FILE."),
    click.option("--from", "start", metavar="TIME", help="With --topic: the first moment to read."),
    click.option("--until", metavar="TIME", help="With --topic: the first moment to leave out."),
    table_options,
]


def history_options(command: Command) -> Command:
    """Add the arguments of `open_history`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def open_history(
    settings: "Settings",
    file: str | None,
    topic: str | None = None,
    start: str | None = None,
    until: str | None = None,
    *,
    columns: str | None,
    delimiter: str | None,
) -> "EventLog":
    from stream_app.events import parse_time, read_events

    if file is not None and topic is None:
        if start or until:
            raise click.UsageError("--from and --until go with --topic")
        return read_events(
            file, settings.events, columns=columns, delimiter=delimiter, threads=settings.threads
        )
    if topic is None or file is not None:
        raise click.UsageError("give either FILE or --topic")

    from stream_app.streaming.tools.source import read_topic

    return read_topic(
        settings, topic, parse_time(start) if start else None, parse_time(until) if until else None
    )
