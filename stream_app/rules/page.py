"""The rows that a page is asked for."""

from typing import Annotated, Literal

from msgspec import Meta

from stream_app.errors import CowatchError
from stream_app.rules.declaration import Rules, checked

MAX_ROWS = 20
MAX_ROW_LENGTH = 100

RowKind = Literal["continue", "for-you", "because-you-watched", "trending", "new"]


class PageRow(Rules, frozen=True, kw_only=True):
    """One row of a page. Its rules hold together with the page's."""

    kind: RowKind
    k: Annotated[int, Meta(ge=1, le=MAX_ROW_LENGTH, description="How many videos, at most.")] = 20


def rows_of(rows: object) -> list[PageRow]:
    """Checks Python's dicts."""
    found = checked(rows, list[PageRow])
    if len(found) > MAX_ROWS:
        raise CowatchError(f"a page may have {MAX_ROWS} rows at most, not {len(found)}")
    return found
