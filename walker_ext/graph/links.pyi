import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Tables

def size_summaries(tables: Tables, videos: NDArray[np.int32]) -> None: ...
def summarize(tables: Tables, videos: NDArray[np.int32]) -> None: ...
def export_links(
    tables: Tables, videos: NDArray[np.int32], targets: NDArray[np.int32], counts: NDArray[np.float32]
) -> None: ...
