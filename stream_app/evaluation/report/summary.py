"""From each row's lists to the report."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stream_app.evaluation.metrics.breakdowns import divide
from stream_app.evaluation.metrics.measures import CaseGroup, Figure, Scorer
from stream_app.evaluation.protocols.plays import NONE, Codes
from stream_app.evaluation.protocols.split import GIVEN, Split
from stream_app.evaluation.report.schema import (
    LEADS,
    BacktestReport,
    Kind,
    Lead,
    ReportRow,
    Sample,
    Slice,
    Video,
    best_baseline,
)
from stream_app.events import CatalogRecord
from stream_app.settings import Settings

SAMPLES = 6


class Entry(NamedTuple):
    kind: Kind
    lists: Codes  # [cases, k]
    note: str


def summarise(
    scorer: Scorer,
    entries: Mapping[str, Entry],
    catalog: Sequence[CatalogRecord],
    settings: Settings,
    *,
    source: str,
    rejected: int,
) -> BacktestReport:
    split = scorer.split
    breakdowns: dict[str, list[Slice]] = {}
    slices, groups = [], [scorer.everyone]
    for breakdown, parts in divide(split, scorer.popular).items():
        for name, cases in parts:
            groups.append(CaseGroup(split, cases))
            slices.append(Slice(name, len(cases), groups[-1].viewers, {}))
            breakdowns.setdefault(breakdown, []).append(slices[-1])

    rows = {}
    for name, entry in entries.items():
        overall, *by_slice = scorer.figures(entry.lists, groups)
        rows[name] = ReportRow(entry.kind, entry.note, overall, {})
        for part, figures in zip(slices, by_slice, strict=True):
            part.rows[name] = figures
    _add_leads(scorer, entries, rows)

    return BacktestReport(
        source=source,
        protocol=split.protocol,
        k=next(iter(entries.values())).lists.shape[1],
        tick=settings.tick,
        max_gap=split.max_gap,
        events=len(split.plays),
        rejected=rejected,
        publishers=len(split.plays.videos.publishers),
        videos=len(split.plays.videos),
        cases=len(split),
        viewers=scorer.everyone.viewers,
        first_case=float(split.time.min()),
        last_case=float(split.time.max()),
        rows=rows,
        breakdowns=breakdowns,
        samples=_samples(split, entries, catalog, settings.seed),
    )


def _add_leads(scorer: Scorer, entries: Mapping[str, Entry], rows: Mapping[str, ReportRow]) -> None:
    bars = {
        measure: (best, scorer.by_case(entries[best].lists)[measure])
        for measure in LEADS
        if (best := best_baseline(rows, measure))
    }
    for name, entry in entries.items():
        values = scorer.by_case(entry.lists)
        for measure, (best, bar) in bars.items():
            if name != best:
                difference = scorer.everyone.mean(values[measure] - bar)
                relative = difference.value / float(bar.mean()) if bar.any() else None
                rows[name].leads[measure] = Lead(best, Figure.of(difference, -1.0), relative)


def _samples(
    split: Split, entries: Mapping[str, Entry], catalog: Sequence[CatalogRecord], seed: int
) -> list[Sample]:
    videos = split.plays.videos
    titles = {(record.publisher_id, record.video_id): record.title or None for record in catalog}

    def named(codes: Codes, targets: Sequence[int] = ()) -> list[Video]:
        keys = ((code, videos.keys[code]) for code in codes.tolist() if code != NONE)
        return [Video(key[1], titles.get(key), code in targets) for code, key in keys]

    samples = []
    for case in np.sort(np.random.default_rng(seed).permutation(len(split))[:SAMPLES]).tolist():
        targets = split.trail[split.at[case] : split.stop[case]]
        samples.append(
            Sample(
                publisher=videos.publishers[split.publisher[case]],
                time=float(split.time[case]),
                watched=named(split.history(case)[-GIVEN:]),
                targets=named(targets),
                lists={name: named(entry.lists[case], targets.tolist()) for name, entry in entries.items()},
            )
        )
    return samples
