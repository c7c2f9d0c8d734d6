import numpy as np
from numpy.typing import NDArray

ROW: np.dtype[np.void]
CHOICE: np.dtype[np.void]
OPEN_FILTER: NDArray[np.uint64]

def build_choices(
    offsets: NDArray[np.int64], targets: NDArray[np.int32], weights: NDArray[np.float32]
) -> tuple[NDArray[np.void], NDArray[np.void]]: ...
def build_bloom_filter(rows: NDArray[np.void], choices: NDArray[np.void]) -> NDArray[np.uint64]: ...
def walk(
    rows: NDArray[np.void],
    choices: NDArray[np.void],
    starts: NDArray[np.int32],
    seeds: NDArray[np.uint64],
    out: NDArray[np.int32],
    p: float = 1.0,
    q: float = 1.0,
    bloom: NDArray[np.uint64] = ...,
) -> None: ...
