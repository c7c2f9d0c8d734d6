"""Gets the lists of each row of a backtest."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

from msgspec.structs import replace

from stream_app.evaluation.metrics.measures import Scorer
from stream_app.evaluation.models.als import Als
from stream_app.evaluation.models.baselines import Baselines, ModelLists
from stream_app.evaluation.models.counting import Method
from stream_app.evaluation.models.engine import EngineRun
from stream_app.evaluation.models.parallel import run_jobs
from stream_app.evaluation.models.rows import HISTORY_BASELINES
from stream_app.evaluation.models.session_knn import SessionKnn
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.report.schema import Kind
from stream_app.evaluation.report.summary import Entry
from stream_app.evaluation.wording import duration_text
from stream_app.events import CatalogRecord, EventBatch
from stream_app.settings import Settings

Job = Callable[[], Entry]


@dataclass(frozen=True)
class Models:
    scorer: Scorer
    queries: Queries
    configs: Mapping[str, Settings]
    catalog: Sequence[CatalogRecord]
    batches: Callable[[], Iterable[EventBatch]]
    textbook_tick: float | None

    def run(self, rows: Sequence[str], processes: int) -> dict[str, Entry]:
        first = next(iter(self.configs.values()))
        jobs = self._engine_jobs(rows, first) | self._baseline_jobs(rows, first)
        return run_jobs(jobs, processes)

    def _engine_jobs(self, rows: Sequence[str], first: Settings) -> dict[str, Job]:
        jobs: dict[str, Job] = {}
        reads_history = not self.scorer.split.by_lists

        def add(name: str, kind: Kind, settings: Settings, note: str = "") -> None:
            catalog = () if name == "no-catalog" else self.catalog
            run = EngineRun(name, settings, catalog, self.scorer.split, self.batches)
            jobs[name] = partial(self._engine, run, kind, note, reads_history or name == "history")

        if "cowatch" in rows:
            for name, settings in self.configs.items():
                add(name, "engine", settings)
        if "history" in rows:
            add("history", "engine", first)
        if "cowatch" in rows and self.catalog:
            add("no-catalog", "ablation", first, "without the catalogue")
        for name, (settings, note) in _ablations(first).items():
            if name in rows:
                add(name, "ablation", settings, note)
        return jobs

    def _engine(self, run: EngineRun, kind: Kind, note: str, reads_history: bool) -> Entry:
        k, settings = self.queries.k, run.settings
        if reads_history:
            return Entry(kind, run.recommended(k), note or "recommend(), from the viewer's history", True)
        published = f"published lists, tick of {duration_text(settings.tick)}"
        if settings.model.list_size < k:
            run = dataclasses.replace(
                run, settings=replace(settings, model=replace(settings.model, list_size=k))
            )
            published += f", list_size raised to {k}"
        return Entry(kind, run.published(self.queries), note or published, False)

    def _baseline_jobs(self, rows: Sequence[str], first: Settings) -> dict[str, Job]:
        split, baselines = self.scorer.split, Baselines(self.scorer, self.queries, first.tick)
        makers: dict[str, Callable[[], ModelLists]] = {
            "popular": baselines.popular,
            "trending": baselines.trending,
            **{method: partial(baselines.linked, method) for method in get_args(Method)},
            "nightly": baselines.nightly,
            "textbook": partial(baselines.textbook, self.textbook_tick, first.seed),
            "unwatched-rules": baselines.unwatched_rules,
            "v-sknn": lambda: baselines.with_history(SessionKnn(split, first.tick)),
            "als": lambda: baselines.with_history(Als(split, first.tick, first.seed)),
        }

        def entry(name: str) -> Entry:
            return Entry("baseline", *makers[name](), name in HISTORY_BASELINES or split.excludes_watched)

        return {name: partial(entry, name) for name in makers if name in rows}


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
