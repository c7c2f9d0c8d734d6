"""The public logs, with the figures that are published beside them."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import data_folder


class Log(NamedTuple):
    tick: int  # seconds
    half_life: int  # the textbook recipe's, in ticks
    counting: tuple[float, float]  # hit rate and MRR at 10 of the best counting baseline, tuned in hindsight


LOGS = {
    "mars-fr": Log(86400, 128, (0.7511, 0.5905)),
    "mars-en": Log(86400, 128, (0.5418, 0.3512)),
    "globo": Log(600, 2, (0.6009, 0.2831)),
    "rsc15": Log(1800, 128, (0.4787, 0.2576)),
    "ml-100k": Log(86400, 128, (0.1266, 0.0438)),
}


def events_of(log: str) -> Path:
    return data_folder() / log / "events.csv.gz"
