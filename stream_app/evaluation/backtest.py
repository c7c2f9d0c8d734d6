"""Scores the production engine and its baselines on a log."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from stream_app.errors import CowatchError
from stream_app.evaluation.metrics.measures import Scorer
from stream_app.evaluation.models.own_lists import serve_own
from stream_app.evaluation.models.rows import ROWS, choose_rows
from stream_app.evaluation.models.runner import Models
from stream_app.evaluation.protocols.plays import Plays
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.split import Protocol
from stream_app.evaluation.protocols.splitting import choose_protocol, require_enough, split_log
from stream_app.evaluation.report.schema import BacktestReport
from stream_app.evaluation.report.summary import Entry, summarise
from stream_app.events import CatalogRecord, EventLog, catalog_of, match_catalog, read_events
from stream_app.settings import MAX_LIST_SIZE, Settings


def backtest(
    events: Any,
    settings: Settings | Mapping[str, Settings] | None = None,
    *,
    protocol: Protocol | None = None,
    split: float | str | date | None = None,
    test: Any = None,
    k: int | None = None,
    max_gap: float | None = None,
    rows: Iterable[str] | None = None,
    lists: str | Path | Iterable[str | Path] = (),
    trust_lists: bool = False,
    catalog: Any = (),
    textbook_tick: float | None = None,
    title: str = "",
    jobs: int = 1,
) -> BacktestReport:
    """`events` and `test` are each a file, a data frame or an open `EventLog`.

    `catalog` is a file, a data frame or a list of records.

    Several named `settings` get a row each; the first also sets how events are read, the baselines' tick
    and the ablations. The other arguments are the options of `cowatch backtest`. With `jobs` above 1
    the process forks, so leave it at 1 in a program that has other threads.
    """
    configs = _name_configs(settings)
    first = next(iter(configs.values()))
    protocol = choose_protocol(protocol, test is not None, split is not None)
    chosen = choose_rows(rows, protocol)
    lists = [lists] if isinstance(lists, str | Path) else list(lists)
    k = (20 if protocol == "test-file" else 10) if k is None else k
    if not isinstance(k, int | np.integer) or not 1 <= k <= MAX_LIST_SIZE:
        raise CowatchError(f"k is {k}, and must be from 1 to {MAX_LIST_SIZE}")
    if not isinstance(jobs, int) or jobs < 1:
        raise CowatchError(f"jobs is {jobs!r}, and must be a whole number from 1")
    for option, seconds in (("--max-gap", max_gap), ("--textbook-tick", textbook_tick)):
        if seconds is not None and not 0 < seconds < np.inf:
            raise CowatchError(f"{option} is {seconds:g}, and must be a number of seconds above 0")
    if lists and protocol in ("held-out", "leave-one-out"):
        raise CowatchError(f"--lists cannot be scored in {protocol}: they may have learned from its cases")
    catalog = catalog_of(catalog)
    split_at = split.isoformat() if isinstance(split, date) else split

    with ExitStack() as stack:
        logs = [
            log if isinstance(log, EventLog) else stack.enter_context(read_events(log, first.events))
            for log in ((events,) if test is None else (events, test))
        ]
        catalog = match_catalog(catalog, logs[0])
        listed = ((record.publisher_id, record.video_id) for record in catalog)
        plays = Plays.read(*(log.batches() for log in logs), listed=listed)
        catalog = _as_when_played(catalog, plays)
        max_gap = first.model.max_gap if max_gap is None else max_gap
        cases = split_log(plays, protocol, split_at, logs[0].play_count, max_gap, first.seed)
        require_enough(cases, first.tick)

        scorer, queries = Scorer(cases), Queries.of(cases, k)
        # The user's lists go first, so that a fault in them shows before the long work.
        own = {}
        for path in lists:
            served = serve_own(Path(path), cases, queries, first.tick, catalog, trust=trust_lists)
            own[f"lists: {path}"] = Entry("baseline", *served, reads_history=False)
        models = Models(scorer, queries, configs, catalog, logs[0].batches, textbook_tick)
        entries = models.run(chosen, jobs) | own
        return summarise(
            scorer,
            entries,
            catalog,
            configs,
            source=title or (str(events) if isinstance(events, str | Path) else "events"),
            rejected=sum(sum(log.rejected.values()) for log in logs),
        )


def _name_configs(settings: Settings | Mapping[str, Settings] | None) -> dict[str, Settings]:
    configs = dict(settings) if isinstance(settings, Mapping) else {"cowatch": settings or Settings()}
    if not configs or not all(isinstance(one, Settings) for one in configs.values()):
        raise CowatchError("settings must be a Settings, such as Settings(tick=60), or a dict of named ones")
    if taken := sorted(configs.keys() & {*ROWS, "no-catalog"} - {"cowatch"}):
        raise CowatchError(f"settings cannot be named {taken[0]!r}, as another row is")
    return configs


def _as_when_played(catalog: Sequence[CatalogRecord], plays: Plays) -> list[CatalogRecord]:
    """Lift the rules that would bar only the engine from videos which the log shows being watched.

    A takedown has no date, so it may be later than the log; and a case has no country.
    """
    played = {plays.videos.keys[code] for code in np.unique(plays.video).tolist()}
    return [
        replace(record, available=None, unsafe=None, countries=(), unreadable=())
        if (record.publisher_id, record.video_id) in played
        else record
        for record in catalog
    ]
