"""Settings from a TOML file, the environment and flags, the later winning."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from stream_app.errors import CowatchError
from stream_app.settings._root import Settings
from stream_app.settings._section import Section

PREFIX = "COWATCH_"
# Variables with our prefix that are not settings: where the file is, and what the tests use.
OTHER_VARIABLES = {"COWATCH_CONFIG", "COWATCH_DATA", "COWATCH_TEST_BROKER"}


def load_settings(config: str | Path | None = None, **flags: Any) -> Settings:
    """Merge the three sources. A flag of None was not given; a dict sets keys of that table."""
    given = {key: value for key, value in flags.items() if value is not None}
    tree = _merge(_merge(_read_file(Path(config)) if config else {}, _read_environment()), given)
    try:
        return msgspec.convert(tree, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise CowatchError(f"bad setting: {str(error).replace('`$.', '`')}") from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise CowatchError(f"{path} is not TOML in UTF-8: {error}") from None


def _read_environment() -> dict[str, Any]:
    known = {PREFIX + "_".join(path).upper(): path for path in _paths(Settings())}
    tree: dict[str, Any] = {}
    for variable, text in os.environ.items():
        if not variable.startswith(PREFIX) or variable in OTHER_VARIABLES or not text:
            continue
        if variable not in known:
            raise CowatchError(f"bad setting: the variable {variable} is unknown")
        *tables, key = known[variable]
        table = tree
        for name in tables:
            table = table.setdefault(name, {})
        table[key] = text
    return tree


def _paths(section: Section) -> Iterator[tuple[str, ...]]:
    for name in section.__struct_fields__:
        value = getattr(section, name)
        for rest in _paths(value) if isinstance(value, Section) else [()]:
            yield (name, *rest)


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if nested else value
    return merged
