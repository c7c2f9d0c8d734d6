"""The rows that the engine must beat, each at its best."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np

from stream_app.evaluation.metrics.measures import Scorer
from stream_app.evaluation.models.counting import HALF_LIVES, Counting, Method
from stream_app.evaluation.models.published import serve
from stream_app.evaluation.models.textbook import Textbook
from stream_app.evaluation.protocols.plays import DAY, NONE, Codes, Rows
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.split import VideoRanges
from stream_app.evaluation.wording import duration_text
from stream_app.progress import progress_bar
from walker_ext.graph.baselines import fill_lists

TUNED_ALONE = 1000  # cases from which a publisher gets its own half-life; with fewer, the best is luck
TUNING_CASES = 2000  # at most, on which each option of a model that reads histories is tried


class ModelLists(NamedTuple):
    lists: Codes  # [cases, k]
    note: str


class HistoryModel(Protocol):
    """A baseline that is given each case's history."""

    name: str
    grid: Sequence[Any]  # the options to try, which print as a row's note

    def tuning_cases(self) -> Rows: ...

    def rank(self, options: Any, cases: Rows, exclusions: VideoRanges, k: int) -> Codes:
        """[cases, k]. `cases` ascend, and `exclusions` are those of the whole split."""


class Baselines:
    """Options are chosen in hindsight, by NDCG on the cases themselves: a favour that the engine lacks."""

    def __init__(self, scorer: Scorer, queries: Queries, tick: float) -> None:
        self._scorer, self._split, self._queries, self._tick = scorer, scorer.split, queries, tick
        self._counting = Counting(self._split, queries, tick)
        cases = np.bincount(self._split.publisher)[self._split.publisher]
        tuned_as = np.where(cases >= TUNED_ALONE, self._split.publisher, NONE)
        self._group = np.unique(tuned_as, return_inverse=True)[1]

    def popular(self) -> ModelLists:
        return ModelLists(self._counting.most_watched(np.inf), "most views so far")

    def trending(self) -> ModelLists:
        return self._tuned((life, self._counting.most_watched(life)) for life in HALF_LIVES)

    def linked(self, method: Method) -> ModelLists:
        return self._tuned(self._counting.linked(method))

    def unwatched_rules(self) -> ModelLists:
        queries = replace(self._queries, exclusions=self._split.histories)
        counting = Counting(self._split, queries, self._tick)
        lists, note = self._tuned(counting.linked("sequential-rules", published=False))
        return ModelLists(lists, f"sequential rules, less what was watched, {note}")

    def with_history(self, model: HistoryModel) -> ModelLists:
        """At its best options on a sample of the cases. Short lists are filled from trending.

        Where a target may be a video watched before, one option is to leave those out all the same.
        """
        split, k = self._split, self._queries.k
        choices = {"": split.exclusions}
        if not split.excludes_watched:
            choices[", less what was watched"] = split.histories
        pool = model.tuning_cases()
        sample = pool[:: -(-len(pool) // TUNING_CASES)]

        def score(tried: tuple[Any, str]) -> float:
            lists = np.full((len(split), k), NONE, np.int32)
            lists[sample] = model.rank(tried[0], sample, choices[tried[1]], k)
            return float(self._scorer.ndcg(lists).sum())

        tries = list(product(model.grid, choices))
        with progress_bar(f"tuning {model.name}", len(tries), "options") as bar:
            scores = []
            for tried in tries:
                scores.append(score(tried))
                bar.update()
        options, choice = tries[int(np.argmax(scores))]
        lists = model.rank(options, np.arange(len(split)), choices[choice], k)
        counting = Counting(split, replace(self._queries, exclusions=choices[choice]), self._tick)
        fill_lists(lists, self._tuned((life, counting.most_watched(life)) for life in HALF_LIVES).lists)
        return ModelLists(lists, f"{options}{choice}")

    def nightly(self) -> ModelLists:
        counting = Counting(self._split, self._queries, max(DAY, self._tick))
        lists, note = self._tuned(counting.linked("sequential-rules"))
        if (lists == NONE).all():
            return ModelLists(lists, "no lists: nothing was learned before the cases' last midnight, UTC")
        return ModelLists(lists, f"sequential rules as of midnight UTC, {note}")

    def textbook(self, tick: float | None, seed: int) -> ModelLists:
        """Too slow for a search of its own, it decays its graph at the best half-life of transitions."""
        recipe = Textbook(self._split.learned, self._split.max_gap)
        tick = tick or recipe.affordable_tick(self._tick)
        scores = {
            life: self._scorer.ndcg(lists).sum() for life, lists in self._counting.linked("transitions")
        }
        half_life = max(scores, key=scores.__getitem__)
        lists = serve(recipe.publish(tick, half_life, self._queries.depth, seed), self._queries)
        coarser = "coarser " if tick > self._tick else ""
        note = f"gensim at a {coarser}tick of {duration_text(tick)}, {_decay_text([half_life])}"
        return ModelLists(self._queries.combine(lists), note)

    def _tuned(self, tried: Iterable[tuple[float, Codes]]) -> ModelLists:
        best = np.full((len(self._split), self._queries.k), NONE, np.int32)
        scores = np.full(self._group.max() + 1, -1.0)
        chosen = np.zeros(len(scores))
        for half_life, lists in tried:
            score = np.bincount(self._group, self._scorer.ndcg(lists))
            better = score > scores
            scores[better], chosen[better] = score[better], half_life
            np.copyto(best, lists, where=better[self._group, None])
        return ModelLists(best, _decay_text(chosen.tolist()))


def _decay_text(half_lives: list[float]) -> str:
    if len(set(half_lives)) > 1:
        return "half-life tuned by publisher"
    return "no decay" if half_lives[0] == np.inf else f"half-life {duration_text(half_lives[0])}"
