"""A snapshot's contents, in a form that migrations can change."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.model.state.memory import Array
from stream_app.storage.layout.description import ElementType, SnapshotLayout
from walker_ext.state import blocks
from walker_ext.state.blocks import HEAP_UNIT

NO_TAIL = np.dtype("V0")


class RowValues(NamedTuple):
    """One kind of row, of every record of a table: the elements of one record after those of another."""

    lengths: NDArray[np.uint32]  # by record
    heads: Array
    tails: Array | None = None


class SavedModel(Mapping[str, Array]):
    """As a mapping, it gives the arrays as `Engine.restore` takes them. Only those that change are copied.

    Arrays have the snapshot's names, such as "model.videos". A field within a field is "tally.views". To
    rename or drop what a snapshot does not have does nothing, since it may be older than that name.
    """

    def __init__(self, layout: SnapshotLayout, meta: dict[str, Any], arrays: Mapping[str, Array]) -> None:
        self.layout = layout
        self.meta = meta
        self.dropped_flags = False
        self._stored = arrays
        self._arrays: dict[str, str | Array] = {
            name: name for name in arrays
        }  # its name there, or new values
        self._new_rows: dict[tuple[str, str], RowValues] = {}
        self._heap_is_stale = False

    def __getitem__(self, name: str) -> Array:
        array = self._arrays[name]
        return self._stored[array] if isinstance(array, str) else array

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def read(self, name: str) -> Array:
        """An array with its fields. Copy it to change it."""
        return self[name].view(self.layout.arrays.get(name, self[name].dtype))

    def write(self, name: str, values: Array) -> None:
        """Add or replace an array. Its fields may be any: they are matched with today's by name."""
        if name in self.layout.arrays or name.startswith("model."):
            self.layout.arrays[name] = values.dtype
            values = np.ascontiguousarray(values).view(np.uint8)
        self._arrays[name] = values

    def rename_array(self, old: str, new: str) -> None:
        _rename(self._arrays, old, new)
        _rename(self.layout.arrays, old, new)

    def drop_array(self, name: str) -> None:
        self._arrays.pop(name, None)
        self.layout.arrays.pop(name, None)

    def rename_field(self, array: str, old: str, new: str | None) -> None:
        """`new` is the last part of the name. None drops the field."""
        if array in self.layout.arrays:
            self.layout.arrays[array] = _with_name(self.layout.arrays[array], old, new)

    def drop_field(self, array: str, field: str) -> None:
        self.rename_field(array, field, None)

    def read_rows(self, array: str, row: str) -> RowValues:
        if (array, row) in self._new_rows:
            return self._new_rows[array, row]
        element, heap = self.layout.rows[array][row], self["model.heap"]
        spans = self.read(array)["rows"][:, list(self.layout.rows[array]).index(row)]
        ends = spans[:, 0].astype(np.int64) + _block_units(spans[:, 1], element)
        count = int(spans[:, 1].sum())
        if ends.max(initial=0) * HEAP_UNIT > len(heap):
            raise ValueError(f"a row {row} of {array} lies outside the heap")
        heads, tails = np.empty(count, element.head), np.empty(count, element.tail)
        blocks.read_blocks(heap, spans, _bytes_of(heads), _bytes_of(tails))
        return RowValues(spans[:, 1].copy(), heads, tails if tails.itemsize else None)

    def write_rows(self, array: str, row: str, values: RowValues) -> None:
        """Add or replace a kind of row. Its elements may be of any type, and its lengths any."""
        lengths, heads, tails = values
        if len(lengths) != len(self.read(array)) or lengths.sum() != len(heads):
            raise ValueError(f"the new rows {row} of {array} do not have the lengths given")
        if tails is not None and (len(tails) != len(heads) or heads.itemsize != 4):
            raise ValueError(f"the new rows {row} of {array} need a head of four bytes for each tail")
        if row not in self.layout.rows[array]:
            self.arrange_rows(array, [*self.layout.rows[array], row])
        self.layout.rows[array][row] = ElementType(heads.dtype, NO_TAIL if tails is None else tails.dtype)
        self._new_rows[array, row] = RowValues(lengths.astype(np.uint32), heads, tails)
        self._heap_is_stale = True

    def rename_row(self, array: str, old: str, new: str) -> None:
        _rename(self.layout.rows[array], old, new)
        _rename(self._new_rows, (array, old), (array, new))

    def drop_row(self, array: str, row: str) -> None:
        if row in self.layout.rows[array]:
            self.arrange_rows(array, [kept for kept in self.layout.rows[array] if kept != row])
            self._new_rows.pop((array, row), None)
            self._heap_is_stale = True

    def arrange_rows(self, array: str, rows: list[str]) -> None:
        """Give the records just those rows, in that order. One that they did not have is empty."""
        old, had = self.read(array), self.layout.rows[array]
        others = [name for name in old.dtype.names or () if name != "rows"]
        fields = [(name, old.dtype[name]) for name in others]
        new = np.zeros(len(old), [*fields, ("rows", np.uint32, (len(rows), 2))])
        new[others] = old[others]
        for number, row in enumerate(had):
            if row in rows:
                new["rows"][:, rows.index(row)] = old["rows"][:, number]
        self.write(array, new)
        self.layout.rows[array] = {row: had.get(row, ElementType(np.dtype("u1"), NO_TAIL)) for row in rows}

    def rename_feature(self, old: str, new: str) -> None:
        for network in self.layout.networks.values():
            network.features = [new if name == old else name for name in network.features]

    def drop_feature(self, name: str) -> None:
        """Its weights are left behind, so lists may change."""
        self.rename_feature(name, "")

    def rename_member(self, enum: str, old: str, new: str) -> None:
        _rename(self.layout.enums[enum], old, new)

    def drop_flag(self, name: str) -> None:
        """It is cleared wherever it was set."""
        self.dropped_flags |= self.layout.enums["Flag"].pop(name, None) is not None

    def rename_record_field(self, old: str, new: str) -> None:
        self.layout.record_fields = [new if name == old else name for name in self.layout.record_fields]
        catalog = msgspec.msgpack.decode(self["catalog.records"].data)
        for publisher in catalog["publishers"].values():
            packed = publisher["records"]["packed"]
            for place, (merged, *rest) in enumerate(map(msgspec.msgpack.decode, packed)):
                _rename(merged["record"], old, new)
                _rename(merged["stamps"], old, new)
                packed[place] = msgspec.msgpack.encode([merged, *rest])
        self.write("catalog.records", np.frombuffer(msgspec.msgpack.encode(catalog), np.uint8))

    def drop_record_field(self, name: str) -> None:
        self.rename_record_field(name, "")

    def rebuild_heap(self) -> None:
        """If any row was written or dropped, make a heap of just the rows that there are now. O(heap)."""
        if not self._heap_is_stale:
            return
        tables, top = {array: self.read(array).copy() for array in self.layout.rows}, 1
        places = []
        for array, rows in self.layout.rows.items():
            for number, (row, element) in enumerate(rows.items()):
                spans = tables[array]["rows"][:, number]
                if (array, row) in self._new_rows:
                    spans[:, 1] = self._new_rows[array, row].lengths
                units = _block_units(spans[:, 1], element)
                spans[:, 0] = np.where(units > 0, top + units.cumsum() - units, 0)
                top += int(units.sum())
                places.append((array, row, spans))
        heap = np.zeros(top * HEAP_UNIT, np.uint8)
        for array, row, spans in places:
            _, heads, tails = self.read_rows(array, row)
            tails = np.empty(len(heads), NO_TAIL) if tails is None else tails
            blocks.write_blocks(heap, spans, _bytes_of(heads), _bytes_of(tails))
        header = self.read("model.header").copy()
        header["heap_top"], header["heap_free"], header["free_blocks"] = top, 0, 0
        for name, values in (tables | {"model.header": header, "model.heap": heap}).items():
            self.write(name, values)
        self._new_rows, self._heap_is_stale = {}, False


def _rename(named: dict[Any, Any], old: object, new: object) -> None:
    """In place, and in the same order."""
    items = [(new if name == old else name, value) for name, value in named.items()]
    named.clear()
    named.update(items)


def _with_name(dtype: np.dtype[Any], old: str, new: str | None) -> np.dtype[Any]:
    """The same bytes, with one field renamed or, for None, turned into padding."""
    first, _, rest = old.partition(".")
    fields = {name: field[:2] for name, field in (dtype.fields or {}).items()}
    if first not in fields:
        return dtype
    if rest:
        fields[first] = _with_name(fields[first][0], rest, new), fields[first][1]
    elif new is None:
        del fields[first]
    else:
        _rename(fields, first, new)
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
    )


def _block_units(lengths: NDArray[np.uint32], element: ElementType) -> NDArray[np.uint32]:
    units = np.empty(len(lengths), np.uint32)
    blocks.measure_blocks(lengths, element.head.itemsize + element.tail.itemsize, units)
    return units


def _bytes_of(values: Array) -> NDArray[np.uint8]:
    """[element, byte], sharing the memory of contiguous values."""
    return np.ndarray((len(values), values.itemsize), np.uint8, np.ascontiguousarray(values))
