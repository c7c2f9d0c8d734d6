import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Tables

def prepare_examples(tables: Tables, histories: bool) -> int: ...
def choose_examples(
    tables: Tables, list_share: float, history_share: float, examples: NDArray[np.int32]
) -> int: ...
def learn(tables: Tables, memory: NDArray[np.uint8], examples: NDArray[np.int32]) -> None: ...
