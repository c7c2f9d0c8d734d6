from typing import TYPE_CHECKING

import click

from stream_app.cli.options import with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@click.argument("publisher")
@click.option("--thaw", is_flag=True, help="Let its lists move again.")
@with_settings("broker", "name")
def command(settings: "Settings", publisher: str, thaw: bool) -> None:
    """Hold a publisher's lists still, as during an incident.

    Takedowns still act, and learning goes on.
    """
    from stream_app.streaming.control.commands import FreezeCommand, send_commands
    from stream_app.streaming.tools.naming import require_workers

    require_workers(settings)
    send_commands(settings, [FreezeCommand(publisher, not thaw)])
    click.echo(f"sent: the lists of {publisher} {'move again' if thaw else 'stand still until --thaw'}")
