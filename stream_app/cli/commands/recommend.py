from typing import TYPE_CHECKING, Any

import click

from stream_app.cli.options import json_option, with_settings
from stream_app.cli.rules import choose_publisher, k_option, publishers_of, with_rules

if TYPE_CHECKING:
    from stream_app.messages import Neighbor
    from stream_app.recommender import Recommender
    from stream_app.rules import Rules
    from stream_app.settings import Settings


@click.command()
@click.argument("history", nargs=-1)
@k_option
@click.option("--publisher", help="[default: the only one, or `default`]")
@click.option("--viewer", help="Rank for this viewer, whose plays come before HISTORY.")
@click.option("--include-watched", is_flag=True, help="Let videos that were watched come back.")
@click.option("--up-next", is_flag=True, help="Give the list of the one video named.")
@click.option("--similar", is_flag=True, help="Give the videos that are like the one named.")
@click.option("--trending", is_flag=True, help="Give what is trending.")
@with_rules
@click.option("--explain", metavar="VIDEO", help="Say why VIDEO is in that list or is not, as JSON.")
@json_option
@with_settings("state")
def command(
    settings: "Settings",
    history: tuple[str, ...],
    k: int | None,
    publisher: str | None,
    viewer: str | None,
    include_watched: bool,
    up_next: bool,
    similar: bool,
    trending: bool,
    rules: "Rules",
    explain: str | None,
    as_json: bool,
) -> None:
    """Ask a saved model what to watch after HISTORY, oldest first."""
    import msgspec

    from stream_app.recommender import Recommender

    if up_next + similar + trending > 1:
        raise click.UsageError("pass only one of --up-next, --similar and --trending")
    if (up_next or similar) and len(history) != 1:
        raise click.UsageError("--up-next and --similar take one video")
    if trending and history:
        raise click.UsageError("--trending takes no video")
    model = Recommender.load(settings.state_folder(), settings=settings)
    publisher = choose_publisher(publishers_of(model), publisher)
    kind: Any = "up-next" if up_next else "similar" if similar else "trending" if trending else "recommend"
    request = model.request(
        kind, history, k, publisher, viewer=viewer, exclude_watched=not include_watched, rules=rules
    )
    if explain:
        click.echo(msgspec.json.format(msgspec.json.encode(model.explain_request(request, explain))))
        return

    for video in sorted(set(history) - {record.video_id for record in model.records(history, publisher)}):
        click.echo(f"{video!r} is unknown or not available", err=True)
    neighbors = model.answer(request)
    if as_json:
        click.echo(msgspec.json.encode({"version": model.version, "neighbors": neighbors}))
    else:
        _print(model, publisher, neighbors)


def _print(model: "Recommender", publisher: str, neighbors: "list[Neighbor]") -> None:
    from stream_app.cli.tables import print_table

    records = model.records([neighbor.video_id for neighbor in neighbors], publisher)
    titles = {record.video_id: record.title for record in records}
    fields = list(dict.fromkeys(name for n in neighbors for name in n.fields or () if name != "title"))
    rows = [
        [n.video_id, f"{n.score:.5f}", n.reason, titles.get(n.video_id, "")]
        + [str((n.fields or {}).get(name, "")) for name in fields]
        for n in neighbors
    ]
    print_table(["video", "score", "reason", "title", *fields], rows, left=(0, *range(2, 4 + len(fields))))
