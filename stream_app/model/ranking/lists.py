"""What a tick gives: the lists that changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.messages import VideoList, join_keys
from stream_app.model.ids import Slots, hash_ids
from stream_app.model.state.memory import Array, Memory, slices
from stream_app.model.state.videos import Videos
from stream_app.model.threads import Threads
from walker_ext.ranking.render import render_lists, render_values
from walker_ext.state.tables import Kind

_RENDERED_AT_ONCE = 512  # lists: their videos' names stay in the cache between measuring and writing
_Text = TypeVar("_Text")
_decode_lines = msgspec.json.Decoder(VideoList).decode_lines


class Removal(NamedTuple):
    """A list whose video, or publisher, has lost its slot."""

    kind: Kind
    publisher: str
    video: str | None
    as_of: float


class Ranked(NamedTuple):
    sources: Slots  # videos, or for trending lists publishers
    picks: Array  # [sources, longest list] of tables.PICK
    lengths: NDArray[np.int32]  # 0 for a list that is withdrawn


class Renderer(NamedTuple):
    """What turns slots into messages."""

    memory: Memory
    threads: Threads
    videos: Videos
    publishers: Sequence[str]  # by slot
    version: str
    as_of: float


@dataclass(slots=True)
class Lists:
    """Lists of one kind, removals first. They name videos by slot, so use them before the engine changes."""

    kind: Kind
    ranked: Ranked
    removals: Sequence[Removal]
    renderer: Renderer

    def __len__(self) -> int:
        return len(self.removals) + len(self.ranked.sources)

    def messages(self) -> list[tuple[bytes, bytes | None]]:
        """Kafka keys and values. None is a tombstone."""
        values: list[bytes | None] = [None] * len(self.ranked.sources)
        parts = list(slices(len(values), _RENDERED_AT_ONCE))

        def render(chosen: slice, _: int) -> None:
            for part in parts[chosen]:
                values[part] = self._render(render_values, part)

        self.renderer.threads.share(len(parts), render, least=1)
        keys = join_keys(self._publishers(), self._videos())
        return list(zip(keys, [None] * len(self.removals) + values, strict=True))

    def jsonl(self) -> bytes:
        """A removal has no neighbours."""
        if not self.removals:
            return self._render(render_lists)
        removals = [
            VideoList(
                publisher_id=removal.publisher,
                video_id=removal.video,
                as_of=max(removal.as_of, self.renderer.as_of),
                version=self.renderer.version,
                neighbors=[],
            )
            for removal in self.removals
        ]
        return msgspec.json.Encoder().encode_lines(removals) + self._render(render_lists)

    def decode(self) -> list[VideoList]:
        return _decode_lines(self.jsonl())

    def keys(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64], NDArray[np.uint64]]:
        """Of videos' lists: `hash_ids` of publishers, videos and neighbours ([lists, longest]; 0 pads)."""
        (sources, picks, lengths), keys = self.ranked, self.renderer.memory.videos["id"]["key"]
        neighbors = np.zeros((len(self), picks.shape[1]), np.uint64)
        filled = np.arange(picks.shape[1]) < lengths[:, None]
        neighbors[len(self.removals) :][filled] = keys[picks["video"][filled]]
        removed = hash_ids([removal.video or "" for removal in self.removals])
        return hash_ids(self._publishers()), np.concatenate([removed, keys[sources]]), neighbors

    def _render(self, kernel: Callable[..., _Text], part: slice = slice(None)) -> _Text:
        renderer, (sources, picks, lengths) = self.renderer, self.ranked
        version = msgspec.json.encode(renderer.version)
        return kernel(
            renderer.memory.tables,
            self.kind,
            sources[part],
            picks[part],
            lengths[part],
            version,
            renderer.as_of,
        )

    def _publishers(self) -> list[str]:
        owners = self.ranked.sources
        if self.kind != Kind.TRENDING_LIST:
            owners = self.renderer.memory.videos["id"]["publisher"][owners]
        ranked = map(self.renderer.publishers.__getitem__, owners.tolist())
        return [*(removal.publisher for removal in self.removals), *ranked]

    def _videos(self) -> list[str | None]:
        sources = self.ranked.sources
        ranked = (
            [None] * len(sources) if self.kind == Kind.TRENDING_LIST else self.renderer.videos.names(sources)
        )
        return [*(removal.video for removal in self.removals), *ranked]


class Tick(NamedTuple):
    lists: Lists
    similar: Lists
    trending: Lists
    as_of: float | None  # in replay, the tick's end
