import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.options import require_room, table_options, with_settings
from stream_app.cli.rules import choose_publisher, k_option, publishers_of, with_rules

if TYPE_CHECKING:
    from stream_app.rules import Rules
    from stream_app.settings import Settings

MAX_DEFAULT_PROCESSES = 8  # a container sees all the cores of its machine


@click.command()
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file that ends in .parquet, .jsonl or .csv.",
)
@click.option("--viewers", metavar="FILE", help="Write the lists of the viewers in this table.")
@table_options
@k_option
@click.option("--publisher", help="[default: all; with --viewers, each row's, the only one, or `default`]")
@with_rules
@click.option("--processes", type=click.IntRange(1, 256), help="That rank.  [default: one a core, up to 8]")
@with_settings("state")
def command(
    settings: "Settings",
    output: Path,
    viewers: str | None,
    columns: str | None,
    delimiter: str | None,
    k: int | None,
    publisher: str | None,
    rules: "Rules",
    processes: int | None,
) -> None:
    """Write every video's list, or the lists of some viewers, from a saved model."""
    from stream_app.events import format_time
    from stream_app.export import Export, Subject, format_of, read_viewers, write_lists
    from stream_app.recommender import Recommender
    from stream_app.storage import describe_shards

    if (columns or delimiter) and not viewers:
        raise click.UsageError("--columns and --delimiter describe the file of --viewers")
    format_of(output)
    require_room("--output", output, [viewers])
    saved = min(shard.time for shard in describe_shards(settings.state_folder()))  # a worker may save again
    model = Recommender.load(settings.state_folder(), settings=settings)
    known = publishers_of(model)
    chosen = [choose_publisher(known, publisher)] if publisher else known
    if viewers:
        named = cache(lambda name: name if name and publisher else choose_publisher(known, name or publisher))
        listed = read_viewers(viewers, named, columns=columns, delimiter=delimiter)
        subjects = [viewer for viewer in listed if not publisher or viewer.publisher == publisher]
        if strangers := [each.id for each in subjects if not model.knows(each.id, each.publisher)]:
            message = f"{len(strangers):,} of the viewers have no history and get trending, such as"
            click.echo(f"{message} {strangers[0]!r}", err=True)
    else:
        subjects = [Subject(name, video) for name in chosen for video in model.videos(name)]
    processes = processes or min(os.cpu_count() or 1, MAX_DEFAULT_PROCESSES)
    write_lists(Export(model, bool(viewers), k, rules), subjects, output, processes)
    click.echo(f"wrote {len(subjects):,} lists to {output}", err=True)
    click.echo(f"from the snapshot of {format_time(int(saved))}: later takedowns are not applied", err=True)
