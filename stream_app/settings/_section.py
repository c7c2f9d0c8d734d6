"""The base of every table of settings."""

from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Fields carry `Meta(description=…)`, from which the manual's settings page is generated."""

    secrets: ClassVar[tuple[str, ...]] = ()  # keys whose values stay out of logs and tracebacks

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        for key, value in msgspec.structs.asdict(self).items():
            yield key, "***" if value and key in self.secrets else value

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self.__rich_repr__())})"
        )
