"""Vectors that were trained elsewhere, as a model that the usual reader and rules can serve."""

from collections.abc import Mapping, Sequence

import numpy as np

from stream_app.events import DEFAULT_PUBLISHER
from stream_app.model.state.memory import Array, Memory
from stream_app.model.state.videos import Videos
from stream_app.rules import Scenario
from stream_app.settings import Limits, ModelSettings, Settings
from walker_ext.state.tables import Scoring

_LANES = 16  # the kernels take vectors of a multiple of this


def settings_for(count: int, scenarios: Mapping[str, Scenario]) -> Settings:
    room = max(count + 1, 16)
    return Settings(
        model=ModelSettings(max_videos=room),
        limits=Limits(videos=room, viewers=1, publishers=1),
        scenarios=dict(scenarios),
    )


def padded_dimensions(vectors: Array) -> int:
    return vectors.shape[1] + -vectors.shape[1] % _LANES


def load_vectors(memory: Memory, videos: Videos, ids: Sequence[str], vectors: Array, counts: Array) -> None:
    """Into an empty model. `counts` stand in for views, so the most frequent are trending."""
    slots = videos.ensure(DEFAULT_PUBLISHER, ids)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    memory.arrays["inputs"][slots] = 0
    memory.arrays["inputs"][slots, : vectors.shape[1]] = vectors / np.where(lengths > 0, lengths, 1)
    memory.videos["tally"]["views"][slots] = counts[:, None]
    memory.publishers["tally"]["views"][0] = counts.sum()
    memory.publishers["scoring"][0] = Scoring.BY_COSINE
