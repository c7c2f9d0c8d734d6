"""The ids in a chunk's columns, and the words that stand for no id."""

from collections.abc import Iterable, Sequence

from stream_app.events.chunk import TableChunk
from stream_app.events.values import NO_VALUE, Faults, to_ids
from stream_app.settings import EventSettings
from walker_ext.text.columns import fill_in

# Viewer ids that stand for nobody, beside the ways to write "no value". The zeros are the advertising id
# of every device whose owner declined tracking.
PLACEHOLDERS = ("anonymous", "unknown", "[object Object]", "00000000-0000-0000-0000-000000000000", "0" * 32)


def spellings(words: Iterable[str]) -> frozenset[str]:
    """Looking a few spellings up is much cheaper than lowering the case of every id."""
    return frozenset({"NaN", *(case for word in words for case in (word, word.upper(), word.capitalize()))})


def placeholder_viewers(settings: EventSettings) -> frozenset[str]:
    """The viewer ids that stand for nobody, "" among them."""
    return spellings({*NO_VALUE, *PLACEHOLDERS, *settings.placeholders})


def first_id(
    chunk: TableChunk, name: str, blanks: frozenset[str] = frozenset()
) -> tuple[Sequence[str], Faults]:
    """In each row the first of a field's columns that has an id, or ""."""
    ids: Sequence[str] = ()
    faults: Faults = {}
    for column in chunk.columns(name).values():
        more, wrong = to_ids(column)
        if blanks and blanks.intersection(more) - {""}:
            more = ["" if one in blanks else one for one in more]
        if wrong:
            faults = {
                row: f"{name} {fault}" for row, fault in wrong.items() if not (ids and ids[row])
            } | faults
        ids = fill_in(ids, more, None) if ids else more
        if all(ids):
            break
    return ids or [""] * len(chunk), faults
