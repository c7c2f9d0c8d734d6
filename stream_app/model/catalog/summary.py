"""How a catalogue file is read, for `cowatch inspect --catalog`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, ReadReport, printable
from stream_app.events.catalog.matching import Played, match_played
from stream_app.events.catalog.messages import to_fields
from stream_app.model.catalog.episodes import GUESS, Episode, episode_of
from stream_app.model.catalog.series_names import SeriesNames

_EXAMPLES = 3
_PRINTED_SERIES = 20
_KINDS = {bool: "true or false", int: "number", float: "number", str: "text", tuple: "list"}


class SeriesSummary(msgspec.Struct):
    publisher_id: str
    name: str
    videos: list[str]  # in order


class CatalogSummary(msgspec.Struct, kw_only=True):
    """What `--json` prints."""

    records: int
    publishers: int
    withheld: int
    with_window: int
    with_countries: int
    formats: list[str]
    columns: dict[str, tuple[str, ...]]
    attributes: dict[str, list[str]]  # the kinds of value that each has
    unused: list[str]
    rejected: dict[str, int]
    samples: dict[str, str]
    notes: list[str]
    series: list[SeriesSummary]  # those of two episodes or more, longest first
    examples: list[dict[str, Any]]
    # With a log:
    matched: int | None = None  # records of videos that were played
    played: int | None = None  # videos
    error: str | None = None  # why the catalogue cannot be used with it

    def lines(self) -> list[str]:
        """The same, for a terminal."""
        rows = [("Format", text) for text in self.formats]
        rows += [(name, "from " + ", ".join(found)) for name, found in self.columns.items()]
        rows += [("Attribute", f"{name}: {', '.join(kinds)}") for name, kinds in self.attributes.items()]
        rows += [("Not used", ", ".join(self.unused))] * bool(self.unused)
        rows += [("Records", f"{self.records:,}"), ("Publishers", f"{self.publishers:,}")]
        some = {
            "Withheld": self.withheld,
            "With a window": self.with_window,
            "With countries": self.with_countries,
        }
        rows += [(name, f"{count:,}") for name, count in some.items() if count]
        if self.matched is not None:
            rows.append(("In the log", f"{self.matched:,} records match, of {self.played:,} videos played"))
        rows.append(("Series", f"{len(self.series):,}"))
        for each in self.series[:_PRINTED_SERIES]:
            rows.append(
                ("", f"{each.name}: {len(each.videos):,} episodes, {each.videos[0]} to {each.videos[-1]}")
            )
        rows += [("", "and more, which --json lists")] * (len(self.series) > _PRINTED_SERIES)
        for reason, count in self.rejected.items():
            rows += [("Rejected", f"{count:,}: {reason}"), ("", f"  {self.samples[reason]}")]
        rows += [("Note", note) for note in self.notes]
        rows += [("Example", msgspec.json.encode(record).decode()) for record in self.examples]
        return [f"{name:<17}{printable(text)}" for name, text in rows]


def summarize_catalog(
    records: Sequence[CatalogRecord], report: ReadReport, played: Played | None = None
) -> CatalogSummary:
    """`played` is what a log names, if there is one."""
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        for name, value in record.attributes.items():
            kinds[name][_KINDS[type(value)]] += 1
    used = {*kinds, *(name for names in report.columns.values() for name in names)}
    used |= {name.partition(".")[0] for name in used}
    summary = CatalogSummary(
        records=len(records),
        publishers=len({record.publisher_id for record in records}),
        withheld=sum(record.is_withheld for record in records),
        with_window=sum((r.available_from, r.available_until) != (None, None) for r in records),
        with_countries=sum(bool(record.countries) for record in records),
        formats=report.formats,
        columns=report.columns,
        attributes={name: [kind for kind, _ in found.most_common()] for name, found in kinds.items()},
        unused=[
            name
            for name in report.unused
            if name not in used and name.partition(".")[0] not in report.columns
        ],
        rejected=dict(report.rejected),
        samples=report.samples,
        notes=report.notes,
        series=_series(records),
        examples=list(map(to_fields, records[:_EXAMPLES])),
    )
    if played is not None:
        try:
            records = match_played(records, played)
        except CowatchError as error:
            summary.error = str(error)
        summary.matched = sum((record.publisher_id, record.video_id) in played for record in records)
        summary.played = len(played)
    return summary


def _series(records: Sequence[CatalogRecord]) -> list[SeriesSummary]:
    episodes: dict[str, dict[int, Episode]] = defaultdict(dict)
    for place, record in enumerate(records):
        if (episode := episode_of(record)) and episode.number:
            episodes[record.publisher_id][place] = episode
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for publisher, own in episodes.items():
        names = SeriesNames()
        names.update(own)
        for place, _ in sorted(own.items(), key=lambda item: item[1].number):
            if name := names.name_of(place):
                found[publisher, name].append(records[place].video_id)
    series = [
        SeriesSummary(
            publisher, name.partition(" ")[2] or "(no name)" if name.startswith(GUESS) else name, videos
        )
        for (publisher, name), videos in found.items()
        if len(videos) > 1
    ]
    return sorted(series, key=lambda each: -len(each.videos))
