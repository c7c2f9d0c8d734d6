"""The rules of a request, its page and its scenarios as one. Each can only narrow what the others allow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from stream_app.errors import CowatchError
from stream_app.rules.conditions import Condition
from stream_app.rules.declaration import Boost, Rules, Scenario


@dataclass(frozen=True, slots=True)
class MergedRules:
    conditions: tuple[Condition, ...] = ()
    shared: int = 0  # so many of the first conditions are a page's, and the same in each of its rows
    boosts: tuple[Boost, ...] = ()
    caps: tuple[tuple[str, int], ...] = ()
    exclude: tuple[str, ...] = ()
    candidates: tuple[str, ...] | None = None
    fields: tuple[str, ...] | None = None
    country: str | None = None  # None for a published list, which leaves countries to its reader
    device: str = ""
    # The keys that a request names, and so must exist: to filter by, and to return.
    filter_keys: frozenset[str] = frozenset()
    field_keys: frozenset[str] = frozenset()

    @classmethod
    def of(cls, requests: Sequence[Rules], scenarios: Mapping[str, Scenario]) -> "MergedRules":
        """`requests` are a list's own rules, or a row's and then its page's."""
        if len(requests) == 1 and requests[0].is_only_context:
            return _of_context(requests[0].country, requests[0].device)
        names = dict.fromkeys(name for request in requests for name in request.scenarios)
        named = [_find(name, scenarios) for name in names]
        layers = [*requests, *named]
        countries = {request.country.casefold() for request in requests if request.country}
        if len(countries) > 1:
            raise CowatchError("a row cannot have another `country` than its page")
        # A row's fields replace its page's. A scenario's are all that a request may have.
        fields = next((request.fields for request in requests if request.fields is not None), None)
        return cls(
            conditions=tuple(each for layer in (*reversed(requests), *named) for each in layer.conditions),
            shared=sum(len(page.conditions) for page in requests[1:]),
            boosts=tuple(each for layer in layers for each in layer.boost),
            caps=tuple(each for layer in layers for each in layer.max_per.items()),
            exclude=tuple(str(video) for layer in layers for video in layer.exclude),
            candidates=_in_all([layer.candidates for layer in layers]),
            fields=_in_all([fields, *(scenario.fields for scenario in named)]),
            country=countries.pop() if countries else "",
            device=next((request.device for request in requests if request.device), ""),
            filter_keys=frozenset(key for request in requests for key in request.filter_keys()),
            field_keys=frozenset(fields or ()),
        )


@lru_cache(maxsize=1024)
def _of_context(country: str, device: str) -> MergedRules:
    return MergedRules(country=country.casefold(), device=device)


def _find(name: str, scenarios: Mapping[str, Scenario]) -> Scenario:
    if name not in scenarios:
        raise CowatchError(f"there is no scenario {name!r}: the settings need a table [scenarios.{name}]")
    return scenarios[name]


def _in_all(lists: Sequence[Sequence[str | int] | None]) -> tuple[str, ...] | None:
    """In the order of the first that is given. None if none is."""
    given = [dict.fromkeys(map(str, each)) for each in lists if each is not None]
    if not given:
        return None
    common = list(given[0])
    for other in given[1:]:
        common = [item for item in common if item in other]
    return tuple(common)
