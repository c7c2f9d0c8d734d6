import numpy as np
from numpy.typing import NDArray

ENTRY: np.dtype[np.void]
DOCUMENT: np.dtype[np.void]
CHAIN: np.dtype[np.void]
ROW_TERMS: int
MATCHES: int

def extract(
    codes: NDArray[np.uint32], rows: NDArray[np.int32], documents: NDArray[np.void], entries: NDArray[np.void]
) -> None: ...

class Postings:
    def __init__(
        self, documents: NDArray[np.void], entries: NDArray[np.void], chains: NDArray[np.void]
    ) -> None: ...
    def rehash(self, old: NDArray[np.void]) -> None: ...
    def link(self, rows: NDArray[np.int32]) -> int: ...
    def unlink(self, rows: NDArray[np.int32]) -> int: ...
    def mark_nearby(
        self, rows: NDArray[np.int32], sizes: NDArray[np.float32], marks: NDArray[np.uint8]
    ) -> None: ...
    def match(
        self,
        rows: NDArray[np.int32],
        sizes: NDArray[np.float32],
        found: NDArray[np.int32],
        onward: NDArray[np.float32],
        back: NDArray[np.float32],
    ) -> None: ...

def offer(
    neighbors: NDArray[np.int32],
    scores: NDArray[np.float32],
    rows: NDArray[np.int32],
    slots: NDArray[np.int32],
    offers: NDArray[np.float32],
) -> None: ...
