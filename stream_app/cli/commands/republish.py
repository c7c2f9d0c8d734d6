from typing import TYPE_CHECKING

import click

from stream_app.cli.options import with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@with_settings("broker", "name")
def command(settings: "Settings") -> None:
    """Have the workers publish every list again."""
    from stream_app.streaming.control.commands import Republish, send_orders
    from stream_app.streaming.tools.naming import require_workers

    require_workers(settings)
    send_orders(settings, [Republish()])
    click.echo("ordered: workers publish every list again, now or when they next start")
