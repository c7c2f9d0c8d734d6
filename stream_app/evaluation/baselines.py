"""The rows that the engine must beat, each at its best."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stream_app.evaluation.asks import Asks
from stream_app.evaluation.counting import HALF_LIVES, Counting, Method
from stream_app.evaluation.measures import Judge
from stream_app.evaluation.plays import DAY, NONE, Codes
from stream_app.evaluation.served import serve
from stream_app.evaluation.textbook import Textbook
from stream_app.evaluation.wording import duration_text

TUNED_ALONE = 1000  # cases from which a publisher gets its own half-life; with fewer, the best is luck


class Answer(NamedTuple):
    lists: Codes  # [cases, k]
    note: str


class Baselines:
    """Half-lives are chosen in hindsight, by NDCG on the cases themselves: a favour that the engine lacks."""

    def __init__(self, judge: Judge, asks: Asks, tick: float) -> None:
        self._judge, self._trial, self._asks, self._tick = judge, judge.trial, asks, tick
        self._counting = Counting(self._trial, asks, tick)
        cases = np.bincount(self._trial.publisher)[self._trial.publisher]
        tuned_as = np.where(cases >= TUNED_ALONE, self._trial.publisher, NONE)
        self._group = np.unique(tuned_as, return_inverse=True)[1]

    def popular(self) -> Answer:
        return Answer(self._counting.most_watched(np.inf), "most views so far")

    def trending(self) -> Answer:
        return self._tuned((life, self._counting.most_watched(life)) for life in HALF_LIVES)

    def linked(self, method: Method) -> Answer:
        return self._tuned(self._counting.linked(method))

    def nightly(self) -> Answer:
        counting = Counting(self._trial, self._asks, max(DAY, self._tick))
        lists, note = self._tuned(counting.linked("sequential-rules"))
        if (lists == NONE).all():
            return Answer(lists, "no lists: nothing was learned before the cases' last midnight, UTC")
        return Answer(lists, f"sequential rules as of midnight UTC, {note}")

    def textbook(self, tick: float | None, seed: int) -> Answer:
        """Too slow for a search of its own, it decays its graph at the best half-life of transitions."""
        recipe = Textbook(self._trial.learned, self._trial.max_gap)
        tick = tick or recipe.affordable_tick(self._tick)
        scores = {life: self._judge.ndcg(lists).sum() for life, lists in self._counting.linked("transitions")}
        half_life = max(scores, key=scores.__getitem__)
        lists = serve(recipe.publish(tick, half_life, self._asks.depth, seed), self._asks)
        coarser = "coarser " if tick > self._tick else ""
        note = f"gensim at a {coarser}tick of {duration_text(tick)}, {_decay_text([half_life])}"
        return Answer(self._asks.combine(lists), note)

    def _tuned(self, tried: Iterable[tuple[float, Codes]]) -> Answer:
        best = np.full((len(self._trial), self._asks.k), NONE, np.int32)
        scores = np.full(self._group.max() + 1, -1.0)
        chosen = np.zeros(len(scores))
        for half_life, lists in tried:
            score = np.bincount(self._group, self._judge.ndcg(lists))
            better = score > scores
            scores[better], chosen[better] = score[better], half_life
            np.copyto(best, lists, where=better[self._group, None])
        return Answer(best, _decay_text(chosen.tolist()))


def _decay_text(half_lives: list[float]) -> str:
    if len(set(half_lives)) > 1:
        return "half-life tuned by publisher"
    return "no decay" if half_lives[0] == np.inf else f"half-life {duration_text(half_lives[0])}"
