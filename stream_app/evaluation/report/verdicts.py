"""What a backtest found, in sentences. The terminal and the page say the same."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from stream_app.evaluation.metrics.breakdowns import describe_slice
from stream_app.evaluation.metrics.measures import MEASURES
from stream_app.evaluation.report.schema import LEADS, BacktestReport, Lead, SettingsComparison
from stream_app.evaluation.wording import duration_text

NAMED_LOSSES = 3  # in a sentence, the costliest first; the tables have them all

Quote = Callable[[str], str]  # sets off a name of the user's from the sentence around it


def verdicts(report: BacktestReport, quote: Quote = str) -> Iterator[str]:
    """Which settings are better, then how each engine row stands to the baselines and where it loses."""
    for comparison in report.comparisons:
        yield _better_settings(report, comparison, quote)
    if any("tick" in comparison.differences for comparison in report.comparisons):
        yield f"The ticks differ. The baselines ran at the first one, {duration_text(report.tick)}."
    for name, row in report.rows.items():
        if row.kind == "engine" and row.leads:
            lead = _comparison(report, name, quote)
            yield f"{lead} {_losses(report, name, quote)}" if report.slices() else lead


def _comparison(report: BacktestReport, name: str, quote: Quote) -> str:
    row, subject = report.rows[name], quote(report.label(name))
    some_are_barred = any(other.reads_history > row.reads_history for other in report.rows.values())
    rival = "the best baseline" + (" that sees only the last video" if some_are_barred else "")
    sentences = []
    for measure, lead in row.leads.items():
        over = quote(report.label(lead.over))
        sentences.append(f"In {MEASURES[measure]}, {subject} {lead.verdict} {rival}, {over}: {lead}.")
        subject, rival = "it", "the best"
    return " ".join(sentences)


def _losses(report: BacktestReport, name: str, quote: Quote) -> str:
    clear: list[tuple[float, str]] = []
    slices = close = 0
    for breakdown, parts in report.slices().items():
        for part in parts:
            leads = part.leads[name]
            lost = {measure: lead for measure, lead in leads.items() if lead.sign < 0}
            slices += 1
            close += not lost and any(_value(lead) < 0 for lead in leads.values())
            if lost:
                measure, lead = min(lost.items(), key=lambda pair: _value(pair[1]))
                how = f"{MEASURES[measure]} {lead.relative:+.1%} against {quote(report.label(lead.over))}"
                where = describe_slice(breakdown, quote, part.name)
                clear.append((_value(lead) * part.cases, f"{where} ({how})"))
    named = [text for _, text in sorted(clear)[:NAMED_LOSSES]]
    if len(clear) > NAMED_LOSSES:
        named.append(f"in {len(clear) - NAMED_LOSSES} more of the {slices} slices")
    if clear:
        sentence = f"It loses {_listing(named)}."
    else:
        sentence = (
            f"It does not {'clearly ' if close else ''}lose in any of the {slices} slices of the cases."
        )
    if close:
        others = f"{close} other {'slice' if close == 1 else 'slices'}" if clear else f"{close} of them"
        sentence += f" In {others}, a baseline is ahead by less than the margin of error."
    return sentence


def _better_settings(report: BacktestReport, comparison: SettingsComparison, quote: Quote) -> str:
    name, over = (quote(report.label(row)) for row in (comparison.row, comparison.over))
    signs = {lead.sign for lead in comparison.leads.values()} - {0}
    if len(signs) == 1:
        outcome = f"{name} is {'better' if 1 in signs else 'worse'} than {over}"
    elif signs:
        outcome = f"{name} is better than {over} in one measure, and worse in the other"
    else:
        outcome = f"{name} cannot be told from {over}"
    figures = "; ".join(f"{MEASURES[measure]} {comparison.leads[measure]}" for measure in LEADS)
    changes = [
        f"{quote(key)} is {_setting(own)} in place of {_setting(other)}"
        for key, (own, other) in comparison.differences.items()
    ]
    cause = f"Its {_listing(changes)}" if changes else "Their settings of the model are the same"
    return f"{outcome}: {figures}. {cause}."


def _value(lead: Lead) -> float:
    return lead.difference.value or 0.0


def _setting(value: Any) -> str:
    if value is None:
        return "unset"
    return msgspec.json.encode(value).decode().removesuffix(".0")


def _listing(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
