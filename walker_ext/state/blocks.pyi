import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Tables

HEAP_UNIT: int  # bytes

def measure_blocks(lengths: NDArray[np.uint32], width: int, units: NDArray[np.uint32]) -> None: ...
def move_blocks(
    source: Tables, target: Tables, at: NDArray[np.uint32], units: NDArray[np.uint32]
) -> None: ...
def read_blocks(
    heap: NDArray[np.uint8],
    spans: NDArray[np.uint32],
    all_heads: NDArray[np.uint8],
    all_tails: NDArray[np.uint8],
) -> None: ...
def write_blocks(
    heap: NDArray[np.uint8],
    spans: NDArray[np.uint32],
    all_heads: NDArray[np.uint8],
    all_tails: NDArray[np.uint8],
) -> None: ...
