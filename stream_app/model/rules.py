"""A request's rules: one object, from HTTP, Python and the command line to the kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stream_app.errors import CowatchError
from stream_app.model.ids import hash_facet, hash_id, hash_labels
from walker_ext.ranking.rules import CompiledRules


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """What narrows any list."""

    context: Mapping[str, str] | None = None
    tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.context and not isinstance(self.context, Mapping):
            raise CowatchError('context must be a dict, such as {"country": "US"}')
        if isinstance(self.tags, str) or isinstance(self.exclude_tags, str):
            raise CowatchError("tags must be a list, not one text")

    def compile(self) -> CompiledRules:
        context = self.context or {}
        country, device = str(context.get("country") or ""), str(context.get("device") or "")
        return CompiledRules(
            country=hash_id(country.casefold()),
            facets=(hash_facet(country, 0), hash_facet(device, 1)),
            tags=hash_labels(self.tags),
            excluded_tags=hash_labels(self.exclude_tags),
        )
