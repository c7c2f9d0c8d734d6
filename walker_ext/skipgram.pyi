import numpy as np
from numpy.typing import NDArray

def train_online(
    inputs: NDArray[np.float32],
    outputs: NDArray[np.float32],
    rates: NDArray[np.float32],
    walks: NDArray[np.int32],
    seeds: NDArray[np.uint64],
    noise: NDArray[np.int32],
    noise_rows: NDArray[np.int64],
    window: int,
) -> None: ...
def train_offline(
    inputs: NDArray[np.float32],
    outputs: NDArray[np.float32],
    tokens: NDArray[np.int32],
    offsets: NDArray[np.int64],
    seeds: NDArray[np.uint64],
    noise: NDArray[np.int32],
    keep: NDArray[np.float32],
    window: int,
    first_rate: float,
    last_rate: float,
) -> None: ...
