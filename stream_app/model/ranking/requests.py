"""Lists made on request, for a history, a video or nobody."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from stream_app.errors import CowatchError
from stream_app.messages import Neighbor
from stream_app.model.ids import Slots
from stream_app.model.ranking.ranker import workspace
from stream_app.model.rules import Rules
from stream_app.model.state.memory import Memory
from walker_ext.ranking.ranker import continuations, rank_request
from walker_ext.ranking.render import render_neighbors
from walker_ext.state.tables import PICK, Scoring

ListKind = Literal["recommend", "up-next", "similar", "trending"]

MAX_K = 500
MAX_HISTORY = 20_000

_decode_neighbors = msgspec.json.Decoder(list[Neighbor]).decode


@dataclass(frozen=True, slots=True)
class ListRequest:
    """Which list is wanted. `videos` is the history, oldest first, or else the one video or none."""

    kind: ListKind
    publisher: str
    videos: Sequence[str]
    k: int
    rules: Rules
    viewer: str | None = None
    exclude_watched: bool = True
    scoring: Scoring | None = None  # by default the publisher's own
    now: float = 0.0  # videos that expire by then are left out, though no tick has shut them yet

    def __post_init__(self) -> None:
        if not isinstance(self.k, int | np.integer) or not 1 <= self.k <= MAX_K:
            raise CowatchError(f"k must be a whole number from 1 to {MAX_K}, not {self.k!r}")


class SlotRequest(NamedTuple):
    """A request with its ids looked up."""

    publisher: int
    named: Slots  # the request's videos; -1 for an unknown one
    viewer: int  # -1 for none, or an unknown one
    is_for_video: bool  # the list is that of the one named video
    exclude_watched: bool
    scoring: Scoring | None
    now: float


class RequestRanker:
    """Callers hold the memory's lock, which also guards the one workspace."""

    def __init__(self, memory: Memory) -> None:
        self._tables = memory.tables
        self._workspace = workspace(memory)
        self._picks = np.empty(MAX_K, PICK)

    def rank(self, request: SlotRequest, rules: Rules, k: int) -> list[Neighbor]:
        length = rank_request(self._tables, self._workspace, request, rules.compile(), self._picks[:k])
        return _decode_neighbors(render_neighbors(self._tables, self._picks, length))

    def continuations(self, request: SlotRequest) -> list[tuple[int, bool]]:
        return continuations(self._tables, self._workspace, request)
