"""Finds events whose publisher stands under a misspelt key. Under `default`, they would link publishers."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from stream_app.events.layout import plain
from stream_app.events.values import is_blank
from walker_ext.text.columns import keys_holding

MISSPELT = "publisher_id is misspelt: correct it, or set events.publisher_id"
# Segment and others call a video's studio so. It may as well be meant as the publisher.
UNCLEAR_KEY = "publisher"
UNCLEAR = (
    "events with 'publisher' and no publisher_id count under `default`. "
    'Set events.publisher_id to "publisher" to keep them apart, or to [] if they belong together'
)

_WORD = plain("publisher_id")
_HALVES = (b"ubl", b"she")  # one slip leaves at least one of them whole
_decode = msgspec.json.Decoder(dict[str, Any]).decode


@lru_cache(maxsize=4096)
def is_misspelt(key: object) -> bool:
    """Whether a key is `publisher_id` in another style, or has one letter added, lost, changed or swapped."""
    if not isinstance(key, str) or key == "publisher_id" or abs(len(word := plain(key)) - len(_WORD)) > 1:
        return False
    same = max(length for length in range(len(_WORD) + 1) if word.startswith(_WORD[:length]))
    theirs, ours = word[same:], _WORD[same:]
    return ours[1:] in (theirs, theirs[1:]) or ours in (theirs[1:], theirs[1::-1] + theirs[2:])


def is_suspect(key: object) -> bool:
    return key == UNCLEAR_KEY or is_misspelt(key)


def misplaced_publishers(events: Mapping[int, Mapping[Any, Any]]) -> tuple[list[int], bool]:
    """Of events without a publisher, by row: those with a misspelt one, and whether any has UNCLEAR_KEY."""
    keys: set[Any] = set().union(*events.values())
    rows = [
        row for key in filter(is_misspelt, keys) for row, one in events.items() if not is_blank(one.get(key))
    ]
    return rows, UNCLEAR_KEY in keys


def suspects(messages: Sequence[bytes], rows: Sequence[int]) -> dict[int, dict[str, Any]]:
    """Those of the messages at `rows` that have such a key at any depth, parsed whole. Most have none."""
    found: set[int] = set()
    for half in _HALVES:
        for key, holders in keys_holding(messages, half, rows).items():
            if is_suspect(key.decode(errors="replace")):
                found.update(holders)
    return {row: _keys_of(messages[row]) for row in found}


def _keys_of(message: bytes) -> dict[str, Any]:
    try:
        return _decode(message)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}
