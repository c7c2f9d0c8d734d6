from typing import TYPE_CHECKING

import click

from stream_app.cli.options import with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@with_settings("broker", "name")
def command(settings: "Settings") -> None:
    """Have the workers publish every list again."""
    from stream_app.streaming.control.commands import RepublishCommand, send_commands
    from stream_app.streaming.tools.naming import require_workers

    require_workers(settings)
    send_commands(settings, [RepublishCommand()])
    click.echo("sent: workers publish every list again, now or when they next start")
