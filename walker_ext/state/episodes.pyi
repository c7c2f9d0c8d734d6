import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Tables

def link_episodes(
    tables: Tables, kind: int, videos: NDArray[np.int32], targets: NDArray[np.int32]
) -> None: ...
