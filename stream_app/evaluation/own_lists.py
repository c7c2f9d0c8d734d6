"""The user's own lists, from a file, as one more baseline."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from stream_app.errors import CowatchError
from stream_app.evaluation.asks import Asks
from stream_app.evaluation.audit import Audit
from stream_app.evaluation.baselines import Answer
from stream_app.evaluation.list_files import read_lists
from stream_app.evaluation.plays import NONE
from stream_app.evaluation.served import Published, serve
from stream_app.evaluation.trial import LookAheadError, Trial
from stream_app.events import (
    CatalogRecord,
)


def serve_own(
    path: Path, trial: Trial, asks: Asks, tick: float, catalog: Sequence[CatalogRecord], *, trust: bool
) -> Answer:
    """Lists with no `as_of` are taken as made when the cases begin."""
    last_tick = (trial.learned.time[-1] // tick + 1) * tick
    undated = np.nextafter(trial.time[0], -np.inf) if trial.protocol == "stream" else last_tick

    def published(*, inclusive: bool) -> Iterator[Published]:
        for chunk in read_lists(path, trial.plays.videos, asks.depth, undated):
            kept = (chunk.video != NONE) & ((trial.protocol == "stream") | (chunk.as_of <= last_tick))
            as_of = np.nextafter(chunk.as_of[kept], np.inf) if inclusive else chunk.as_of[kept]
            yield Published(chunk.video[kept], as_of, chunk.neighbors[kept])

    audit = Audit(str(path), trial.learned, catalog)
    try:
        lists = serve(audit.passed(published(inclusive=False)), asks)
    except LookAheadError:
        # A worker's list also knows the events at its very `as_of`. Such lists serve only later cases.
        chunks = published(inclusive=True)
        try:
            lists = serve(chunks if trust else audit.passed(chunks), asks)
        except LookAheadError as error:
            raise LookAheadError(
                f"{error}. If the lists knew of it from elsewhere, pass --catalog or --trust-lists"
            ) from None
    if (lists == NONE).all():
        raise CowatchError(f"no list of {path} serves any case: check its publishers, video ids and as_of")
    return Answer(lists, "your lists" + (", not checked for look-ahead" if trust else ""))
