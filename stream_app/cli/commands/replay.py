from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_app.cli.history import history_options, open_history
from stream_app.cli.options import require_room, with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@history_options
@click.option("--output", metavar="LISTS.jsonl", help="Write every list here, as plain text; - is stdout.")
@click.option("--catalog", metavar="FILE", help="Catalogue records.")
@click.option("--overwrite", is_flag=True, help="Replace the model that --state already holds.")
@with_settings("tick", "state", "seed", "threads", "broker")
def command(
    settings: "Settings", output: str | None, catalog: str | None, overwrite: bool, **history: Any
) -> None:
    """Run a history through the engine, with no broker.

    FILE may also be a folder, a glob, or - for standard input. --state leaves a model that a worker
    can start from.
    """
    from contextlib import ExitStack

    from stream_app.engine import Engine
    from stream_app.events import catalog_of
    from stream_app.replay import replay

    if output:
        config = click.get_current_context().params["config"]
        require_room("--output", Path(output), [history["file"], catalog, config])
    with ExitStack() as stack:
        engine = Engine(settings, histories=bool(settings.state))
        if settings.state:
            from stream_app import storage

            state = stack.enter_context(storage.take_over(settings.state_folder(), overwrite=overwrite))
            state.stores[0].stamp(engine)
            storage.apply_erasures(state.folder, engine)
        records = catalog_of(catalog)
        takedowns = []
        if history["topic"] and not history["file"]:
            from stream_app.streaming.tools.source import apply_control

            takedowns = apply_control(settings, history["topic"], engine)
        log = stack.enter_context(open_history(settings, **history))
        lists = stack.enter_context(click.open_file(output, "wb")) if output else None
        published = replay(engine, log, records, lists, takedowns)  # type: ignore[arg-type]
        if settings.state:
            state.replace([(engine, {})])
    stats = engine.stats()
    click.echo(
        f"{stats.events:,} events, {stats.videos:,} videos, {stats.edges:,} links, {published:,} lists",
        err=True,
    )
    if not output and not settings.state:
        click.echo("Nothing was kept: --output writes the lists, and --state the model.", err=True)
