"""Copies a saved model into another layout, by name. The new gets its default; the unknown is refused."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stream_app.model.state.memory import Array
from stream_app.storage.layout.description import NetworkShape, SnapshotLayout
from stream_app.storage.layout.saved import RowValues, SavedModel

_COPIES_OF_WEIGHTS = 3  # see `row_length` in walker_ext/ranking/network.pxd


def convert(saved: SavedModel, wanted: SnapshotLayout) -> None:
    """Raises ValueError, which names the first thing that `wanted` has no place for."""
    _require_known("the constant", saved.layout.constants, wanted.constants)
    for name, value in saved.layout.constants.items():
        if value != wanted.constants[name]:
            raise ValueError(f"its {name} is {value}, not {wanted.constants[name]}")
    _require_known("the array", saved.layout.arrays, wanted.arrays)
    _convert_networks(saved, wanted)
    _convert_rows(saved, wanted)
    saved.rebuild_heap()
    for name, dtype in list(saved.layout.arrays.items()):
        if dtype != wanted.arrays[name]:
            saved.write(name, _converted(saved.read(name), wanted.arrays[name], name))
    _convert_enums(saved, wanted)
    _require_known("the catalogue's field", saved.layout.record_fields, wanted.record_fields)
    saved.layout = wanted


def _require_known(what: str, saved: Iterable[str], known: Iterable[str]) -> None:
    """A name of "" is one that a migration has dropped."""
    if unknown := sorted(set(saved) - {"", *known}):
        raise ValueError(f"{what} {unknown[0]} is unknown")


def _converted(values: Array, dtype: np.dtype[Any], name: str) -> Array:
    converted = np.zeros(values.shape, dtype)
    _copy_fields(values, converted, name)
    return converted


def _copy_fields(source: Array, target: Array, name: str) -> None:
    if source.dtype.names and target.dtype.names:
        _require_known(f"in {name}, the field", source.dtype.names, target.dtype.names)
        for field in source.dtype.names:
            _copy_fields(source[field], target[field], f"{name}.{field}")
    elif (source.dtype, source.shape) == (target.dtype, target.shape):
        target[...] = source
    else:
        raise ValueError(f"{name} is {_type_of(source)}, not {_type_of(target)}")


def _type_of(values: Array) -> str:
    return str(values.dtype) + "".join(f"[{length}]" for length in values.shape[1:])


def _convert_rows(saved: SavedModel, wanted: SnapshotLayout) -> None:
    _require_known("the table", saved.layout.rows, wanted.rows)
    for array, had in list(saved.layout.rows.items()):
        rows = wanted.rows[array]
        _require_known(f"in {array}, the row", had, rows)
        for row in [row for row in had if had[row] != rows[row]]:
            lengths, heads, tails = saved.read_rows(array, row)
            element, name = rows[row], f"{array}.{row}"
            if tails is not None:
                tails = _converted(tails, element.tail, name)
            elif element.tail.itemsize:
                tails = np.zeros(len(heads), element.tail)
            saved.write_rows(array, row, RowValues(lengths, _converted(heads, element.head, name), tails))
        if list(had) != list(rows):
            saved.arrange_rows(array, list(rows))


def _convert_networks(saved: SavedModel, wanted: SnapshotLayout) -> None:
    """A new feature has no weight in either layer, so that it changes no score until it is learned."""
    _require_known("the ranker", saved.layout.networks, wanted.networks)
    for row, old in saved.layout.networks.items():
        new = wanted.networks[row]
        if old == new:
            continue
        _require_known("the ranker's feature", old.features, new.features)
        if old.hidden != new.hidden:
            raise ValueError(f"{row} has {old.hidden} hidden units, not {new.hidden}")
        lengths, values, _ = saved.read_rows("model.publishers", row)
        before = values.view(_weights_type(old))
        after = np.zeros(len(before), _weights_type(new))
        kept = [number for number, name in enumerate(old.features) if name]
        places = [new.features.index(old.features[number]) for number in kept]
        for part in ("first_layer", "linear"):
            after[part][:, places] = before[part][:, kept]
        after[["biases", "outputs"]] = before[["biases", "outputs"]]
        length = _COPIES_OF_WEIGHTS * after.itemsize // values.itemsize
        saved.write_rows(
            "model.publishers", row, RowValues(np.sign(lengths) * length, after.view(np.float32))
        )


def _weights_type(network: NetworkShape) -> np.dtype[np.void]:
    features, hidden = len(network.features), network.hidden
    shapes = {
        "first_layer": (features, hidden),
        "biases": (hidden,),
        "outputs": (hidden,),
        "linear": (features,),
    }
    return np.dtype([(part, np.float32, shape) for part, shape in shapes.items()])


def _convert_enums(saved: SavedModel, wanted: SnapshotLayout) -> None:
    _require_known("the enum", saved.layout.enums, wanted.enums)
    numbers = {}
    for enum, members in saved.layout.enums.items():
        _require_known(f"the {enum}", members, wanted.enums[enum])
        numbers[enum] = {number: wanted.enums[enum][name] for name, number in members.items()}
    if saved.layout.enums == wanted.enums and not saved.dropped_flags:
        return
    for array in saved.layout.rows:
        records = saved.read(array).copy()
        flags = records["flags"] if array == "model.publishers" else records["id"]["flags"]
        flags[:] = sum((flags & old != 0) * new for old, new in numbers["Flag"].items())
        if array == "model.publishers":
            records["scoring"] = [numbers["Scoring"][old] for old in records["scoring"].tolist()]
        saved.write(array, records)
    for removal in saved.meta["capacity"]["removals"]:
        removal[0] = numbers["Kind"][removal[0]]
