from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.options import FILE, table_options, with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@with_settings("state", "http")
@click.option("--model", type=FILE, help="A model from `cowatch embed`, in place of --state.")
@click.option("--titles", type=FILE, help="A table of ids and titles, for --model.")
@table_options
@click.option(
    "--impressions",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where an experiment's impressions go.  [default: impressions.jsonl in the state folder]",
)
def command(
    settings: "Settings",
    model: Path | None,
    titles: Path | None,
    columns: str | None,
    delimiter: str | None,
    impressions: Path | None,
) -> None:
    """Serve a saved model and the console over HTTP, with no Kafka.

    It listens on 127.0.0.1:8080 unless told otherwise, and follows new snapshots in the state folder.
    A gensim model is a pickle: open only those that you trust.
    """
    if not (model or settings.state):
        raise click.UsageError("pass --state DIR, or --model FILE")
    if titles and not model:
        raise click.UsageError("--titles goes with --model; a state folder has its own catalogue")
    if (columns or delimiter) and not titles:
        raise click.UsageError("--columns and --delimiter describe the file of --titles")

    import asyncio

    from stream_app.serving.saved import SavedState, Standalone, impression_file, serve

    backend: Standalone
    if model:
        from stream_app.events import read_catalog
        from stream_app.offline import load_vectors
        from stream_app.offline.neighbors import check_titles
        from stream_app.recommender import Recommender

        records = read_catalog(titles, columns=columns, delimiter=delimiter) if titles else []
        vectors = load_vectors(model)
        if titles:
            check_titles(titles, dict.fromkeys(record.video_id for record in records), vectors.index_to_key)
        backend = Standalone(
            Recommender.of_vectors(vectors, records, settings.scenarios),
            impression_file(settings, impressions),
        )
    else:
        backend = SavedState(settings, impression_file(settings, impressions))
    asyncio.run(serve(settings, backend))
