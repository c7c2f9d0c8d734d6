"""What the graph and the vectors say about videos, in plain types. Callers hold the model's lock."""

from itertools import islice
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.model.graph import CHANNELS, LinkGraph
from stream_app.model.ids import Slots
from stream_app.model.ranking.verdicts import LeftOut, Verdict
from stream_app.model.state.memory import Memory
from stream_app.model.state.videos import Videos
from walker_ext.state.tables import VideoRow

if TYPE_CHECKING:
    from scipy.sparse import csr_array

HALF_LIFE_NAMES = ("15 minutes", "1 day", "1 year")
_FIRST_LEGS = 64  # the strongest links of a video, among which paths of two steps are looked for


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    """Why `neighbor` is in a list or is not, and the evidence for showing it after `video`.

    Counts are decayed, and keyed by half-life. A list that follows from no video has none.
    """

    video: str | None  # the list's video, or the latest of its history
    neighbor: str
    rank: int | None  # from 1, in the list that was asked for; None if it is not in it
    score: float | None
    reason: str | None
    left_out: LeftOut | None
    why: str
    boost: float  # what its score is multiplied by
    watched_next: dict[str, float] = {}  # the neighbour straight after the video
    watched_before: dict[str, float] = {}  # straight before it
    watched_later: dict[str, float] = {}  # 2 to 8 plays after it
    watched_earlier: dict[str, float] = {}
    # The videos that viewers played straight after the video, and straight before the neighbour.
    two_steps: dict[str, float] = {}  # each with the count of its weaker leg, strongest first
    embedding_score: float = 0.0  # input(video) . output(neighbour): above 0 if it follows more than is usual
    embedding_cosine: float = 0.0
    metadata_similarity: float = 0.0


class Links(msgspec.Struct, frozen=True):
    """Decayed counts of what was watched straight after a video, and straight before it. Strongest first."""

    outgoing: list[tuple[str, float]]
    incoming: list[tuple[str, float]]


class Evidence:
    def __init__(self, memory: Memory, videos: Videos, graph: LinkGraph) -> None:
        self._memory, self._videos, self._graph = memory, videos, graph

    def explain(self, source: Slots, target: Slots, verdict: Verdict) -> Explanation:
        """`source` holds one video or none, and `target` one."""
        listed = verdict.listed
        unlinked = Explanation(
            video=None,
            neighbor=self._videos.names(target)[0],
            rank=verdict.rank,
            score=listed.score if listed else None,
            reason=listed.reason if listed else None,
            left_out=verdict.left_out,
            why=verdict.why,
            boost=verdict.boost,
        )
        return self._with_evidence(unlinked, np.concatenate([source, target])) if len(source) else unlinked

    def _with_evidence(self, unlinked: Explanation, pair: Slots) -> Explanation:
        a, b = pair.tolist()
        _, targets, counts = self._graph.links(pair[:1])
        link = counts[targets == b].sum(axis=0).T.tolist()
        by_channel = {
            f"watched_{c}": dict(zip(HALF_LIFE_NAMES, v, strict=True))
            for c, v in zip(CHANNELS, link, strict=True)
        }
        inputs, outputs = self._memory.arrays["inputs"], self._memory.arrays["outputs"]
        return msgspec.structs.replace(
            unlinked,
            video=self._videos.names(pair)[0],
            **by_channel,
            two_steps=self._two_steps(pair),
            embedding_score=float(inputs[a] @ outputs[b]),
            embedding_cosine=float(
                inputs[a] @ inputs[b] / (np.linalg.norm(inputs[pair], axis=1).prod() or 1)
            ),
            metadata_similarity=self._memory.read_weights(a, VideoRow.ALIKE).get(b, 0.0),
        )

    def _two_steps(self, pair: Slots) -> dict[str, float]:
        vias, first_legs = self._strongest(pair[:1], "next")
        vias, first_legs = vias[:_FIRST_LEGS], first_legs[:_FIRST_LEGS]
        lengths, targets, counts = self._graph.links(vias)
        arrivals = counts[:, -1, CHANNELS.index("next")] * (targets == pair[1])
        second_legs = np.bincount(np.repeat(np.arange(len(vias)), lengths), arrivals, len(vias))
        weights = np.minimum(first_legs, second_legs) * ~np.isin(vias, pair)
        return dict(self._named(*_descending(vias, weights)))

    def links(self, video: Slots) -> Links:
        return Links(*(self._named(*self._strongest(video, channel)) for channel in ("next", "before")))

    def _strongest(self, video: Slots, channel: str) -> tuple[Slots, NDArray[np.floating]]:
        """The available videos that have a count in that channel, by the longest half-life."""
        _, targets, counts = self._graph.links(video)
        return _descending(
            targets, counts[:, -1, CHANNELS.index(channel)] * self._videos.are_available(targets)
        )

    def _named(self, videos: Slots, weights: NDArray[np.floating]) -> list[tuple[str, float]]:
        return list(zip(self._videos.names(videos), weights.tolist(), strict=True))

    def matrix(self, videos: Slots, half_life: str, channel: str) -> "csr_array":
        """`videos` are all those of one publisher."""
        from scipy.sparse import csr_array

        lengths, targets, counts = self._graph.links(videos)
        columns = np.zeros(videos.max(initial=0) + 1, np.int32)
        columns[videos] = np.arange(len(videos))
        weights = counts[:, HALF_LIFE_NAMES.index(half_life), CHANNELS.index(channel)]
        offsets = np.concatenate([[0], lengths.cumsum(dtype=np.int64)])
        matrix = csr_array((weights.copy(), columns[targets], offsets), shape=(len(videos), len(videos)))
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix

    def published(self, videos: Slots) -> dict[str, list[str]]:
        """The last list of each of those videos that has one."""
        joined, lengths = self._memory.read_rows(videos, VideoRow.SHOWN)
        neighbors = iter(self._videos.names(joined))
        sources = zip(self._videos.names(videos), lengths.tolist(), strict=True)
        return {video: list(islice(neighbors, length)) for video, length in sources if length}


def _descending(videos: Slots, weights: NDArray[np.floating]) -> tuple[Slots, NDArray[np.floating]]:
    """Without those that have no weight."""
    best = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return videos[best], weights[best]
