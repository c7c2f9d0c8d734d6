"""The names and types of all that a snapshot holds as bytes, taken from the code's own declarations."""

from importlib.resources import files
from typing import Any, Self

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from stream_app.events import CatalogRecord
from stream_app.model.state.memory import ARRAYS
from walker_ext.ranking.feature_table import FEATURE_NAMES, LIST_FEATURE_COUNT
from walker_ext.ranking.ranker import HIDDEN_UNITS
from walker_ext.state import blocks, tables
from walker_ext.text import postings


class ElementType(msgspec.Struct):
    """Of a row on the heap. A row without tails has a `tail` of no bytes."""

    head: np.dtype[Any]
    tail: np.dtype[Any]


class NetworkShape(msgspec.Struct):
    features: list[str]
    hidden: int


class SnapshotLayout(msgspec.Struct, forbid_unknown_fields=True):
    migrations: int  # how many of them the snapshot has behind it
    arrays: dict[str, np.dtype[Any]]  # those that are saved as bytes
    rows: dict[str, dict[str, ElementType]]  # by array, in the order of its field `rows`
    networks: dict[str, NetworkShape]  # by the publisher's row that holds the weights
    enums: dict[str, dict[str, int]]
    record_fields: list[str]  # of a catalogue record, which leaves out those that have their default
    constants: dict[str, float | list[float]]  # on which the meaning of saved numbers depends

    def to_json(self) -> dict[str, Any]:
        described: dict[str, Any] = msgspec.to_builtins(self, enc_hook=dtype_to_descr)
        return described

    @classmethod
    def from_json(cls, described: Any) -> Self:
        return msgspec.convert(described, cls, dec_hook=_plain_dtype)


def current_layout(migrations: int) -> SnapshotLayout:
    text_index = {"documents": postings.DOCUMENT, "entries": postings.ENTRY, "chains": postings.CHAIN}
    list_units, history_units = HIDDEN_UNITS
    return SnapshotLayout(
        migrations=migrations,
        arrays={f"model.{name}": np.dtype(array.dtype) for name, array in ARRAYS.items()}
        | {f"catalog.{name}": dtype for name, dtype in text_index.items()},
        rows={
            f"model.{table}": {kind.name: ElementType(row.head, row.tail) for kind, row in rows.items()}
            for table, rows in tables.ROW_TYPES.items()
        },
        networks={
            tables.PublisherRow.LIST_NETWORK.name: NetworkShape(
                list(FEATURE_NAMES[:LIST_FEATURE_COUNT]), list_units
            ),
            tables.PublisherRow.HISTORY_NETWORK.name: NetworkShape(list(FEATURE_NAMES), history_units),
        },
        enums={
            enum.__name__: {name: int(member) for name, member in enum.__members__.items()}
            for enum in (tables.Flag, tables.Scoring, tables.Kind)
        },
        record_fields=list(CatalogRecord.__struct_fields__),
        constants={
            "heap_unit": blocks.HEAP_UNIT,
            "epoch_seconds": tables.EPOCH_SECONDS,
            "half_lives": list(tables.HALF_LIVES),
            "choices_per_video": tables.CHOICES_PER_VIDEO,
            "terms_per_document": postings.ROW_TERMS,
        },
    )


def format_1_layout() -> Any:
    """Snapshots in format 1 do not describe themselves. All have this layout, so the file never changes."""
    return msgspec.json.decode((files(__package__) / "format-1.json").read_bytes())


def _plain_dtype(_: type, described: Any) -> np.dtype[Any]:
    dtype = descr_to_dtype(described)
    if dtype.hasobject:
        raise ValueError("a snapshot holds no objects")
    return dtype
