"""Fields that are not ours, but that are meant as a rule. To ignore one would show a hidden video."""

import difflib
import math
from functools import lru_cache
from typing import Any

from stream_app.events.layout import plain
from stream_app.events.times import to_time
from stream_app.events.values import is_blank, to_flag

_RULES = {
    plain(name): name
    for name in (
        "publisher_id",
        "available",
        "unsafe",
        "available_from",
        "available_until",
        "countries",
        "tags",
        "pinned",
        "blocked",
    )
}
_SYNONYMS = {"availableto": "available_until", "embargountil": "available_from"}
_CLOSE = 0.8  # difflib's ratio for two swapped letters in five
_LONGEST_NAME = 32  # characters of a misspelt field, which bounds what is cached
# Fields in their own right, though they nearly spell a rule.
_ORDINARY = frozenset(
    {"tag", "counties", "counters", "pinged", "pinner", "blocker", "unsaved", "publishers", "publisherip"}
    | {"availablefor", "availableon", "availablein", "availableat", "availableas", "availablefree"}
)

# Names under which other systems say whether a video may be shown, without case, punctuation or "is".
_TRUE_HIDES = frozenset({"hidden", "deleted", "removed", "disabled", "private", "draft", "archived"})
_TRUE_SHOWS = frozenset({"active", "published", "enabled", "visible", "public"})
_TIME_HIDES = frozenset({"deletedat", "removedat"})
_STATUSES = frozenset(
    {"status", "visibility", "privacy", "privacystatus", "statusprivacystatus", "publishstatus"}
    | {"publicationstatus", "poststatus", "videostatus"}
)
_HIDING_WORDS = _TRUE_HIDES | (
    {"unpublished", "unlisted", "unavailable", "inactive", "invisible", "offline", "internal", "trash"}
    | {"trashed", "blocked", "banned", "suspended", "rejected", "withdrawn", "takendown", "expired"}
    | {"pending", "scheduled", "future", "processing", "uploading", "failed", "inreview", "false"}
)
_SHOWING_WORDS = _TRUE_SHOWS | (
    {"publish", "available", "live", "online", "listed", "ready", "approved", "released", "ok", "true"}
    | {"ended", "running", "ongoing", "continuing", "returningseries", "completed", "finished"}  # of a show
)


def rule_meant(name: str) -> str | None:
    """The rule that an unknown name nearly spells, as `availble`, `Available` and `is_available` do."""
    return None if len(name) > _LONGEST_NAME else _nearest_rule(name)


def is_about_visibility(name: str) -> bool:
    word = _word(name)
    return word in _TRUE_HIDES or word in _TRUE_SHOWS or word in _TIME_HIDES or word in _STATUSES


def is_shown_by(name: str, cell: Any) -> bool | None:
    """What a field such as `hidden` or `status` says. None if that cannot be told."""
    word = _word(name)
    if word in _TIME_HIDES:
        return is_blank(cell) or to_flag(cell) is False
    if word in _STATUSES:  # 0 and 1 mean something else in each system
        said = plain(str(cell)[:_LONGEST_NAME])
        return False if said in _HIDING_WORDS else True if said in _SHOWING_WORDS else None
    flag = to_flag(cell)
    return None if flag is None else flag == (word in _TRUE_SHOWS)


def is_status(name: str, cell: Any) -> bool:
    """Whether this is meant to say if the video may be shown. A time under `published` is not."""
    if not is_about_visibility(name) or is_blank(cell):
        return False
    return plain(name) != "published" or to_flag(cell) is not None or math.isnan(to_time(cell))


def hides(name: str, cell: Any) -> bool:
    return is_about_visibility(name) and is_shown_by(name, cell) is False


def is_unclear(name: str, cell: Any) -> bool:
    return is_status(name, cell) and is_shown_by(name, cell) is None


@lru_cache(maxsize=1024)
def _word(name: str) -> str:
    return plain(name[:_LONGEST_NAME]).removeprefix("is")


@lru_cache(maxsize=1024)
def _nearest_rule(name: str) -> str | None:
    """A new first letter or a longer name makes another word: `locked`, `available_hd`."""
    word = _word(name)
    if word in _ORDINARY or word.startswith("published"):
        return None
    if word in _SYNONYMS:
        return _SYNONYMS[word]
    alike = [known for known in _RULES if known[:1] == word[:1] and abs(len(known) - len(word)) <= 1]
    swapped = [known for known in alike if sorted(known) == sorted(word)]  # too short for the ratio: `tgas`
    return next(
        (_RULES[known] for known in difflib.get_close_matches(word, alike, 1, _CLOSE) + swapped), None
    )
