"""The rows that a page is asked for."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, get_args

from msgspec import Meta

from stream_app.errors import CowatchError
from stream_app.rules.conditions import limited
from stream_app.rules.declaration import Rules, checked

MAX_ROWS = 20
MAX_ROW_LENGTH = 100
MAX_PAGE_BOOSTS = 100  # each is a search for the videos that it favours, in every row that it holds for
MAX_PAGE_IDS = 20_000  # each is looked up under the model's lock, and the page's own for every row

RowKind = Literal["continue", "for-you", "because-you-watched", "trending", "new"]


class PageRow(Rules, frozen=True, kw_only=True):
    """One row of a page. Its rules hold together with the page's."""

    kind: RowKind
    k: Annotated[int, Meta(ge=1, le=MAX_ROW_LENGTH, description="How many videos, at most.")] = 20


def check_page(page: Rules, rows: Sequence[PageRow]) -> None:
    """A page is ranked under one hold of the model's lock, so its rows share the limits of one request."""
    limited((each for rules in (page, *rows) for each in rules.all_conditions()), "a page and its rows")
    applied = [rules for row in rows for rules in (page, row)]
    ids = sum(len(rules.exclude) + len(rules.candidates or ()) for rules in applied)
    boosts = sum(len(rules.boost) for rules in applied)
    for count, most, what in (
        (ids, MAX_PAGE_IDS, "ids in `exclude` and `candidates`"),
        (boosts, MAX_PAGE_BOOSTS, "boosts"),
    ):
        if count > most:
            raise CowatchError(f"a page may have {most:,} {what}, not {count:,}: its own count for each row")


def rows_of(rows: object) -> list[PageRow]:
    """Checks Python's dicts."""
    try:
        found = checked(rows, list[PageRow])
    except CowatchError as error:
        raise CowatchError(with_row_kinds(str(error))) from None
    if len(found) > MAX_ROWS:
        raise CowatchError(f"a page may have {MAX_ROWS} rows at most, not {len(found)}")
    return found


def with_row_kinds(message: str) -> str:
    """Adds the kinds to msgspec's message about a row whose kind is unknown or missing."""
    if re.search(r"(\.kind`|field `kind` - at `rows\[\d+\]`)$", message):
        return f"{message}: the kinds are {', '.join(get_args(RowKind))}"
    return message
