"""Objects that can be pickled without importing their classes, since gensim's import takes half a second."""

import pkgutil
from dataclasses import dataclass
from functools import partial
from typing import Any


@dataclass(frozen=True)
class Deferred:
    """How to make an object. Its pickle loads as that object, also where cowatch is not installed."""

    kind: str  # "module:Class"
    arguments: dict[str, Any]
    attributes: dict[str, Any]  # set afterwards; they may be deferred too

    def make(self) -> Any:
        made = _Class(self.kind)(**self.arguments)
        for name, value in self.attributes.items():
            setattr(made, name, value.make() if isinstance(value, Deferred) else value)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(_Class(self.kind), **self.arguments), (), self.attributes


@dataclass(frozen=True)
class _Class:
    name: str

    def __call__(self, **arguments: Any) -> Any:
        return pkgutil.resolve_name(self.name)(**arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.name,)
