import json
import os
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from xxhash import xxh3_64_intdigest

from stream_app import CowatchError
from stream_app.storage import Snapshot
from stream_app.storage._format import (
    FORMAT,
    MAGIC,
    PREAMBLE,
    PREAMBLE_SIZE,
    DamagedError,
    SnapshotReader,
    write_snapshot,
)

SNAPSHOT = Snapshot("7", 1798761600.5, 0, {"events": 3}, {"offsets": {"0": 2**62}})
META = {"clock": float("-inf"), "hash": 2**64 - 1, "names": ["é", "映画"]}
ARRAYS = {
    "links": np.arange(24, dtype=np.int32).reshape(6, 4),
    "none": np.empty((0, 3)),
    "on": np.array(True),
}
ODD_VALUES = [
    None,
    -1,
    0,
    2**31,
    2**64,
    10**400,
    1e308,
    float("nan"),
    "",
    "|O8",
    "<f3",
    "<i8\n",
    "|S99999999999",
]
ODD_VALUES += ["\ud800", [], {}, [0, 2**62], [0, 2**70], [1] * 100, [[]], True]


def write(path, contents=ARRAYS):
    with path.open("wb") as file:
        write_snapshot(file, SNAPSHOT, META, contents)
    return path.read_bytes()


def read(path):
    with path.open("rb") as file:
        reader = SnapshotReader(file)
        reader.verify()
        return reader.snapshot, reader.meta(), {name: array.copy() for name, array in reader.items()}


def seal(body, index, format_version=FORMAT):
    """A file whose preamble vouches for whatever index it is given."""
    fields = PREAMBLE.pack(MAGIC, format_version, len(body), len(index), xxh3_64_intdigest(index))
    return fields + xxh3_64_intdigest(fields).to_bytes(8, "little") + body[PREAMBLE_SIZE:] + index


def split(data):
    offset = PREAMBLE.unpack_from(data)[2]
    return data[:offset], data[offset:]


PLAIN = st.sampled_from(["?", "u1", "i2", "i4", "u8", "f2", "f4", "f8", "S5"])


@given(
    st.dictionaries(st.text(), arrays.arrays(PLAIN, arrays.array_shapes(min_dims=0, min_side=0)), max_size=4)
)
def test_what_is_written_is_read_back(tmp_path_factory, contents):
    path = tmp_path_factory.getbasetemp() / "round-trip.snapshot"
    size = len(write(path, contents))
    snapshot, meta, found = read(path)
    assert (snapshot.version, snapshot.position, snapshot.size, meta) == ("7", SNAPSHOT.position, size, META)
    assert {name: (array.dtype, array.shape, array.tobytes()) for name, array in found.items()} == {
        name: (array.dtype, array.shape, array.tobytes()) for name, array in contents.items()
    }


def test_arrays_longer_than_a_chunk_are_read_back(tmp_path):
    contents = {"odd": np.ones(4099, np.uint8), "long": np.arange(300_001)}
    write(tmp_path / "s", contents)
    np.testing.assert_equal(read(tmp_path / "s")[2], contents)


def test_objects_are_never_written(tmp_path):
    with pytest.raises(TypeError, match="cannot hold"):
        write(tmp_path / "s", {"objects": np.array([{}])})


def test_any_changed_byte_and_any_cut_is_damage(tmp_path):
    good = write(path := tmp_path / "s")
    for at in range(len(good)):
        for data in (good[:at], good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :]):
            path.unlink()
            path.write_bytes(data)
            with pytest.raises(DamagedError):
                read(path)


def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path):
    body, _ = split(write(path := tmp_path / "s"))
    path.write_bytes(seal(body, b"who knows", format_version=FORMAT + 1))
    with pytest.raises(CowatchError, match=rf"format {FORMAT + 1}.*upgrade") as caught:
        read(path)
    assert not isinstance(caught.value, DamagedError)


def splice(rng, data):
    start = rng.randrange(len(data))
    filler = rng.choice(
        [rng.randbytes(rng.randrange(9)), b"[" * 100_000, bytes(64), data[start // 2 : start]]
    )
    return data[:start] + filler + data[start + rng.randrange(9) :]


def mutate(rng, node):
    """Put an odd value somewhere in a JSON tree."""
    if not node or not isinstance(node, dict | list) or rng.random() < 0.05:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = mutate(rng, node[key])
    return node


def test_the_reader_survives_fuzzing_even_behind_good_checksums(tmp_path):
    good = write(path := tmp_path / "s")
    body, index = split(good)
    rng, outcomes = random.Random(0), set()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 700))):
        spliced = splice(rng, good)
        for data in (
            spliced,
            seal(body, splice(rng, index)),
            seal(body, json.dumps(mutate(rng, json.loads(index))).encode()),
        ):
            path.unlink()
            path.write_bytes(data)
            try:
                found = read(path)[2]
            except DamagedError:
                outcomes.add("refused")
            else:
                outcomes.add("read")
                assert data is not spliced or data == good
                assert all(array.nbytes < len(data) and not array.dtype.hasobject for array in found.values())
    assert outcomes == {"refused", "read"}
