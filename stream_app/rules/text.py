"""Fields as a query or a command line gives them: a list repeats, and an object is JSON."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import inspect

from stream_app.errors import CowatchError


class TextForm(NamedTuple):
    """How a field of some type is written."""

    name: str
    repeats: bool
    is_json: bool

    @classmethod
    def of(cls, field: inspect.Field) -> Self:
        kinds = list(_bare(field.type))
        lists = [kind for kind in kinds if isinstance(kind, inspect.CollectionType)]
        items = [item for kind in lists for item in _bare(kind.item_type)]
        is_json = any(isinstance(kind, inspect.DictType | inspect.StructType) for kind in kinds + items)
        return cls(field.name, bool(lists), is_json)

    def read(self, texts: Sequence[str]) -> Any:
        """The field's value, from each time that it was given. A list of objects may be one JSON array."""
        if len(texts) > 1 and not self.repeats:
            raise CowatchError(f"`{self.name}` is given more than once")
        if not self.is_json:
            return texts if self.repeats else texts[0]
        try:
            values = list(map(msgspec.json.decode, texts))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise CowatchError(f"`{self.name}` must be JSON: {error}") from None
        if not self.repeats:
            return values[0]
        return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _bare(kind: inspect.Type) -> Iterator[inspect.Type]:
    match kind:
        case inspect.Metadata():
            yield from _bare(kind.type)
        case inspect.UnionType():
            for each in kind.types:
                yield from _bare(each)
        case _:
            yield kind
