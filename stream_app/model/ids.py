"""Ids as the model knows them: 64-bit hashes, and then slots."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from walker_ext.text.columns import integers

Slots = NDArray[np.int32]

_EMPTY = xxh3_64_intdigest(b"")
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # odd, so that a product with it loses nothing


def hash_id(text: str) -> int:
    """Stable across machines and releases. The empty id gives 0."""
    return xxh3_64_intdigest(text.encode()) ^ _EMPTY


def shard_of(publisher: str, shards: int) -> int:
    return xxh3_64_intdigest(publisher.encode()) % shards


def hash_ids(ids: Sequence[str]) -> NDArray[np.uint64]:
    """`hash_id` of each."""
    return hash_encoded(map(str.encode, ids), len(ids))


def hash_encoded(ids: Iterable[bytes], count: int) -> NDArray[np.uint64]:
    return integers(xxh3_64_intdigest, ids, count).view(np.uint64) ^ np.uint64(_EMPTY)


def hash_pairs(publishers: NDArray[np.uint64], ids: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One number for each publisher's video or viewer, from the hashes of both."""
    return publishers * _SPREAD + ids


def hash_labels(labels: Sequence[str]) -> bytes:
    """Packed hashes of countries or tags, which match in any letter case."""
    return hash_ids([label.casefold() for label in labels]).tobytes() if labels else b""


def hash_facet(value: str, facet: int) -> int:
    """A country (facet 0) or a device (1) in 32 bits, the last of which is the facet. Unknown is 0."""
    return hash_id(value.casefold()) & 0xFFFFFFFE | facet if value else 0
