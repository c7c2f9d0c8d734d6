"""What to say of a bad setting. It names keys and never quotes values, any of which might be a secret."""

import difflib
import re
from collections.abc import Iterable

from msgspec import inspect

from stream_app.settings._keys import all_keys

MIN_SIMILARITY = 0.7  # difflib's ratio, below which a suggestion would mislead


def explain(message: str) -> str:
    """msgspec's message, in the terms of a settings file."""
    cause, _, place = message.partition(" - at `")
    where = re.sub(r"\[\d+\]|`|key` in `", "", place).removeprefix("$").lstrip(".").replace("[...]", ".*")
    keys = {".".join(key): kinds for key, kinds in all_keys().items()}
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
        if near := difflib.get_close_matches(name, by_name, n=1, cutoff=MIN_SIMILARITY):
            return f". Did you mean {by_name[near[0]]}?"
    return ""


def nearest_variable(wanted: str, known: list[str]) -> str | None:
    """A key of that name in some table, else a near one. Neither has the prefix."""
    in_a_table = [name for name in known if name.endswith(f"_{wanted}")]
    return min(
        in_a_table or difflib.get_close_matches(wanted, known, 1, MIN_SIMILARITY), key=len, default=None
    )
