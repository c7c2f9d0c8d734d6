import numpy as np
from numpy.typing import NDArray

def running_leaders(
    cell_row: NDArray[np.int32],
    cell_video: NDArray[np.int32],
    cells: NDArray[np.int32],
    log_weights: NDArray[np.float64],
    query_rows: NDArray[np.int32],
    query_after: NDArray[np.int64],
    rows: int,
    k: int,
) -> NDArray[np.int32]:
    """The k heaviest videos of a row of a growing sparse table, at given points of its growth.

    Addition i puts exp(log_weights[i]) in cell `cells[i]`. Query j reads row `query_rows[j]` after the first
    `query_after[j]` additions, which must not decrease. Returns [queries, k], padded with -1; of equal cells
    the one raised last leads. O((additions + queries) · k).
    """

def fill_lists(lists: NDArray[np.int32], filler: NDArray[np.int32], banned: NDArray[np.int32]) -> None:
    """Fill the -1s that end each list, in place, from its row of `filler`, less repeats and `banned`'s."""
