"""From each row's lists to the report."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stream_app.evaluation.breakdowns import divide
from stream_app.evaluation.measures import Figure, Group, Judge
from stream_app.evaluation.plays import NONE, Codes
from stream_app.evaluation.report import LEADS, Kind, Lead, Report, Row, Sample, Slice, Video, best_baseline
from stream_app.evaluation.trial import GIVEN, Trial
from stream_app.events import CatalogRecord
from stream_app.settings import Settings

SAMPLES = 6


class Entry(NamedTuple):
    kind: Kind
    lists: Codes  # [cases, k]
    note: str


def summarise(
    judge: Judge,
    entries: Mapping[str, Entry],
    catalog: Sequence[CatalogRecord],
    settings: Settings,
    *,
    source: str,
    rejected: int,
) -> Report:
    trial = judge.trial
    breakdowns: dict[str, list[Slice]] = {}
    slices, groups = [], [judge.everyone]
    for breakdown, parts in divide(trial, judge.popular).items():
        for name, cases in parts:
            groups.append(Group(trial, cases))
            slices.append(Slice(name, len(cases), groups[-1].viewers, {}))
            breakdowns.setdefault(breakdown, []).append(slices[-1])

    rows = {}
    for name, entry in entries.items():
        overall, *by_slice = judge.figures(entry.lists, groups)
        rows[name] = Row(entry.kind, entry.note, overall, {})
        for part, figures in zip(slices, by_slice, strict=True):
            part.rows[name] = figures
    _add_leads(judge, entries, rows)

    return Report(
        source=source,
        protocol=trial.protocol,
        k=next(iter(entries.values())).lists.shape[1],
        tick=settings.tick,
        max_gap=trial.max_gap,
        events=len(trial.plays),
        rejected=rejected,
        publishers=len(trial.plays.videos.publishers),
        videos=len(trial.plays.videos),
        cases=len(trial),
        viewers=judge.everyone.viewers,
        first_case=float(trial.time.min()),
        last_case=float(trial.time.max()),
        rows=rows,
        breakdowns=breakdowns,
        samples=_samples(trial, entries, catalog, settings.seed),
    )


def _add_leads(judge: Judge, entries: Mapping[str, Entry], rows: Mapping[str, Row]) -> None:
    bars = {
        measure: (best, judge.by_case(entries[best].lists)[measure])
        for measure in LEADS
        if (best := best_baseline(rows, measure))
    }
    for name, entry in entries.items():
        values = judge.by_case(entry.lists)
        for measure, (best, bar) in bars.items():
            if name != best:
                difference = judge.everyone.mean(values[measure] - bar)
                relative = difference.value / float(bar.mean()) if bar.any() else None
                rows[name].leads[measure] = Lead(best, Figure.of(difference, -1.0), relative)


def _samples(
    trial: Trial, entries: Mapping[str, Entry], catalog: Sequence[CatalogRecord], seed: int
) -> list[Sample]:
    videos = trial.plays.videos
    titles = {(record.publisher_id, record.video_id): record.title or None for record in catalog}

    def named(codes: Codes, targets: Sequence[int] = ()) -> list[Video]:
        keys = ((code, videos.keys[code]) for code in codes.tolist() if code != NONE)
        return [Video(key[1], titles.get(key), code in targets) for code, key in keys]

    samples = []
    for case in np.sort(np.random.default_rng(seed).permutation(len(trial))[:SAMPLES]).tolist():
        targets = trial.trail[trial.at[case] : trial.stop[case]]
        samples.append(
            Sample(
                publisher=videos.publishers[trial.publisher[case]],
                time=float(trial.time[case]),
                watched=named(trial.history(case)[-GIVEN:]),
                targets=named(targets),
                lists={name: named(entry.lists[case], targets.tolist()) for name, entry in entries.items()},
            )
        )
    return samples
