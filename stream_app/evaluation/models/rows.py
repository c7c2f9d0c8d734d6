"""The rows of a backtest: their names, and how each gets its lists."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

from msgspec.structs import replace

from stream_app.errors import CowatchError
from stream_app.evaluation.metrics.measures import Scorer
from stream_app.evaluation.models.baselines import Baselines, ModelLists
from stream_app.evaluation.models.counting import Method
from stream_app.evaluation.models.engine import EngineRun
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.split import Protocol
from stream_app.evaluation.report.summary import Entry
from stream_app.evaluation.wording import duration_text
from stream_app.events import CatalogRecord, EventBatch
from stream_app.optional import NO_GENSIM, has_gensim, require_gensim
from stream_app.settings import Settings

log = logging.getLogger(__name__)

ABLATIONS = ("embeddings-only", "no-embeddings")
COUNTING = ("popular", "trending", *get_args(Method), "nightly")
ROWS = ("cowatch", "history", *ABLATIONS, *COUNTING, "textbook")
GROUPS = {"all": ROWS, "ablations": ABLATIONS, "counting": COUNTING, "baselines": (*COUNTING, "textbook")}
# Where the model stands still nothing is refreshed; and two protocols give every engine row the history.
_NO_MEANING = {
    "stream": (),
    "time-split": ("nightly",),
    "test-file": ("nightly", "history"),
    "held-out": ("nightly", "history"),
}


def choose_rows(names: Iterable[str] | None, protocol: Protocol) -> list[str]:
    """By default all but `history`, which makes a request for each case. Text has commas between names."""
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",")]
    names = None if names is None else list(names)
    by_name = "textbook" in (names or ())
    names = [row for row in ROWS if row != "history"] if names is None else names
    for name in names:
        if name not in ROWS and name not in GROUPS:
            raise CowatchError(f"no row is named {name!r}: choose from {', '.join([*ROWS, *GROUPS])}")
    wanted = {row for name in names for row in GROUPS.get(name, (name,))} - set(_NO_MEANING[protocol])
    if "textbook" in wanted and not has_gensim():
        if by_name:
            require_gensim("the row textbook")
        log.warning("the row textbook is left out: it %s", NO_GENSIM)
        wanted.remove("textbook")
    if not wanted:
        raise CowatchError(f"--rows names no row that the protocol {protocol} has")
    return [row for row in ROWS if row in wanted]


@dataclass(frozen=True)
class Models:
    scorer: Scorer
    queries: Queries
    configs: Mapping[str, Settings]
    catalog: Sequence[CatalogRecord]
    batches: Callable[[], Iterable[EventBatch]]
    textbook_tick: float | None

    def run(self, rows: Sequence[str]) -> Iterator[tuple[str, Entry]]:
        first = next(iter(self.configs.values()))
        if "cowatch" in rows:
            for name, settings in self.configs.items():
                yield name, Entry("engine", *self._engine(name, settings, self.catalog))
        if "history" in rows:
            lists = self._run("history", first, self.catalog).recommended(self.queries.k)
            yield "history", Entry("engine", lists, "recommend(), from the viewer's history")
        if "cowatch" in rows and self.catalog:
            lists = self._engine("no-catalog", first, ()).lists
            yield "no-catalog", Entry("ablation", lists, "without the catalogue")

        for name, (settings, note) in _ablations(first).items():
            if name in rows:
                yield name, Entry("ablation", self._engine(name, settings, self.catalog).lists, note)

        baselines = Baselines(self.scorer, self.queries, first.tick)
        makers: dict[str, Callable[[], ModelLists]] = {
            "popular": baselines.popular,
            "trending": baselines.trending,
            **{method: partial(baselines.linked, method) for method in get_args(Method)},
            "nightly": baselines.nightly,
            "textbook": partial(baselines.textbook, self.textbook_tick, first.seed),
        }
        for name, make in makers.items():
            if name in rows:
                yield name, Entry("baseline", *make())

    def _engine(self, name: str, settings: Settings, catalog: Sequence[CatalogRecord]) -> ModelLists:
        k = self.queries.k
        if not self.scorer.split.by_lists:
            return ModelLists(
                self._run(name, settings, catalog).recommended(k), "recommend(), from the history"
            )
        note = f"published lists, tick of {duration_text(settings.tick)}"
        if settings.model.list_size < k:
            settings = replace(settings, model=replace(settings.model, list_size=k))
            note += f", list_size raised to {k}"
        return ModelLists(self._run(name, settings, catalog).published(self.queries), note)

    def _run(self, name: str, settings: Settings, catalog: Sequence[CatalogRecord]) -> EngineRun:
        return EngineRun(name, settings, catalog, self.scorer.split, self.batches)


def _ablations(settings: Settings) -> dict[str, tuple[Settings, str]]:
    def scored_by(scoring: str, trainer: str) -> Settings:
        return replace(
            settings,
            model=replace(settings.model, scoring=scoring),
            embeddings=replace(settings.embeddings, trainer=trainer),
            publishers={name: keys | {"scoring": scoring} for name, keys in settings.publishers.items()},
        )

    trainer = "kernel" if settings.embeddings.trainer == "none" else settings.embeddings.trainer
    return {
        "embeddings-only": (scored_by("embeddings", trainer), "our embeddings, without the ranker"),
        "no-embeddings": (scored_by("ranker", "none"), "the ranker, without embeddings"),
    }
