from typing import TYPE_CHECKING

import click

from stream_app.cli.options import json_option, with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings

RECENT = 10  # as many as tail(1) shows


@click.command()
@click.argument("video", required=False)
@click.option("--publisher", metavar="ID", help="Only this publisher's lists.")
@click.option(
    "--lists",
    "role",
    type=click.Choice(["recommendations", "similar", "trending"]),
    default="recommendations",
    show_default=True,
    help="Which topic.",
)
@click.option("--all", "everything", is_flag=True, help="Start with every current list, not the last few.")
@click.option("--once", is_flag=True, help="Exit after the current lists.")
@click.option("-k", type=click.IntRange(1), default=5, show_default=True, help="Neighbours on a line.")
@json_option
@with_settings("broker", "name")
def command(
    settings: "Settings",
    video: str | None,
    publisher: str | None,
    role: str,
    everything: bool,
    once: bool,
    k: int,
    as_json: bool,
) -> None:
    """Show lists as they are published.

    It starts with the current list of VIDEO, or with the last few lists. Ctrl-C ends it.
    """
    from contextlib import suppress
    from itertools import chain

    import msgspec

    from stream_app.streaming.tools.naming import require_topic
    from stream_app.streaming.tools.tail import describe, open_tail

    if once:  # else it may well have been started just before the worker
        require_topic(settings, role)
    with suppress(KeyboardInterrupt), open_tail(settings, role, publisher, video) as tail:
        current = list(tail.current(None if everything or video or publisher else RECENT))
        if not current:
            click.echo(f"No list so far{'.' if once else ': waiting.'}", err=True)
        for listed in chain(current, () if once else tail.changes()):
            click.echo(msgspec.json.encode(listed) if as_json else describe(listed, k))
