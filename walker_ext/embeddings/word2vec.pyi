import numpy as np
from numpy.typing import NDArray

MAX_NEGATIVES: int

def train(
    inputs: NDArray[np.float32],
    outputs: NDArray[np.float32],
    tokens: NDArray[np.int32],
    offsets: NDArray[np.int64],
    table: NDArray[np.int32],
    keep: NDArray[np.float32],
    window: int,
    negatives: int,
    rate: float,
    seed: int,
    register: int = ...,
) -> None: ...
