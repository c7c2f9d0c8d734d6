import numpy as np
from numpy.typing import NDArray

def train_online(
    inputs: NDArray[np.float32],
    outputs: NDArray[np.float32],
    rates: NDArray[np.float32],
    walks: NDArray[np.int32],
    seeds: NDArray[np.uint64],
    table: NDArray[np.int32],
    table_rows: NDArray[np.int64],
    window: int,
) -> None: ...
