"""The plays that wait between following an event and counting it."""

from stream_app.model.graph import LinkGraph
from stream_app.model.ranking.ranker import Ranker
from stream_app.model.state.memory import Memory


class PlayQueue:
    """Queued plays name videos by slot, so the queue must be flushed before a slot is freed."""

    def __init__(self, memory: Memory, ranker: Ranker, graph: LinkGraph, training_budget: float) -> None:
        self._memory, self._ranker, self._graph = memory, ranker, graph
        self.training_budget = training_budget  # for each flush, in lists

    def flush(self) -> None:
        """Count the plays. The rankers first try to predict them, as they cannot afterwards."""
        if self._memory.tables.plays:
            self._ranker.learn(self.training_budget)
            self._graph.count()
            self._memory.pack_if_sparse()
