from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.options import table_options, with_settings

if TYPE_CHECKING:
    from stream_app.settings import Settings

CONSOLE = "127.0.0.1:8080"


@click.command()
@click.option("--events", metavar="FILE", help="Stream this history in place of the generated audience.")
@click.option("--kafka", is_flag=True, help="Go through a local Kafka, which needs Java and Maven.")
@click.option(
    "--serve", is_flag=True, help=f"Keep running, with the console and a player at {CONSOLE} or --http."
)
@click.option("--send-to", metavar="HOST:PORT", help="Only send the audience to this Kafka, without end.")
@click.option(
    "--write",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Only write a day of the audience: events.csv and catalog.jsonl.",
)
@table_options
@with_settings("http", "tick", "seed")
def command(
    settings: "Settings",
    events: str | None,
    kafka: bool,
    serve: bool,
    send_to: str | None,
    write: Path | None,
    columns: str | None,
    delimiter: str | None,
) -> None:
    """Watch lists form from a generated audience.

    A real worker runs in this process. It touches no cluster or saved state of yours.
    """
    if sum(map(bool, (send_to, write, events or kafka or serve))) > 1:
        raise click.UsageError(
            "--send-to and --write each go without --events, --kafka, --serve or the other"
        )

    import signal
    from contextlib import nullcontext, suppress

    from msgspec.structs import replace

    if write:
        from stream_app.demo.audience import write_sample

        click.echo("\n".join(map(str, write_sample(write, settings.seed))))
    elif send_to:
        from stream_app.demo.broadcast import Broadcast
        from stream_app.streaming.tools.publish import Sender

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt), Sender(replace(settings, broker=send_to)) as sender:
            Broadcast(sender, settings.seed).run_forever()
    else:
        from stream_app.demo.show import run_demo
        from stream_app.events import read_events

        log = read_events(events, settings.events, columns=columns, delimiter=delimiter) if events else None
        with log or nullcontext():
            run_demo(replace(settings, http=(settings.http or CONSOLE) if serve else None), log, kafka=kafka)
