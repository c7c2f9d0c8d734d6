"""A worker as a process of its own."""

import asyncio
import gc
import signal
import sys

from stream_app.settings import Settings
from stream_app.streaming.kafka.clients import kafka_errors
from stream_app.streaming.worker import Worker

# A batch is tens of thousands of short-lived objects with no cycles. By default the collector would look at
# them all, over and over.
GC_THRESHOLD = 200_000
# Seconds that a request waits for the GIL behind a thread that is decoding. The default is 5 ms.
SWITCH_SECONDS = 0.001


def run_worker(settings: Settings) -> None:
    """Until SIGTERM or Ctrl-C, which save. A second one ends it at once, which loses nothing either."""
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    sys.setswitchinterval(SWITCH_SECONDS)
    with kafka_errors(settings):
        asyncio.run(_serve(Worker(settings)))


async def _serve(worker: Worker) -> None:
    loop, signals = asyncio.get_running_loop(), (signal.SIGTERM, signal.SIGINT)

    def stop() -> None:
        worker.stop()
        for number in signals:
            signal.signal(number, signal.SIG_DFL)

    for number in signals:
        loop.add_signal_handler(number, stop)
    async with worker:
        await worker.wait()
