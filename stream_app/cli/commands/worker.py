import signal
import sys
from typing import TYPE_CHECKING

import click

from stream_app.cli.options import with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings


@click.command()
@with_settings("broker", "state", "tick", "http", "name", "threads", "seed")
@click.option(
    "--accept-gap",
    is_flag=True,
    help="Keep the model and go on from the earliest event, if those that it needs next are gone.",
)
def command(settings: "Settings", accept_gap: bool) -> None:
    """Learn from watch events in Kafka, and publish lists.

    Creates missing topics, and with no saved state reads from the earliest event. Further workers with the
    same --state stand by, or share its shards. SIGTERM saves and exits.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until it runs, there is nothing to save
    from stream_app.settings import with_worker
    from stream_app.streaming.process import run_worker

    settings.state_folder()  # refuses to go without: a restart would lose the model
    run_worker(with_worker(settings, accept_gap=True) if accept_gap else settings)
