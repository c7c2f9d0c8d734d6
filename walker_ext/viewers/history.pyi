import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Tables

def expire(tables: Tables, start: int, stop: int, emptied: NDArray[np.uint8]) -> None: ...
def read_history(tables: Tables, slot: int) -> list[tuple[int, float | None, float]]: ...
def renumber_histories(
    tables: Tables, viewers: NDArray[np.int32], moves: NDArray[np.int32], serials: NDArray[np.uint32]
) -> None: ...
