"""From a `where` to the conditions that an index can answer."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from stream_app.errors import CowatchError

BUILT_IN_KEYS = ("tags", "series", "duration", "published_at")
OPERATORS = ("in", "not_in", "all", "lt", "lte", "gt", "gte")
# Of one request. Under the model's lock, a condition may cost a pass over a column, and a value a look-up.
MAX_CONDITIONS = 64
MAX_VALUES = 1000
MAX_NUMBER_LISTS = 20  # conditions with several numbers, which search them for each video
MAX_TEXT = 2048  # characters, as in an attribute

_COMPARISONS = OPERATORS[3:]
_COUNTED = "`tags`, `exclude_tags`, `where` and `boost`"


class RuleError(CowatchError, ValueError):
    """Also a ValueError, to which msgspec adds the place in a request or in the settings."""


class Condition(NamedTuple):
    """Under the key, a video has one of the texts or a number in one of the ranges. Negated, it has none."""

    key: str
    texts: tuple[str, ...] | None = ()  # case-folded; None stands for any value
    ranges: tuple[tuple[float, float], ...] = ()  # with both their ends, in order
    negated: bool = False


def limited(conditions: Iterable[Condition], whose: str = "the rules") -> tuple[Condition, ...]:
    """Refuses as soon as they pass a limit, so that the rest need not be read."""
    found: list[Condition] = []
    values = number_lists = 0
    for condition in conditions:
        found.append(condition)
        values += max(len(condition.texts or ()), len(condition.ranges))
        number_lists += len(condition.ranges) > 1
        if len(found) > MAX_CONDITIONS:
            raise RuleError(f"{whose} may hold {MAX_CONDITIONS} conditions in all, in {_COUNTED}")
        if values > MAX_VALUES:
            raise RuleError(f"{whose} may hold {MAX_VALUES:,} values in all, in {_COUNTED}")
        if number_lists > MAX_NUMBER_LISTS:
            raise RuleError(f"{whose} may hold {MAX_NUMBER_LISTS} lists of numbers: use ranges instead")
    return tuple(found)


def one_of(key: str, values: Iterable[Any], *, negated: bool = False) -> Condition:
    """12 and "12" are one value, as are true and "true", since a table's cell does not say which it is."""
    texts, spans = set(), set()
    for value in values:
        if key == "published_at":
            spans.add(_span(key, value))
        elif isinstance(value, bool):
            texts.add(str(value).lower())
        elif isinstance(value, str):
            if len(value) > MAX_TEXT:
                raise RuleError(f"`{key}` has a value of more than {MAX_TEXT:,} characters")
            texts.add(value.casefold())
            with suppress(ValueError):
                spans.add(_span(key, float(value)))
        elif isinstance(value, int | float):
            spans.add(_span(key, value))
            texts.add(str(value).removesuffix(".0"))
        else:
            raise RuleError(f"a value of `{key}` must be text, a finite number, true or false")
    ranges: list[tuple[float, float]] = []
    for span in sorted(spans, key=lambda each: (each[0], -each[1])):
        if not ranges or span[0] > ranges[-1][1]:  # else it is a time within a year that is listed too
            ranges.append(span)
    return Condition(key, tuple(sorted(texts)), tuple(ranges), negated)


def read_where(where: Mapping[str, Any]) -> Iterator[Condition]:
    """All must hold. A RuleError says what is wrong."""
    for key, test in where.items():
        operators = test if isinstance(test, dict) else {"in": test}
        if not operators:
            raise RuleError(f"`{key}` needs a value, or one of the operators {', '.join(OPERATORS)}")
        for operator, operand in operators.items():
            if operator not in OPERATORS:
                raise RuleError(
                    f"`{key}` has the unknown operator `{operator:.40}`: use {', '.join(OPERATORS)}"
                )
            if operator in _COMPARISONS:
                continue
            values = operand if isinstance(operand, list | tuple) else [operand]
            if len(values) > MAX_VALUES:
                raise RuleError(f"`{key}` may have {MAX_VALUES:,} values at most, not {len(values):,}")
            if operator != "all":
                yield one_of(key, values, negated=operator == "not_in")
            elif values:
                yield from (one_of(key, [value]) for value in values)
            else:
                yield Condition(key, None)
        if spans := {name: _span(key, operators[name]) for name in _COMPARISONS if name in operators}:
            bounds = {name: last if name in ("gt", "lte") else first for name, (first, last) in spans.items()}
            low = max(bounds.get("gte", -math.inf), math.nextafter(bounds.get("gt", -math.inf), math.inf))
            high = min(bounds.get("lte", math.inf), math.nextafter(bounds.get("lt", math.inf), -math.inf))
            yield Condition(key, ranges=((low, high),) if low <= high else ())


def as_year(value: Any) -> int | None:
    """The year that a `published_at` stands for, if it is one and not a time."""
    with suppress(TypeError, ValueError, OverflowError):
        if 1800 <= (number := float(value)) <= 2200:
            return int(number)
    return None


def _span(key: str, value: Any) -> tuple[float, float]:
    """The first and the last number that a value stands for. They differ only for a year."""
    if key == "published_at" and (year := as_year(value)):
        start, end = (datetime(each, 1, 1, tzinfo=UTC).timestamp() for each in (year, year + 1))
        return start, math.nextafter(end, -math.inf)
    number = _number(key, value)
    return number, number


def _number(key: str, value: Any) -> float:
    with suppress(ValueError, OverflowError):
        if key == "published_at" and isinstance(value, str | date):
            moment = datetime.fromisoformat(str(value))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            return float(value)
    wanted = (
        "a year, epoch seconds, or a time such as 2027-01-05T18:00:00Z"
        if key == "published_at"
        else "a number"
    )
    raise RuleError(f"`{key}` must be compared with {wanted}")
