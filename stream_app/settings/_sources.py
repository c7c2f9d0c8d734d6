"""Settings from a TOML file, the environment and flags, the later winning."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from stream_app.errors import CowatchError
from stream_app.settings._keys import Kinds, all_keys
from stream_app.settings._mistakes import explain, nearest_variable
from stream_app.settings._root import Settings

PREFIX = "COWATCH_"
# Variables with our prefix that are not settings: where the file is, and what the tests use.
OTHER_VARIABLES = {"COWATCH_CONFIG", "COWATCH_DATA", "COWATCH_TEST_BROKER"}
# Kubernetes sets these in every pod for a Service whose name starts with "cowatch".
SERVICE_LINK = re.compile(r"\w*_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_(TCP|UDP)|PORT=(tcp|udp)://)")
# What the engine reads. `checked` leaves the other keys as they are.
_ENGINE = (
    "tick",
    "seed",
    "threads",
    "similar_lists",
    "model",
    "embeddings",
    "limits",
    "publishers",
    "scenarios",
)


def load_settings(config: str | Path | None = None, **flags: Any) -> Settings:
    """Merge the three sources. A flag of None was not given; a dict sets keys of that table."""
    given = {key: value for key, value in flags.items() if value is not None}
    tree = _merge(_merge(_read_file(Path(config)) if config else {}, _read_environment()), given)
    return _convert(tree)


def checked(settings: Settings) -> Settings:
    """Settings made in Python have not been held to their bounds, which the kernels rely on."""
    if not isinstance(settings, Settings):
        raise CowatchError("settings must be a Settings, such as Settings(tick=60)")
    valid = _convert({name: msgspec.to_builtins(getattr(settings, name), enc_hook=float) for name in _ENGINE})
    return msgspec.structs.replace(settings, **{name: getattr(valid, name) for name in _ENGINE})


def with_worker(settings: Settings, **changes: object) -> Settings:
    """The settings, with those keys of `[worker]` changed and checked."""
    worker = _convert({"worker": msgspec.to_builtins(settings.worker) | changes}).worker
    return msgspec.structs.replace(settings, worker=worker)


def _convert(tree: dict[str, Any]) -> Settings:
    try:
        settings = msgspec.convert(tree, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise CowatchError(f"bad setting: {explain(str(error))}") from None
    settings.check_scenarios()
    return settings


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise CowatchError(f"{path} is not UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CowatchError(f"{path} is not TOML: {error}") from None
    except OSError as error:
        raise CowatchError(f"cannot read {path}: {error.strerror}") from None


def _read_environment() -> dict[str, Any]:
    known = {"_".join(key).upper(): (key, kinds) for key, kinds in all_keys().items() if "*" not in key}
    tree: dict[str, Any] = {}
    for variable, text in os.environ.items():
        if not variable.startswith(PREFIX) or variable in OTHER_VARIABLES or not text:
            continue
        if (name := variable.removeprefix(PREFIX)) in known:
            key, kinds = known[name]
            value = _parse_variable(variable, text, kinds)
            for table in reversed(key):
                value = {table: value}
            tree = _merge(tree, value)
        elif not SERVICE_LINK.match(f"{variable}={text}"):
            near = nearest_variable(name.upper(), list(known))
            hint = f". Did you mean {PREFIX}{near}?" if near else ""
            raise CowatchError(f"bad setting: the variable {variable} is unknown{hint}")
    return tree


def _parse_variable(variable: str, text: str, kinds: Kinds) -> Any:
    """A list may be `a,b` or JSON, and a table is JSON. msgspec converts all else from text."""
    is_list = any(isinstance(kind, inspect.CollectionType | inspect.TupleType) for kind in kinds)
    is_table = any(isinstance(kind, inspect.DictType) for kind in kinds)
    if is_table or (is_list and text.lstrip().startswith("[")):
        try:
            return msgspec.json.decode(text)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise CowatchError(f"bad setting: the variable {variable} is not JSON") from None
    return [item.strip() for item in text.split(",") if item.strip()] if is_list else text


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if nested else value
    return merged
