"""Which column holds which field: by the user's word, else by the names that people usually give them."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

from stream_app.errors import CowatchError
from stream_app.events.report import printable

Sources = dict[str, tuple[str, ...]]  # by field: its columns, in the order in which they count

EACH = "*"  # as a step of a path: every item of a list, which then gives a row of its own
CONSTANT = ":"  # in `--columns`, before a value that all rows have
LISTED = 60  # columns that an error names


@dataclass(frozen=True, slots=True)
class Names:
    """What else a field's column may be called. Each is a list of names with spaces between them."""

    usual: str = ""
    weaker: str = ""  # taken only where there is no usual name
    also: str = ""  # taken as well, after the others: fallbacks, or further columns of tags
    several: bool = False  # whether `also` adds even to a column of the field's own name
    path: str | None = ""  # its place in a message, if not its name; None if it counts only when asked for


@dataclass(frozen=True, slots=True)
class Layout:
    """The fields that a reader wants from a table."""

    fields: Mapping[str, Names]
    required: tuple[str, ...]
    order: tuple[str, ...] = ()  # of the columns of a file that has no header
    unread: Collection[str] = ()  # fields that `--columns` may name, but that this reader has no use for
    instead: Sources = field(default_factory=dict)  # by required field: others, of which one will do
    mapped: Sources = field(default_factory=dict)  # from the settings: a table may lack these
    foreign: Sources = field(default_factory=dict)  # by path: names that mean something else beside it
    named: Sources = field(default_factory=dict)  # from `--columns`: it may not
    header: tuple[str, ...] = ()  # from `--columns`: names in order
    has_option: bool = True  # whether `--columns` reaches this table, so that an error may suggest it

    def with_columns(self, columns: str | None) -> Self:
        """This layout, with what `--columns` says."""
        if not columns:
            return self
        entries = [entry.strip() for entry in columns.split(",")]
        if not any("=" in entry for entry in entries):
            return replace(self, header=tuple(entries))
        named: Sources = {}
        for entry in filter(None, entries):
            key, equals, names = entry.partition("=")
            if not equals:
                raise CowatchError(
                    f"--columns takes names in order or FIELD=COLUMN pairs, not both: '{entry}'"
                )
            name = self._field_called(key)
            named[name] = named.get(name, ()) + tuple(filter(None, map(str.strip, names.split("|"))))
        return replace(self, named=named)

    def paths(self, name: str) -> tuple[str, ...]:
        """Where a field is looked for before any guess is made."""
        path = self.fields[name].path
        standard = () if path is None else (path or name,)
        return tuple(dict.fromkeys(self.named.get(name, self.mapped.get(name, ()) + standard)))

    def in_messages(self) -> Sources:
        """Where each field is looked for in messages, for which nothing is guessed."""
        sources = {name: self.paths(name) for name in self.fields if name not in self.unread}
        for name, paths in sources.items():
            if any(EACH in path.split(".") for path in paths):
                raise CowatchError(
                    f"events.{name} has a `{EACH}`, which is for files: a message is one event"
                )
        return sources

    def recognises(self, row: Sequence[str]) -> int:
        """For how many of the required fields this row has a name. It tells a header from other rows."""
        return sum(
            any(self._is_named(one, row) for one in (name, *self.instead.get(name, ())))
            for name in self.required
        )

    def familiar(self, row: Sequence[str]) -> int:
        """For how many of all the fields this row has a name."""
        return sum(self._is_named(name, row) for name in self.fields)

    def constants(self, partitions: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
        """Columns that a table gains: from `--columns`, and from its folders unless it has their field."""
        asked = [path for paths in self.named.values() for path in paths]
        own = [name for name in self.fields if self._given(name, names) or self._usual(name, names)]
        gained = {
            key: value
            for key, value in partitions.items()
            if key in asked or not any(self._is_named(name, [key]) for name in own)
        }
        gained |= {path: path.removeprefix(CONSTANT) for path in asked if path.startswith(CONSTANT)}
        return {key: value for key, value in gained.items() if key not in names}

    def find(self, table: str, names: Sequence[str], *, complete: bool = True) -> Sources:
        """`complete` is False for JSON, where later objects may have keys that are not among `names`."""
        found = {name: self._given(name, names) for name in self.fields if name not in self.unread}
        taken = {column for columns in found.values() for column in columns}
        taken |= {
            column
            for path, others in self.foreign.items()
            if locate(path, names)
            for column in _called(" ".join(others), names)
        }
        free = [column for column in names if column not in taken]
        for name, columns in found.items():
            lacking = [path for path in self.named.get(name, ()) if not locate(path, names)]
            if lacking and (complete or not columns):
                raise CowatchError(f"{table} has no column '{lacking[0]}'. {_listing(names)}")
            if twice := [column for column in columns if names.count(column) > 1]:
                advice = "pass --columns, in order" if self.has_option else "rename one"
                raise CowatchError(f"{table} has two columns named '{twice[0]}': {advice}")
            if columns and self.fields[name].several and name not in self.named:
                found[name] += tuple(_called(self.fields[name].also, free))
            elif not columns and name not in self.named:
                found[name] = self._guess(name, table, free)
        present = {
            name for name, columns in found.items() if columns or (not complete and name in self.mapped)
        }
        present |= {name for name, others in self.instead.items() if any(map(found.get, others))}
        if missing := [name for name in self.required if name not in present]:
            advice = self._how_to_name(missing, complete)
            raise CowatchError(
                f"{table} has no column for {' or '.join(missing)}. {_listing(names)}. {advice}"
            )
        if not complete:
            for name, columns in found.items():
                expected = (locate(path, names) or path for path in self.paths(name))
                as_written = (path for path in self.paths(name) if EACH not in path.split("."))
                found[name] = tuple(dict.fromkeys([*expected, *columns, *as_written]))
        return {name: columns for name, columns in found.items() if columns}

    def _how_to_name(self, missing: Sequence[str], complete: bool) -> str:
        if not self.has_option:
            return f"Its header must name {' and '.join(missing)}"
        advice = "Pass --columns " + ",".join(f"{name}=NAME" for name in missing)
        if complete:
            advice += " or, if it has no header, a name for each column in order: --columns NAME,NAME,…"
        if "viewer_id" in missing:
            advice += f". If all its rows are one viewer's, write viewer_id={CONSTANT}me"
        return advice

    def _is_named(self, name: str, row: Sequence[str]) -> bool:
        return bool(self._given(name, row) or self._usual(name, row) or _called(self.fields[name].also, row))

    def _given(self, name: str, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (locate(path, names) for path in self.paths(name)))))

    def _usual(self, name: str, names: Sequence[str]) -> list[str]:
        others = self.fields[name]
        own = [] if others.path is None else _called(name, names)
        return own or _called(others.usual, names) or _called(others.weaker, names)

    def _guess(self, name: str, table: str, names: Sequence[str]) -> tuple[str, ...]:
        candidates = self._usual(name, names)
        also = _called(self.fields[name].also, names)
        if len(candidates) > 1:
            choice = " or ".join(f"'{printable(column)}'" for column in candidates)
            option = shlex.quote(printable(f"{name}={'|'.join([candidates[0], *also])}"))
            advice = f"Pass --columns {option}, or the same with the other, to say which"
            raise CowatchError(
                f"{table}: {name} could be the column {choice}. "
                + (advice if self.has_option else f"Rename the right one to {name}")
            )
        return (*candidates, *also)

    def _field_called(self, key: str) -> str:
        for name in self.fields:
            if plain(key) == plain(name) or self._usual(name, [key]):
                return name
        raise CowatchError(f"--columns: '{key}' is no field. The fields are {', '.join(self.fields)}")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """`userId`, `User ID` and `user_id` are one name."""
    return re.sub(r"[\W_]", "", name).casefold()


def locate(path: str, names: Sequence[str]) -> str | None:
    """The column for a dotted path, as it stands in a file, flattened or not."""
    if path in names:
        return path
    root, _, rest = path.partition(".")
    nested = [f"{name}.{rest}" for name in _called(plain(root), names) if rest]
    if EACH in rest.split("."):
        return next(iter(nested), None)
    # Warehouses store `properties.asset_id` as `properties_asset_id` or as `asset_id`.
    return next(iter(_called(plain(path), names) or nested or _called(plain(rest), names)), None)


def as_listed(path: str) -> str:
    """A path as a table lists it, with EACH for any place in a list."""
    return re.sub(r"(?<=\.)\d+(?=\.|$)", EACH, path)


def unused_columns(names: Sequence[str], sources: Sources) -> list[str]:
    """The names that no field is read from, but for those that only lead to others."""
    used = {
        each for columns in sources.values() for column in columns for each in (column, as_listed(column))
    }
    parents = {path.rpartition(".")[0] for path in names} | {path.partition(".")[0] for path in used}
    return [name for name in names if name not in used and name not in parents]


def _called(wanted: str, names: Sequence[str]) -> list[str]:
    words = _words(wanted)
    return sorted((name for name in names if plain(name) in words), key=lambda name: words.index(plain(name)))


@lru_cache(maxsize=256)
def _words(wanted: str) -> tuple[str, ...]:
    return tuple(map(plain, wanted.split()))


def _listing(names: Sequence[str]) -> str:
    leaves = unused_columns(names, {})
    more = f", and {len(leaves) - LISTED:,} more" if len(leaves) > LISTED else ""
    return f"Its columns are: {', '.join(map(printable, leaves[:LISTED]))}{more}"
