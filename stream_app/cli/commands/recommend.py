from typing import TYPE_CHECKING

import click

from stream_app.cli.options import json_option, with_settings
from stream_app.errors import CowatchError

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@click.argument("history", nargs=-1)
@click.option("-k", "--k", default=20, show_default=True, help="How many.")
@click.option("--publisher", help="[default: the only one, or `default`]")
@click.option("--viewer", help="Begin the history with this viewer's kept trail.")
@click.option("--country", help="The viewer's country.")
@click.option("--device", help="The viewer's device.")
@click.option("--tag", "tags", multiple=True, help="Only videos with this tag, or another one given.")
@click.option("--exclude-tag", "exclude_tags", multiple=True, help="No videos with this tag.")
@click.option("--include-watched", is_flag=True, help="Let videos of the history come back.")
@click.option("--similar", is_flag=True, help="Give the videos that are like the one named.")
@click.option("--explain", metavar="VIDEO", help="Give the evidence for VIDEO after the one named, as JSON.")
@json_option
@with_settings("state")
def command(
    settings: "Settings",
    history: tuple[str, ...],
    k: int,
    publisher: str | None,
    viewer: str | None,
    country: str | None,
    device: str | None,
    include_watched: bool,
    similar: bool,
    explain: str | None,
    as_json: bool,
    **tags: tuple[str, ...],
) -> None:
    """Ask a saved model what to watch after HISTORY, oldest first."""
    import msgspec

    from stream_app.cli.tables import print_table
    from stream_app.events import DEFAULT_PUBLISHER
    from stream_app.recommender import Recommender

    if (similar or explain) and len(history) != 1:
        raise click.UsageError("--similar and --explain take one video")
    model = Recommender.load(settings.state_folder())
    known = model.publishers()
    if not known:
        raise CowatchError(
            "the saved model is empty: a worker saves at each snapshots.interval, and as it stops"
        )
    publisher = publisher or (known[0] if len(known) == 1 else DEFAULT_PUBLISHER)
    if publisher not in known:
        raise CowatchError(
            f"the model has no publisher {publisher!r}: pass --publisher, one of {', '.join(known[:10])}"
        )
    if explain:
        click.echo(msgspec.json.format(msgspec.json.encode(model.explain(history[0], explain, publisher))))
        return

    for video in sorted(set(history) - {record.video_id for record in model.records(history, publisher)}):
        click.echo(f"{video!r} is unknown or not available", err=True)
    context = {"country": country or "", "device": device or ""}
    if similar:
        neighbors = model.similar(history[0], k, publisher, viewer=viewer, context=context, **tags)
    else:
        neighbors = model.recommend(
            history, k, publisher, not include_watched, viewer=viewer, context=context, scoring=None, **tags
        )
    if as_json:
        click.echo(msgspec.json.encode({"version": model.version, "neighbors": neighbors}))
    else:
        records = model.records([neighbor.video_id for neighbor in neighbors], publisher)
        rows = [
            (n.video_id, f"{n.score:.5f}", n.reason, r.title or "")
            for n, r in zip(neighbors, records, strict=True)
        ]
        print_table(["video", "score", "reason", "title"], rows, left=(0, 2, 3))
