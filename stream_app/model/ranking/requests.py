"""A request for a list: for a history, a video or nobody."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from stream_app.errors import CowatchError
from stream_app.model.ids import Slots
from stream_app.rules import MAX_CANDIDATES, Rules
from walker_ext.state.tables import Scoring

ListKind = Literal["recommend", "up-next", "similar", "trending"]

DEFAULT_K = 20
MAX_K = 500  # but for a request with candidates
MAX_HISTORY = 20_000

_VIDEOS_NAMED = {"recommend": None, "up-next": 1, "similar": 1, "trending": 0}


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
        if self.kind not in _VIDEOS_NAMED:
            raise CowatchError(f"kind must be one of {', '.join(_VIDEOS_NAMED)}, not {self.kind!r}")
        if self.kind == "recommend" and len(self.videos) > MAX_HISTORY:
            raise CowatchError(f"a history may hold {MAX_HISTORY} videos at most, not {len(self.videos)}")
        if _VIDEOS_NAMED[self.kind] not in (None, len(self.videos)):
            raise CowatchError(
                f"the list {self.kind!r} takes {'one' if _VIDEOS_NAMED[self.kind] else 'no'} video"
            )
        most = MAX_K if self.rules.candidates is None else MAX_CANDIDATES
        if not isinstance(self.k, int | np.integer) or not 1 <= self.k <= most:
            raise CowatchError(f"k must be a whole number from 1 to {most}, not {self.k!r}")


class SlotRequest(NamedTuple):
    """A request with its ids looked up."""

    publisher: int
    named: Slots  # the request's videos; -1 for an unknown one
    viewer: int  # -1 for none, or an unknown one
    is_for_video: bool  # the list is that of the one named video
    exclude_watched: bool
    scoring: Scoring | None
    now: float
