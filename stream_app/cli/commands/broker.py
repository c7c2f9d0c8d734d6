from pathlib import Path

import click


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True, help="On loopback.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the topics here.  [default: a temporary folder, removed at the end]",
)
def command(port: int, data: Path | None) -> None:
    """Run a one-node Apache Kafka for trials.

    It needs Java 17 or later, and Maven to fetch Kafka the first time. Ctrl-C or SIGTERM stops it.
    """
    import signal
    from contextlib import ExitStack, suppress
    from tempfile import TemporaryDirectory

    from stream_app.streaming.kafka.local_broker import LocalBroker

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if data is None:
            data = Path(stack.enter_context(TemporaryDirectory(prefix="cowatch-broker-")))
            click.echo("Topics last until this broker stops; --data DIR keeps them.", err=True)
        broker = stack.enter_context(LocalBroker(port, data))
        click.echo(f"ready at {broker.address}")
        broker.wait()
