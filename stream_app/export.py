"""Writes many lists to a file: every video's, or those of some viewers."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from stream_app.errors import CowatchError
from stream_app.events import Layout, TableChunk, read_table, to_ids
from stream_app.events.files.database import connect, exactly
from stream_app.events.report import ReadReport
from stream_app.events.schema import EVENT_FIELDS
from stream_app.events.values import is_blank
from stream_app.offline.files import replacing
from stream_app.progress import progress_bar
from stream_app.recommender import Recommender
from stream_app.rules import MergedRules, Rules

FORMATS = {".parquet": "parquet", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}

_BATCH = 1000  # lists that a process ranks at once
_FORMULA = r"^(\s*[=+\-@]|[\t\r\n])"  # how a cell begins that a spreadsheet would evaluate
_VIEWER = EVENT_FIELDS["viewer_id"].names
_VIEWERS = Layout(
    {
        "viewer_id": replace(_VIEWER, weaker=f"{_VIEWER.weaker} id"),
        **{name: EVENT_FIELDS[name].names for name in ("publisher_id", "country")},
    },
    required=("viewer_id",),
    order=("viewer_id",),
)


class Subject(NamedTuple):
    """Whose list it is: a video's or a viewer's."""

    publisher: str
    id: str
    country: str = ""


@dataclass(frozen=True)
class Export:
    model: Recommender
    for_viewers: bool
    k: int | None
    rules: Rules

    @property
    def id_column(self) -> str:
        return "viewer_id" if self.for_viewers else "video_id"

    def lines(self, subjects: Sequence[Subject]) -> bytes:
        """Their lists, as JSON Lines."""
        lists, by_country = [], {"": self.rules}
        for publisher, name, country in subjects:
            if country not in by_country:
                by_country[country] = msgspec.structs.replace(self.rules, country=country)
            if self.for_viewers:
                found = self.model.recommend((), self.k, publisher, viewer=name, rules=by_country[country])
            else:
                found = self.model.up_next(name, self.k, publisher, rules=self.rules)
            lists.append({"publisher_id": publisher, self.id_column: name, "neighbors": found})
        return msgspec.json.Encoder().encode_lines(lists)


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise CowatchError(f"{path.name} must end in .parquet, .jsonl or .csv, which says what to write")
    return FORMATS[path.suffix.lower()]


def read_viewers(
    path: str, publisher_named: Callable[[str], str], *, columns: str | None, delimiter: str | None
) -> list[Subject]:
    """Once each, in the file's order. `publisher_named` checks a row's publisher, or gives one for none."""
    viewers: dict[tuple[str, str], Subject] = {}
    report = ReadReport()
    for chunk in read_table(path, _VIEWERS, columns=columns, delimiter=delimiter, report=report, strict=True):
        cells = (_cells(chunk, name) for name in ("publisher_id", "viewer_id", "country"))
        for name, viewer, country in zip(*cells, strict=True):
            if viewer:
                publisher = publisher_named(name)
                viewers.setdefault((publisher, viewer), Subject(publisher, viewer, country))
    if not viewers:
        raise CowatchError(f"{path} names no viewer")
    report.warn()
    return list(viewers.values())


def _cells(chunk: TableChunk, name: str) -> list[str]:
    ids, faults = to_ids(chunk.get(name) or [""] * len(chunk))
    for row, fault in faults.items():
        raise CowatchError(f"{chunk.where(row)}: {name} {fault}")
    return ["" if is_blank(cell) else cell for cell in ids]


def write_lists(export: Export, subjects: Sequence[Subject], path: Path, processes: int) -> None:
    """The file is written whole or not at all."""
    form = format_of(path)
    batches = [subjects[start : start + _BATCH] for start in range(0, len(subjects), _BATCH)]
    with replacing(path) as draft:
        lines = draft if form == "jsonl" else draft.with_name(f"{draft.name}.jsonl")
        with lines.open("wb") as file, progress_bar("ranking", len(subjects), "lists") as bar:
            for batch, text in zip(batches, _ranked(export, batches, processes), strict=True):
                file.write(text)
                bar.update(len(batch))
        if form != "jsonl":
            fields = MergedRules.of([export.rules], export.model.scenarios).fields or ()
            _tabulate(lines, draft, form, export.id_column, fields, processes)


_inherited: list[Export] = []  # by a forked process, since a model cannot be pickled


def _inherited_lines(batch: Sequence[Subject]) -> bytes:
    return _inherited[0].lines(batch)


def _ranked(export: Export, batches: Sequence[Sequence[Subject]], processes: int) -> Iterable[bytes]:
    if processes == 1 or len(batches) < 2:
        return map(export.lines, batches)
    return _ranked_in_processes(export, batches, processes)


def _ranked_in_processes(export: Export, batches: Sequence[Sequence[Subject]], count: int) -> Iterator[bytes]:
    """They share the model's memory, and keep only a little ahead of the writer."""
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(count, context, _inherited.append, (export,)) as pool:
        waiting: deque[Future[bytes]] = deque()
        for batch in batches:
            waiting.append(pool.submit(_inherited_lines, batch))
            if len(waiting) > 2 * count:
                yield waiting.popleft().result()
        for future in waiting:
            yield future.result()


def _tabulate(lines: Path, out: Path, form: str, id_column: str, fields: Sequence[str], threads: int) -> None:
    """A row for each neighbour, with a column of text for each of its fields."""

    def text(expression: str) -> str:
        return rf"regexp_replace({expression}, '{_FORMULA}', '''\1')" if form == "csv" else expression

    columns = [
        f"{text('publisher_id')} AS publisher_id",
        f"{text('id')} AS {id_column}",
        "rank::INTEGER AS rank",
        f"{text('neighbor.video_id')} AS neighbor_id",
        "neighbor.score AS score",
        "neighbor.reason AS reason",
    ]
    for number, field in enumerate(fields):
        heading = field.replace('"', '""')
        columns.append(f'{text(f"neighbor.fields[$field{number}]")} AS "fields.{heading}"')
    neighbor = "STRUCT(video_id VARCHAR, score DOUBLE, reason VARCHAR, fields MAP(VARCHAR, VARCHAR))"
    query = f"""
        COPY (
            SELECT {", ".join(columns)} FROM (
                SELECT publisher_id, {id_column} AS id, unnest(neighbors) AS neighbor,
                    generate_subscripts(neighbors, 1) AS rank
                FROM read_ndjson($lines, columns = {{
                    publisher_id: 'VARCHAR', {id_column}: 'VARCHAR', neighbors: '{neighbor}[]'
                }}, hive_partitioning = false)
            )
        ) TO $out (FORMAT {form})
    """
    names = {f"field{number}": field for number, field in enumerate(fields)}
    with connect(f"write {out.name}", threads=threads, memory_mb=512 * threads) as database:
        database.execute(query, {"lines": exactly(lines), "out": str(out), **names})
