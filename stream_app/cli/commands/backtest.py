"""`cowatch backtest`."""

from pathlib import Path
from typing import Any

import click

from stream_app.cli.options import _FLAGS as FLAGS
from stream_app.cli.options import FILE, json_option, table_options

PROTOCOLS = click.Choice(["stream", "time-split", "test-file", "held-out"])


@click.command()
@click.argument("file", required=False)
@click.option("--topic", help="Read this topic, in place of FILE.")
@click.option("--from", "start", metavar="TIME", help="With --topic: the first moment to read.")
@click.option("--until", metavar="TIME", help="With --topic: the first moment to leave out.")
@click.option("--protocol", type=PROTOCOLS, help="How cases are chosen.  [default: stream]")
@click.option("--split", metavar="SHARE|TIME", help="Where the cases begin.  [default: 0.5 of the events]")
@click.option("--test", metavar="FILE", help="Learn from all of FILE, and predict this file.")
@click.option("-k", "--k", type=int, metavar="N", help="Places scored.  [default: 10; 20 with --test]")
@click.option("--max-gap", type=float, metavar="S", help="A case's longest pause.  [default: model.max_gap]")
@click.option(
    "--rows",
    metavar="NAMES",
    help="Some of cowatch, history, embeddings-only, no-embeddings, popular, trending, transitions, "
    "sequential-rules, co-occurrence, nightly and textbook, or of the groups ablations, counting, baselines "
    "and all, with commas between.  [default: all but history]",
)
@click.option("--lists", type=FILE, multiple=True, help="Also score your own lists. May be repeated.")
@click.option("--trust-lists", is_flag=True, help="Accept lists that name videos before their first play.")
@click.option("--catalog", metavar="FILE", help="Catalogue records. Adds a row without them.")
@click.option("--textbook-tick", type=float, metavar="S", help="[default: the shortest that is affordable]")
@click.option(
    "--config",
    "configs",
    type=FILE,
    multiple=True,
    envvar="COWATCH_CONFIG",
    help="Settings, in TOML. Repeat it to compare several.",
)
@FLAGS["tick"]
@FLAGS["seed"]
@FLAGS["threads"]
@FLAGS["broker"]
@table_options
@json_option
@click.option("--html", type=click.Path(dir_okay=False, writable=True, path_type=Path), help="Write a page.")
def command(
    file: str | None,
    topic: str | None,
    start: str | None,
    until: str | None,
    test: str | None,
    rows: str | None,
    catalog: str | None,
    configs: tuple[Path, ...],
    columns: str | None,
    delimiter: str | None,
    as_json: bool,
    html: Path | None,
    **options: Any,
) -> None:
    """Replay a log, and score the lists against baselines."""
    from contextlib import ExitStack

    import msgspec

    from stream_app.evaluation.backtest import backtest
    from stream_app.evaluation.page import render_page
    from stream_app.evaluation.terminal import print_report
    from stream_app.events import parse_time, read_catalog, read_events
    from stream_app.settings import load_settings

    if (file is None) == (topic is None):
        raise click.UsageError("give either FILE or --topic")
    if topic is None and (start or until):
        raise click.UsageError("--from and --until go with --topic")
    if html and not html.parent.is_dir():
        raise click.UsageError(f"--html: there is no folder {html.parent}")
    flags = {flag: options.pop(flag) for flag in ("tick", "seed", "threads", "broker")}
    named = {f"cowatch: {path}": path for path in configs} if len(configs) > 1 else None
    settings = {
        name: load_settings(path, **flags)
        for name, path in (named or {"cowatch": configs[0] if configs else None}).items()
    }
    first = next(iter(settings.values()))

    with ExitStack() as logs:

        def read(source: str) -> Any:
            return logs.enter_context(read_events(source, first.events, columns=columns, delimiter=delimiter))

        if topic is None:
            events = read(file or "")
        else:
            from stream_app.streaming.source import read_topic

            bounds = (parse_time(time) if time else None for time in (start, until))
            events = logs.enter_context(read_topic(first, topic, *bounds))
        report = backtest(
            events,
            settings,
            test=read(test) if test else None,
            rows=None if rows is None else [name.strip() for name in rows.split(",")],
            catalog=read_catalog(catalog) if catalog else (),
            title=file or f"the topic {topic}",
            **options,
        )

    if html:
        html.write_text(render_page(report), encoding="utf-8", errors="replace")
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        print_report(report)
