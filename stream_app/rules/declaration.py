"""The rules. Each field is a Python keyword, a JSON field, a query parameter and an option of the command."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Annotated, Any, Self, TypeVar

import msgspec
from msgspec import Meta

from stream_app.errors import CowatchError
from stream_app.rules.conditions import MAX_TEXT, MAX_VALUES, Condition, limited, one_of, read_where

MAX_CANDIDATES = 1000
MAX_EXCLUDED = 10_000
MAX_BOOSTS = 16
MAX_FACTOR = 1e6
MAX_KEYS = 50  # of `max_per`, and of `fields`
MAX_SCENARIOS = 8

T = TypeVar("T")
Id = Annotated[str, Meta(max_length=1024)] | int  # 7 and "7" are one id
Key = Annotated[str, Meta(min_length=1, max_length=100)]
Tags = Annotated[tuple[Annotated[str, Meta(max_length=MAX_TEXT)], ...], Meta(max_length=MAX_VALUES)]
Where = dict[Key, Any]


class Boost(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """Multiplies the scores of the videos that match."""

    where: Where
    by: Annotated[float, Meta(ge=0, le=MAX_FACTOR)]

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        return limited(read_where(self.where))


class Scenario(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, dict=True
):
    """Rules under a name. A request that names it can narrow them, and never widen them."""

    tags: Annotated[Tags, Meta(description="Only videos with one of these tags.")] = ()
    exclude_tags: Annotated[Tags, Meta(description="No video with any of these tags.")] = ()
    where: Annotated[
        Where, Meta(description="Only videos whose attributes have these values, or pass these operators.")
    ] = {}
    boost: Annotated[
        tuple[Boost, ...],
        Meta(max_length=MAX_BOOSTS, description="Each multiplies by `by` the scores that match its `where`."),
    ] = ()
    max_per: Annotated[
        dict[Key, Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)]],
        Meta(max_length=MAX_KEYS, description="At most so many videos that share a value of each key."),
    ] = {}
    exclude: Annotated[tuple[Id, ...], Meta(max_length=MAX_EXCLUDED, description="Never these videos.")] = ()
    candidates: Annotated[
        Annotated[tuple[Id, ...], Meta(max_length=MAX_CANDIDATES)] | None,
        Meta(description="Order just these videos."),
    ] = None
    fields: Annotated[
        Annotated[tuple[Key, ...], Meta(max_length=MAX_KEYS)] | None,
        Meta(description="What each neighbour carries of its record, under `fields`."),
    ] = None

    def __post_init__(self) -> None:
        limited(self.all_conditions())

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """All that a video must meet."""
        return limited(self._filters())

    def _filters(self) -> Iterator[Condition]:
        if self.tags:
            yield one_of("tags", self.tags)
        if self.exclude_tags:
            yield one_of("tags", self.exclude_tags, negated=True)
        yield from read_where(self.where)

    def all_conditions(self) -> Iterator[Condition]:
        """Those of the boosts too."""
        yield from self.conditions
        for boost in self.boost:
            yield from boost.conditions

    def filter_keys(self) -> set[str]:
        """The keys by which videos are filtered, boosted or capped."""
        return {*(condition.key for condition in self.all_conditions()), *self.max_per}


class Rules(Scenario, frozen=True, kw_only=True):
    """All that a request asks of its list: its own rules, its scenarios, and where the viewer is."""

    scenario: Annotated[
        Key | Annotated[tuple[Key, ...], Meta(max_length=MAX_SCENARIOS)],
        Meta(description="The rules of `[scenarios.NAME]` in the settings hold too."),
    ] = ()
    country: Annotated[str, Meta(max_length=MAX_TEXT, description="The viewer's country.")] = ""
    device: Annotated[str, Meta(max_length=MAX_TEXT, description="The viewer's device, as in events.")] = ""

    @staticmethod
    def of(keywords: Mapping[str, Any]) -> "Rules":
        """Checks Python's keywords. `context` is an event's, and `rules` alone may be a ready object."""
        if not keywords:
            return NO_RULES
        if len(keywords) == 1 and isinstance(ready := keywords.get("rules"), Rules):
            return ready
        given = {name: value for name, value in keywords.items() if value is not None or name not in _NAMES}
        if context := given.pop("context", None):
            if not isinstance(context, Mapping):
                raise CowatchError('context must be a dict, such as {"country": "US"}')
            place = {name: str(context.get(name) or "") for name in ("country", "device")}
            if not given:
                return _in_context(**place)
            given = place | given
        return checked(given, Rules)

    @cached_property
    def is_only_context(self) -> bool:
        return self == _in_context(self.country, self.device)

    @property
    def scenarios(self) -> tuple[str, ...]:
        return (self.scenario,) if isinstance(self.scenario, str) else self.scenario

    def within(self, scenario: str | None) -> Self:
        """These rules, held to that scenario as well as to any that they name."""
        if scenario is None or scenario in self.scenarios:
            return self
        return msgspec.structs.replace(self, scenario=(*self.scenarios, scenario))


NO_RULES = Rules()
_NAMES = frozenset(Rules.__struct_fields__)


@lru_cache(maxsize=1024)
def _in_context(country: str, device: str) -> Rules:
    """Most requests have no other rule, and come from few places."""
    return checked({"country": country, "device": device}, Rules)


def checked(value: object, kind: type[T], *, strict: bool = True) -> T:
    """Python's values, held to the same types and limits as JSON. Unless `strict`, "7" may be a number."""
    try:
        return msgspec.json.decode(_encode(value), type=kind, strict=strict)
    except msgspec.ValidationError as error:
        raise CowatchError(_reworded(str(error))) from None
    except (TypeError, UnicodeError, RecursionError, OverflowError) as error:
        raise CowatchError(f"bad rules: {error}") from None


def _reworded(message: str) -> str:
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", message):
        return f"`{unknown[1]}` is no rule: the rules are {', '.join(Rules.__struct_fields__)}"
    if text := re.fullmatch(r"Expected `array.*`, got `str` - at `\$\.(\w+)`", message):
        return f"{text[1]} must be a list, not one text"
    return message.replace("got `null`", "got None or NaN").replace("`$.", "`").replace("`$[", "`rows[")


def _plain(value: Any) -> Any:
    """What numpy, pandas and other collections hold."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Iterable):
        return list(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"a {type(value).__name__} is no part of a rule")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
