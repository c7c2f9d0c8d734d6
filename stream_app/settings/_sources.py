"""Settings from a TOML file, the environment and flags, the later winning.

Messages name keys and never quote values, any of which might be a secret.
"""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from stream_app.errors import CowatchError
from stream_app.settings._root import Settings

PREFIX = "COWATCH_"
# Variables with our prefix that are not settings: where the file is, and what the tests use.
OTHER_VARIABLES = {"COWATCH_CONFIG", "COWATCH_DATA", "COWATCH_TEST_BROKER"}
# Kubernetes sets these in every pod for a Service whose name starts with "cowatch".
SERVICE_LINK = re.compile(
    r".*_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP)\w*)|.*_PORT=(tcp|udp)://.*"
)
_ENGINE = ("tick", "seed", "threads", "similar_lists", "model", "embeddings", "limits", "publishers")

Key = tuple[str, ...]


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


def _convert(tree: dict[str, Any]) -> Settings:
    try:
        return msgspec.convert(tree, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise CowatchError(f"bad setting: {_explain(str(error))}") from None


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
    variables = {
        variable: text
        for variable, text in os.environ.items()
        if variable.startswith(PREFIX) and variable not in OTHER_VARIABLES and text
    }
    known = {PREFIX + "_".join(key).upper(): (key, kinds) for key, kinds in _keys()} if variables else {}
    tree: dict[str, Any] = {}
    for variable, text in variables.items():
        if variable not in known:
            if SERVICE_LINK.fullmatch(variable) or SERVICE_LINK.fullmatch(f"{variable}={text}"):
                continue
            raise CowatchError(f"bad setting: the variable {variable} is unknown{_suggest(variable, known)}")
        key, kinds = known[variable]
        value = _parse_variable(variable, text, kinds)
        for name in reversed(key):
            value = {name: value}
        tree = _merge(tree, value)
    return tree


def _parse_variable(variable: str, text: str, kinds: list[inspect.Type]) -> Any:
    """A list may be `a,b` or JSON, and a table is JSON. msgspec converts all else from text."""
    is_list = any(isinstance(kind, inspect.CollectionType | inspect.TupleType) for kind in kinds)
    is_table = any(isinstance(kind, inspect.DictType) for kind in kinds)
    if is_table or (is_list and text.lstrip().startswith("[")):
        try:
            return msgspec.json.decode(text)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise CowatchError(f"bad setting: the variable {variable} is not JSON") from None
    return [item.strip() for item in text.split(",") if item.strip()] if is_list else text


def _explain(message: str) -> str:
    """msgspec's message, in the terms of a settings file."""
    cause, _, place = message.partition(" - at `")
    where = re.sub(r"\[\d+\]|`|key` in `", "", place).removeprefix("$").lstrip(".").replace("[...]", ".*")
    keys = {".".join(key): kinds for key, kinds in _keys(entries=True)}
    if unknown := re.fullmatch(
        r"(\[publishers.*\]: )?Object contains unknown field `(.*)`", cause, re.DOTALL
    ):
        prefix, name = unknown[1] or "", unknown[2]
        if prefix:
            keys = {key.removeprefix("model."): [] for key in keys if key.startswith("model.")}
        key = f"{where}.{name}".lstrip(".")
        return f"{prefix}the key {key!r} is unknown{_suggest_key(key, keys)}"
    if cause.startswith("Invalid enum value"):
        choices = [
            str(v)
            for kind in keys.get(where, ())
            if isinstance(kind, inspect.LiteralType)
            for v in kind.values
        ]
        cause = f"must be one of {', '.join(choices)}" if choices else "is none of its choices"
    return f"{where}: {cause}" if where else cause


def _suggest_key(key: str, known: Iterable[str]) -> str:
    """A key of that name in another table, else a near one in this table, else a near one anywhere."""
    parts = [one.split(".") for one in known]
    names = list(dict.fromkeys(".".join(path[:end]) for path in parts for end in range(1, len(path) + 1)))
    table, dot, name = key.lower().replace("-", "_").rpartition(".")
    if same := [one for one in names if one.rpartition(".")[2] == name]:
        return f". Did you mean {min(same, key=lambda one: not one.startswith(table + dot))}?"
    for pool in ([one for one in names if one.rpartition(".")[0] == table], names):
        by_name = {one.rpartition(".")[2]: one for one in reversed(pool)}
        if near := difflib.get_close_matches(name, by_name, n=1, cutoff=0.7):
            return f". Did you mean {by_name[near[0]]}?"
    return ""


def _suggest(variable: str, known: Iterable[str]) -> str:
    bare = [name.removeprefix(PREFIX) for name in known]
    wanted = variable.removeprefix(PREFIX).upper()
    near = [name for name in bare if name.endswith(f"_{wanted}")] or difflib.get_close_matches(
        wanted, bare, 1, 0.7
    )
    return f". Did you mean {PREFIX}{min(near, key=len)}?" if near else ""


def _keys(
    section: inspect.Type | None = None, *, entries: bool = False
) -> Iterator[tuple[Key, list[inspect.Type]]]:
    """Every key, with the types that it takes. With `entries`, also those of named tables, under `*`."""
    section = section or inspect.type_info(Settings)
    assert isinstance(section, inspect.StructType)
    for field in section.fields:
        kinds = _kinds(field.type)
        if isinstance(kinds[0], inspect.StructType):
            yield from (((field.name, *key), inner) for key, inner in _keys(kinds[0], entries=entries))
            continue
        yield (field.name,), kinds
        if (
            entries
            and isinstance(kinds[0], inspect.DictType)
            and isinstance(kinds[0].value_type, inspect.StructType)
        ):
            yield from (((field.name, "*", *key), inner) for key, inner in _keys(kinds[0].value_type))


def _kinds(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        return _kinds(kind.type)
    return (
        [one for inner in kind.types for one in _kinds(inner)]
        if isinstance(kind, inspect.UnionType)
        else [kind]
    )


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if nested else value
    return merged
