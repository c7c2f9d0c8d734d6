"""Lists made on request, for a history, a video or nobody."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from stream_app.errors import CowatchError
from stream_app.messages import Neighbor
from stream_app.model.ids import Slots, hash_facet, hash_id, hash_labels
from stream_app.model.ranking.ranker import workspace
from stream_app.model.state.memory import Memory
from stream_app.model.state.publishers import Publishers
from walker_ext.ranking.ranker import rank_request
from walker_ext.ranking.render import render_neighbors
from walker_ext.state.tables import PICK

MAX_K = 500
MAX_HISTORY = 20_000

_decode_neighbors = msgspec.json.Decoder(list[Neighbor]).decode


@dataclass(slots=True)
class Request:
    """What narrows any list."""

    k: int
    context: Mapping[str, str] | None = None
    tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.k, int | np.integer) or not 1 <= self.k <= MAX_K:
            raise CowatchError(f"k must be a whole number from 1 to {MAX_K}, not {self.k!r}")
        if self.context and not isinstance(self.context, Mapping):
            raise CowatchError('context must be a dict, such as {"country": "US"}')
        if isinstance(self.tags, str) or isinstance(self.exclude_tags, str):
            raise CowatchError("tags must be a list, not one text")


class Requests:
    """Callers hold the memory's lock, which also guards the one workspace."""

    def __init__(self, memory: Memory, publishers: Publishers) -> None:
        self._publishers = publishers
        self._tables = memory.tables
        self._workspace = workspace(memory)
        self._picks = np.empty(MAX_K, PICK)

    def answer(
        self,
        publisher: str,
        watched: Slots,
        request: Request,
        scoring: int,
        *,
        personal: bool,
        exclude_watched: bool,
    ) -> list[Neighbor]:
        """A `scoring` of -1 is the publisher's own."""
        context = request.context or {}
        country, device = str(context.get("country") or ""), str(context.get("device") or "")
        length = rank_request(
            self._tables,
            self._workspace,
            self._publishers.slots[publisher],
            watched,
            personal,
            exclude_watched,
            scoring,
            (hash_facet(country, 0), hash_facet(device, 1)),
            hash_id(country.casefold()),
            hash_labels(request.tags),
            hash_labels(request.exclude_tags),
            self._picks[: request.k],
        )
        return _decode_neighbors(render_neighbors(self._tables, self._picks, length))
