import math
from typing import TYPE_CHECKING

import click

from stream_app.cli.options import json_option, table_options, with_settings

if TYPE_CHECKING:
    from collections.abc import Iterator

    from stream_app.events import CatalogRecord
    from stream_app.experiments.analysis import ExperimentReport
    from stream_app.settings import Settings

NOT_SHARES = ("watch_time", "plays")


@click.command()
@click.option("--impressions", metavar="FILE", help="What viewers were shown.  [default: the topic]")
@click.option("--impression-columns", metavar="NAMES", help="As --columns, for --impressions.")
@click.option("--events", metavar="FILE", help="What they watched.  [default: the topic]")
@click.option(
    "--catalog", metavar="FILE", help="Durations.  [default: the topic, if events come from theirs]"
)
@click.option("--from", "start", metavar="TIME", help="Leave out impressions before this.")
@click.option("--until", metavar="TIME", help="Leave out impressions from this on.")
@table_options
@json_option
@with_settings("broker", "name")
def command(
    settings: "Settings",
    impressions: str | None,
    impression_columns: str | None,
    events: str | None,
    catalog: str | None,
    start: str | None,
    until: str | None,
    columns: str | None,
    delimiter: str | None,
    as_json: bool,
) -> None:
    """Compare the variants of the experiment in the settings.

    It joins impressions with the plays that followed. --columns and --delimiter describe --events.
    """
    import msgspec

    from stream_app.events import catalog_of, parse_time, read_events
    from stream_app.experiments.analysis import analyse, require_experiment
    from stream_app.experiments.reading import decode_impressions, read_impressions
    from stream_app.streaming.kafka.topics import Topics
    from stream_app.streaming.tools.source import read_messages, read_topic

    require_experiment(settings.experiment)
    first, end = parse_time(start) if start else -math.inf, parse_time(until) if until else math.inf
    topics = Topics.of(settings)
    if impressions:
        shown = read_impressions(impressions, impression_columns)
    else:
        shown = decode_impressions(topics.impressions, read_messages(settings, topics.impressions))
    records = catalog_of(catalog) if catalog or events else _catalog_topic(settings)
    if events:
        log = read_events(events, settings.events, columns=columns, delimiter=delimiter)
    else:
        log = read_topic(settings, topics.events)
    with log:
        inside = (impression for impression in shown if first <= impression.timestamp < end)
        report = analyse(settings.experiment, inside, log.batches(), records)
    if as_json:
        click.echo(msgspec.json.encode(report))
    else:
        _print(report)


def _catalog_topic(settings: "Settings") -> "list[CatalogRecord]":
    from contextlib import suppress
    from itertools import chain

    from stream_app.errors import CowatchError
    from stream_app.events import decode_catalog, merge_updates
    from stream_app.streaming.tools.source import read_messages

    updates = []
    for key, value in chain.from_iterable(read_messages(settings, settings.topics.catalog)):
        with suppress(CowatchError):  # the worker reports these; here they are videos with no duration
            updates.append(decode_catalog(key, value).update)
    return merge_updates(updates)


def _print(report: "ExperimentReport") -> None:
    from stream_app.cli.tables import print_table

    click.echo(f"Experiment {report.experiment}, against {report.control}\n")
    sizes = (
        (name, f"{each.viewers:,}", f"{each.expected_viewers:,.0f}", f"{each.impressions:,}")
        for name, each in report.variants.items()
    )
    print_table(("variant", "viewers", "expected", "impressions"), sizes)
    check = "MISMATCH" if report.sample_ratio_mismatch else "fits the weights"
    click.echo(f"\nSample ratio: {check} (p = {report.sample_ratio_p:.2g})\n")
    headings = ("measure", "variant", "value, 95% interval", "difference", "verdict")
    print_table(headings, _rows(report), left=(0, 1, 4))
    click.echo("\nThe intervals of all differences hold together at 95%. * marks a guardrail.")
    for warning in report.warnings:
        click.echo(f"Warning: {warning}")


def _rows(report: "ExperimentReport") -> "Iterator[tuple[str, ...]]":
    titles = {"watch_time": f"{report.watch_time_unit} watched / viewer", "plays": "plays / viewer"}
    for key, control in report.variants[report.control].measures.items():
        title = titles.get(key, key.replace("_", " ")) + " *" * control.guardrail
        style = ",.3f" if key in NOT_SHARES else ".2%"
        yield title, report.control, _figure(control.value, control.high, style), "", ""
        for name, variant in report.variants.items():
            own = variant.measures[key]
            if change := own.difference:
                difference = _figure(change.value, change.high, f"+{style}")
                yield "", name, _figure(own.value, own.high, style), difference, change.verdict


def _figure(value: float, high: float, style: str) -> str:
    if math.isnan(value):
        return "none"
    return f"{value:{style}}" + ("" if math.isnan(high) else f" ±{high - value:{style.lstrip('+')}}")
