"""Ranks lists, and learns to from what viewers watch next."""

import numpy as np

from stream_app.model.ids import Slots
from stream_app.model.ranking.lists import Ranked
from stream_app.model.ranking.scenarios import PublishedScenarios
from stream_app.model.state.memory import Array, Memory, reserve, slices
from stream_app.model.threads import Threads
from walker_ext.ranking import ranker as ranking
from walker_ext.ranking import training
from walker_ext.ranking.rules import CompiledRules
from walker_ext.state.tables import PICK, Kind

_HISTORY_SHARE = 0.5  # of plays, at most, that the history ranker learns from
_LISTS_PER_HISTORY = 16  # of a tick's budget: a history costs several lists, and its ranker is in no hurry
_SLICE = 4096
_SHAPED_SLICE = 16  # lists under a scenario that are ranked under the lock at once


def workspace(memory: Memory) -> Array:
    """Scratch memory for one thread's calls of the ranking kernel."""
    return reserve(ranking.WORKSPACE_BYTES + 2 * len(memory.videos), np.uint8)


class Ranker:
    def __init__(self, memory: Memory, longest_list: int, threads: Threads, *, histories: bool) -> None:
        self._memory = memory
        self._width = longest_list
        self._threads = threads
        self._histories = histories
        self._workspaces = [workspace(memory) for _ in range(threads.count)]
        self._nothing = self._blank(np.empty(0, np.int32))

    def learn(self, budget: float) -> None:
        """From the queued plays, before the graph counts them. `budget` is in lists."""
        tables = self._memory.tables
        with self._memory.lock:
            sources = training.prepare_examples(tables, self._histories)
        history_share = min(_HISTORY_SHARE, budget / _LISTS_PER_HISTORY / tables.plays) * self._histories
        list_share, examples = min(1.0, budget / max(sources, 1)), np.empty(2 * tables.plays, np.int32)
        self._threads.share(
            training.choose_examples(tables, list_share, history_share, examples),
            lambda part, thread: training.learn(tables, self._workspaces[thread], examples[part]),
        )

    def rank(
        self, kind: Kind, sources: Slots, scenarios: PublishedScenarios, *, changed_only: bool = True
    ) -> Ranked:
        """Rank those lists, and note them as published."""
        if not len(sources):
            return self._nothing
        tables = self._memory.tables
        sources, shaped = scenarios.arrange(kind, sources)
        _, picks, lengths = ranked = self._blank(sources)

        def rank_part(part: slice, thread: int, rules: CompiledRules | None = None) -> None:
            ranking.rank_lists(
                tables, self._workspaces[thread], kind, sources[part], picks[part], lengths[part], rules
            )

        self._threads.share(shaped[0][1].start if shaped else len(sources), rank_part)
        for publisher, own in shaped:
            for start in range(own.start, own.stop, _SHAPED_SLICE):
                with self._memory.lock:  # the index of attributes serves one list at a time
                    part = slice(start, min(start + _SHAPED_SLICE, own.stop))
                    rank_part(part, 0, scenarios.compile(publisher))
        changed = np.empty(len(sources), np.uint8)
        for part in slices(len(sources), _SLICE):
            with self._memory.lock:
                ranking.keep_changed(tables, kind, sources[part], picks[part], lengths[part], changed[part])
        if not changed_only:
            return ranked
        (rows,) = changed.nonzero()
        return Ranked(sources.take(rows), picks.take(rows, 0), lengths.take(rows))

    def _blank(self, sources: Slots) -> Ranked:
        return Ranked(sources, np.empty((len(sources), self._width), PICK), np.empty(len(sources), np.int32))
