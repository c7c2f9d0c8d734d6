"""From each row's lists to the report."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_app.evaluation.metrics.breakdowns import divide
from stream_app.evaluation.metrics.measures import CaseGroup, Figure, Scorer
from stream_app.evaluation.protocols.plays import NONE, Codes, Floats
from stream_app.evaluation.protocols.split import GIVEN, Split
from stream_app.evaluation.report.schema import (
    LEADS,
    BacktestReport,
    Kind,
    Lead,
    ReportRow,
    Sample,
    SettingsComparison,
    Slice,
    Video,
    rivals,
)
from stream_app.events import CatalogRecord
from stream_app.settings import Settings

SAMPLES = 6
# These do not set one row apart from another. They hold addresses and secrets, and a report gets forwarded.
DEPLOYMENT_SETTINGS = (
    *("broker", "state", "name", "http"),
    *("events", "kafka", "topics", "worker", "snapshots", "serving", "experiment"),
)

Values = Mapping[str, Floats]  # by measure, one for each case


class Entry(NamedTuple):
    kind: Kind
    lists: Codes  # [cases, k]
    note: str
    reads_history: bool


def summarise(
    scorer: Scorer,
    entries: Mapping[str, Entry],
    catalog: Sequence[CatalogRecord],
    configs: Mapping[str, Settings],
    *,
    source: str,
    rejected: int,
) -> BacktestReport:
    split, settings = scorer.split, next(iter(configs.values()))
    breakdowns: dict[str, list[Slice]] = {}
    slices, groups = [], [scorer.everyone]
    for breakdown, parts in divide(split, scorer.popular).items():
        for name, cases in parts:
            groups.append(CaseGroup(split, cases))
            slices.append(Slice(name, len(cases), groups[-1].viewers, {}, {}))
            breakdowns.setdefault(breakdown, []).append(slices[-1])

    rows, values = {}, {}
    for name, entry in entries.items():
        by_case = scorer.by_case(entry.lists)
        values[name] = {measure: by_case[measure] for measure in LEADS}
        overall, *by_slice = scorer.figures(entry.lists, groups)
        rows[name] = ReportRow(entry.kind, entry.note, overall, {}, entry.reads_history)
        for part, figures in zip(slices, by_slice, strict=True):
            part.rows[name] = figures
    _add_leads(values, rows, slices, groups)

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
        comparisons=_compare_settings(values, configs, scorer.everyone),
        samples=_samples(split, entries, catalog, settings.seed),
    )


def _add_leads(
    values: Mapping[str, Values],
    rows: Mapping[str, ReportRow],
    slices: Sequence[Slice],
    groups: Sequence[CaseGroup],
) -> None:
    """`groups` are all the cases, and then those of each slice."""

    def leads(name: str, figures: Mapping[str, Mapping[str, Figure]], group: CaseGroup) -> dict[str, Lead]:
        found = {}
        for measure in LEADS:
            best = max(rivals(rows, name), key=lambda row: figures[row][measure].value or 0, default=name)
            if best != name:
                found[measure] = _lead(values, name, best, measure, group)
        return found

    overall = {name: row.measures for name, row in rows.items()}
    for name, row in rows.items():
        row.leads.update(leads(name, overall, groups[0]))
        if row.kind == "engine":
            for part, group in zip(slices, groups[1:], strict=True):
                part.leads[name] = leads(name, part.rows, group)


def _lead(values: Mapping[str, Values], name: str, over: str, measure: str, group: CaseGroup) -> Lead:
    theirs = values[over][measure]
    difference, level = group.mean(values[name][measure] - theirs), float(theirs[group.cases].mean())
    return Lead(over, Figure.of(difference, -1.0), difference.value / level if level else None)


def _compare_settings(
    values: Mapping[str, Values], configs: Mapping[str, Settings], everyone: CaseGroup
) -> list[SettingsComparison]:
    """Each with each that was given before it."""
    keys = {name: dict(_flatten(one)) for name, one in configs.items() if name in values}
    comparisons = []
    for over, name in combinations(keys, 2):
        pairs = {key: (keys[name].get(key), keys[over].get(key)) for key in keys[over] | keys[name]}
        leads = {measure: _lead(values, name, over, measure, everyone) for measure in LEADS}
        differences = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
        comparisons.append(SettingsComparison(name, over, leads, differences))
    return comparisons


def _flatten(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """The model's settings by their dotted keys, with any secret masked."""
    if not isinstance(value, msgspec.Struct | dict):
        yield key, value
        return
    for name, inner in value.items() if isinstance(value, dict) else value.__rich_repr__():
        if key or name not in DEPLOYMENT_SETTINGS:
            yield from _flatten(inner, f"{key}.{name}" if key else name)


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
