"""A report as one HTML page, with no script and nothing to fetch."""

import re
from math import ceil

from jinja2 import Environment, PackageLoader, StrictUndefined

from stream_app.evaluation.metrics.breakdowns import TITLES
from stream_app.evaluation.metrics.measures import DEFINITIONS, MEASURES
from stream_app.evaluation.models.rows import ROWS
from stream_app.evaluation.report.charts import Axis, over_time
from stream_app.evaluation.report.schema import LEADS, BacktestReport
from stream_app.evaluation.report.verdicts import verdicts
from stream_app.evaluation.wording import duration_text, moment_text

MAX_COLUMNS = 10  # rows that fit side by side on A4; more go on in another table

_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


def render_page(report: BacktestReport) -> str:
    templates = Environment(
        loader=PackageLoader("stream_app.evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "duration": duration_text,
        "moment": moment_text,
        "thousands": "{:,}".format,
        "label": report.label,
    }
    return templates.get_template("backtest.html").render(
        report=report,
        verdicts=list(verdicts(report, _isolate)),
        columns=ceil(len(report.rows) / ceil(len(report.rows) / MAX_COLUMNS)),
        row_definitions={name: _define_row(report, name) for name in report.rows},
        MEASURES=MEASURES,
        DEFINITIONS=DEFINITIONS,
        LEADS=LEADS,
        TITLES=TITLES,
        Axis=Axis,
        over_time=over_time,
    )


def _isolate(name: str) -> str:
    """Keep a right-to-left name from reordering the figures beside it, as <bdi> does."""
    return name if name.isascii() else f"\u2068{_DIRECTION_CONTROLS.sub('', name)}\u2069"


def _define_row(report: BacktestReport, name: str) -> str:
    if name in ROWS:
        return ROWS[name]
    if report.rows[name].kind == "engine":
        return ROWS["cowatch"]
    return (
        "cowatch, without the catalogue." if name == "no-catalog" else "Another system's lists, from a file."
    )
