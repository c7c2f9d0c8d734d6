"""Every key of the settings, with the types that it takes."""

from collections.abc import Iterator

from msgspec import inspect

from stream_app.settings._root import Settings

Key = tuple[str, ...]  # its tables, and its name
Kinds = list[inspect.Type]


def all_keys() -> dict[Key, Kinds]:
    """The keys of a table that the user names, such as a variant's, stand under `*`."""
    return dict(_walk((), inspect.type_info(Settings)))


def _walk(key: Key, kind: inspect.Type) -> Iterator[tuple[Key, Kinds]]:
    match _kinds(kind):
        case [inspect.StructType(fields=fields)]:
            for field in fields:
                yield from _walk((*key, field.name), field.type)
        case [inspect.DictType(value_type=inspect.StructType() as table)] as kinds:
            yield key, kinds
            yield from _walk((*key, "*"), table)
        case kinds:
            yield key, kinds


def _kinds(kind: inspect.Type) -> Kinds:
    match kind:
        case inspect.Metadata():
            return _kinds(kind.type)
        case inspect.UnionType():
            return [one for inner in kind.types for one in _kinds(inner)]
    return [kind]
