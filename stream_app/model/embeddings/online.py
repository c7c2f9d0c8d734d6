"""Walks from the touched videos, and what Word2Vec learns from them."""

import numpy as np

from stream_app.model.embeddings.trainers import (
    GensimTrainer,
    KernelTrainer,
    SkipGramWeights,
    Trainer,
    WalkBatch,
)
from stream_app.model.ids import Slots
from stream_app.model.state.memory import Memory, slices
from stream_app.model.threads import Threads
from stream_app.settings import EmbeddingSettings
from walker_ext.embeddings.nearest import plan_walks
from walker_ext.embeddings.walks import walk

_WALKS_AT_ONCE = 2**16


class Embeddings:
    def __init__(self, memory: Memory, settings: EmbeddingSettings, threads: Threads) -> None:
        self._memory = memory
        self._settings = settings
        trainer = GensimTrainer if settings.trainer == "gensim" else KernelTrainer
        self._trainer: Trainer = trainer(settings.window, threads)
        arrays = memory.arrays
        self._choices = arrays["walk_rows"], arrays["walk_choices"]
        self._weights = SkipGramWeights(arrays["inputs"], arrays["outputs"], arrays["rates"])
        self._table = arrays["heap"].reshape(-1).view(np.int32)

    def learn(self, videos: Slots, maintenance: float) -> tuple[Slots, Slots]:
        """Returns those whose vectors have moved enough to search again: exactly, and approximately."""
        settings = self._settings
        if settings.trainer == "none" or not len(videos):
            return videos[:0], videos[:0]
        most, searches = len(videos) * settings.walks, np.empty_like(videos)
        starts, seeds = np.empty(most, np.int32), np.empty(most, np.uint64)
        table_rows = np.empty((most, 2), np.int64)
        planned, exact, approximate = plan_walks(
            self._memory.tables, videos, settings.walks, maintenance, starts, seeds, table_rows, searches
        )
        for part in slices(planned, _WALKS_AT_ONCE):
            walks = np.empty((part.stop - part.start, settings.walk_length), np.int32)
            walk(*self._choices, starts[part], seeds[part], walks, settings.p, settings.q)
            self._trainer.train(self._weights, WalkBatch(walks, ~seeds[part], self._table, table_rows[part]))
        return searches[:exact], searches[len(searches) - approximate :]
