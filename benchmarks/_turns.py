"""Processes that take turns at the machine, so that its slow spells hit them all alike."""

import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from subprocess import Popen
from typing import Any

from stream_app import Settings

TURN_SECONDS = 0.25


@contextmanager
def taking_turns(order: Sequence[Popen]) -> Iterator[None]:
    """One runs at a time, round after round."""
    done = threading.Event()

    def deal() -> None:
        for running in cycle(order):
            for resting in set(order) - {running}:
                resting.send_signal(signal.SIGSTOP)
            running.send_signal(signal.SIGCONT)
            if done.wait(TURN_SECONDS):
                return

    try:
        with ThreadPoolExecutor(1) as dealer:
            dealer.submit(deal)
            try:
                yield
            finally:
                done.set()
    finally:
        for process in order:
            process.send_signal(signal.SIGCONT)


def spread_out(share: float) -> dict[str, Any]:
    """Settings for a worker with this share of the time: in its own seconds they are the defaults."""
    usual = Settings()
    lists = round(usual.limits.lists_per_second * share)
    return {"tick": usual.tick / share, "limits": {"lists_per_second": lists}}
