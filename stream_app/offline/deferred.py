"""Objects that can be pickled without importing their classes, since gensim's import takes half a second."""

import pkgutil
from functools import partial
from typing import Any


class Deferred:
    """How to make an object. Its pickle loads as that object, also where cowatch is not installed."""

    def __init__(self, kind: str, *arguments: Any, **keywords: Any) -> None:
        """`kind` is "module:Class". Arguments and attributes may be deferred too."""
        self._maker = partial(_Class(kind), **keywords)
        self._arguments = arguments
        self.attributes: dict[str, Any] = {}  # set once it is made

    def make(self) -> Any:
        made = self._maker(*map(_made, self._arguments))
        for name, value in self.attributes.items():
            setattr(made, name, _made(value))
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return self._maker, self._arguments, self.attributes or None


def _made(value: Any) -> Any:
    return value.make() if isinstance(value, Deferred) else value


class _Class:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return pkgutil.resolve_name(self._name)(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._name,)
