"""The user's own lists, from a file, as one more baseline."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from stream_app.errors import CowatchError
from stream_app.evaluation.models.audit import Audit
from stream_app.evaluation.models.baselines import ModelLists
from stream_app.evaluation.models.list_files import read_lists
from stream_app.evaluation.models.published import Published, serve
from stream_app.evaluation.protocols.plays import NONE
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.split import LookAheadError, Split
from stream_app.events import (
    CatalogRecord,
)


def serve_own(
    path: Path, split: Split, queries: Queries, tick: float, catalog: Sequence[CatalogRecord], *, trust: bool
) -> ModelLists:
    """Lists with no `as_of` are taken as made when the cases begin."""
    last_tick = (split.learned.time[-1] // tick + 1) * tick
    undated = np.nextafter(split.time[0], -np.inf) if split.protocol == "stream" else last_tick

    def published(*, inclusive: bool) -> Iterator[Published]:
        for chunk in read_lists(path, split.plays.videos, queries.depth, undated):
            kept = (chunk.video != NONE) & ((split.protocol == "stream") | (chunk.as_of <= last_tick))
            as_of = np.nextafter(chunk.as_of[kept], np.inf) if inclusive else chunk.as_of[kept]
            yield Published(chunk.video[kept], as_of, chunk.neighbors[kept])

    audit = Audit(str(path), split.learned, catalog)
    try:
        lists = serve(audit.passed(published(inclusive=False)), queries)
    except LookAheadError:
        # A worker's list also knows the events at its very `as_of`. Such lists serve only later cases.
        chunks = published(inclusive=True)
        try:
            lists = serve(chunks if trust else audit.passed(chunks), queries)
        except LookAheadError as error:
            raise LookAheadError(
                f"{error}. If the lists knew of it from elsewhere, pass --catalog or --trust-lists"
            ) from None
    if (lists == NONE).all():
        raise CowatchError(f"no list of {path} serves any case: check its publishers, video ids and as_of")
    return ModelLists(lists, "your lists" + (", not checked for look-ahead" if trust else ""))
