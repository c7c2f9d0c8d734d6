import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Tables

NEAR_WIDTH: int

def plan_walks(
    tables: Tables,
    due: NDArray[np.int32],
    walks: int,
    maintenance: float,
    starts: NDArray[np.int32],
    seeds: NDArray[np.uint64],
    table_rows: NDArray[np.int64],
    searches: NDArray[np.int32],
) -> tuple[int, int, int]: ...
def width(tables: Tables, publisher: int) -> int: ...
def search(
    tables: Tables, sources: NDArray[np.int32], among: NDArray[np.int32] | None, found: NDArray[np.int32]
) -> None: ...
def keep_near(tables: Tables, sources: NDArray[np.int32], found: NDArray[np.int32]) -> None: ...
