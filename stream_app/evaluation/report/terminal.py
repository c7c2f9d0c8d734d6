"""A report as tables in a terminal."""

import sys
from collections.abc import Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from stream_app.evaluation.metrics.breakdowns import TITLES
from stream_app.evaluation.metrics.measures import MEASURES, Figure
from stream_app.evaluation.report.schema import LEADS, BacktestReport, Lead, Slice
from stream_app.evaluation.report.verdicts import verdicts
from stream_app.events.report import printable

MAX_SLICES = 10  # of a breakdown; the page and the JSON have them all
FULL_WIDTH = 145  # columns that all measures take with their intervals


def print_report(report: BacktestReport) -> None:
    console = Console(width=None if sys.stdout.isatty() else 1000, highlight=False)
    for part in _parts(report, wide=console.width >= FULL_WIDTH):
        console.print(part)


def _parts(report: BacktestReport, *, wide: bool) -> Iterator[RenderableType]:
    yield _text(f"{report.source}: {report.events:,} events, {report.videos:,} videos", "bold")
    yield _text(f"Cases: {report.setting()}")
    yield Text(f"Top {report.k}, with 95% intervals over {report.viewers:,} viewers.\n")
    names = list(MEASURES)
    for measures in [names] if wide else [names[:3], names[3:5], names[5:]]:
        table = _table("", *(MEASURES[name] for name in measures))
        for name, row in report.rows.items():
            cells = (_cell(row.measures[measure], measure) for measure in measures)
            table.add_row(_text(report.label(name)), *cells, style="bold" if row.kind == "engine" else None)
        yield from (table, "")

    notes = Table.grid(padding=(0, 2))
    for name, row in report.rows.items():
        notes.add_row(_text(report.label(name)), _text(row.note), style="dim")
    yield from (notes, "")
    for name, slices in report.slices().items():
        yield from (_breakdown(report, TITLES[name], slices[:MAX_SLICES]), "")
    yield from map(_text, verdicts(report))


def _breakdown(report: BacktestReport, title: str, slices: list[Slice]) -> Table:
    """Hit rate and MRR of the rows that are compared, and the leads over each slice's best baseline."""
    shown = report.compared()
    leading = [name for name in shown if slices[0].leads.get(name)][:1]  # the page has room for all
    lead_headings = (f"lead of {report.label(name)}" for name in leading)
    table = _table(f"{title}: hit rate / MRR", "cases", *map(report.label, shown), *lead_headings)
    for part in slices:
        cells = (" / ".join(f"{part.rows[name][key].value:.4f}" for key in LEADS) for name in shown)
        leads = (" / ".join(map(_lead_cell, part.leads[name].values())) for name in leading)
        table.add_row(_text(part.name), f"{part.cases:,}", *cells, *leads)
    return table


def _table(corner: str, *headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column(corner, overflow="fold")
    for heading in headings:
        table.add_column(_text(heading), justify="right", overflow="fold")
    return table


def _cell(figure: Figure, measure: str) -> str:
    if figure.value is None:
        return "none"
    places = 4 if measure in LEADS else 2 if measure == "novelty" else 3
    margin = "" if figure.margin is None else f" ±{figure.margin:.{min(places, 3)}f}"
    return f"{figure.value:.{places}f}{margin}"


def _lead_cell(lead: Lead) -> str:
    margin = lead.difference.margin
    return f"{lead.difference.value:+.3f}" + ("" if margin is None else f" ±{margin:.3f}")


def _text(text: str, style: str = "") -> Text:
    """Neither markup nor escape codes in a user's names reach the terminal as such."""
    return Text("".join(map(printable, text)), style)  # by character, or it would shorten a long verdict
