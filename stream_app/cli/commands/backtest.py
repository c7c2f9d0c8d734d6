import os
import sys
from pathlib import Path
from typing import Any

import click

from stream_app.cli.history import history_options, open_history
from stream_app.cli.options import FILE, FLAGS, json_option, require_room

PROTOCOLS = click.Choice(["stream", "time-split", "test-file", "held-out", "leave-one-out"])
MAX_JOBS = 4  # the default rows that replay the log


@click.command()
@history_options
@click.option("--protocol", type=PROTOCOLS, help="How cases are chosen.  [default: stream]")
@click.option("--split", metavar="SHARE|TIME", help="Where the cases begin.  [default: 0.5 of the events]")
@click.option("--test", metavar="FILE", help="Learn from all of FILE, and predict this file.")
@click.option("-k", "--k", type=int, metavar="N", help="Places scored.  [default: 10; 20 with --test]")
@click.option("--max-gap", type=float, metavar="S", help="A case's longest pause.  [default: model.max_gap]")
@click.option(
    "--rows",
    metavar="NAMES",
    help="Some of cowatch, history, embeddings-only, no-embeddings, popular, trending, transitions, "
    "sequential-rules, co-occurrence, nightly, textbook, unwatched-rules, v-sknn and als, or of the groups "
    "ablations, counting, baselines, history-baselines and all, with commas between.  "
    "[default: cowatch,ablations,baselines]",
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
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help=f"Rows that run at once, each with a model in memory.  [default: the cores, up to {MAX_JOBS}]",
)
@FLAGS["tick"]
@FLAGS["seed"]
@FLAGS["threads"]
@FLAGS["broker"]
@json_option
@click.option("--html", type=click.Path(dir_okay=False, writable=True, path_type=Path), help="Write a page.")
def command(
    file: str | None,
    test: str | None,
    catalog: str | None,
    configs: tuple[Path, ...],
    as_json: bool,
    html: Path | None,
    jobs: int | None,
    **options: Any,
) -> None:
    """Replay a log, and score the lists against baselines."""
    from contextlib import ExitStack

    import msgspec

    from stream_app.evaluation.backtest import backtest
    from stream_app.evaluation.page import render_page
    from stream_app.evaluation.report.terminal import print_report
    from stream_app.settings import load_settings

    def take(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names}

    flags = take("tick", "seed", "threads", "broker")
    table, topic = take("columns", "delimiter"), take("topic", "start", "until")
    if html:
        require_room("--html", html, [file, test, catalog, *configs, *options["lists"]])
    settings = {
        "cowatch" if len(configs) < 2 else f"cowatch: {path}": load_settings(path, **flags)
        for path in configs or [None]
    }
    first = next(iter(settings.values()))

    with ExitStack() as logs:
        report = backtest(
            logs.enter_context(open_history(first, file, **topic, **table)),
            settings,
            test=logs.enter_context(open_history(first, test, **table)) if test else None,
            catalog=catalog or (),
            title=click.format_filename(file) if file else f"the topic {topic['topic']}",
            jobs=jobs or _default_jobs(first.threads),
            **options,
        )

    if html:
        html.write_text(render_page(report), encoding="utf-8")
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        print_report(report)


def _default_jobs(threads: int) -> int:
    if sys.platform != "linux":  # where system libraries do not survive a fork
        return 1
    return max(1, min(len(os.sched_getaffinity(0)) // threads, MAX_JOBS))
