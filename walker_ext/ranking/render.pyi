import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Kind, Tables

REASONS: dict[int, str]

def render_lists(
    tables: Tables,
    kind: Kind,
    sources: NDArray[np.int32],
    picks: NDArray[np.void],
    lengths: NDArray[np.int32],
    version: bytes,
    as_of: float,
) -> bytes: ...
def render_values(
    tables: Tables,
    kind: Kind,
    sources: NDArray[np.int32],
    picks: NDArray[np.void],
    lengths: NDArray[np.int32],
    version: bytes,
    as_of: float,
) -> list[bytes | None]: ...
def render_neighbors(tables: Tables, picks: NDArray[np.void], length: int) -> bytes: ...
def render_names(tables: Tables, videos: NDArray[np.int32]) -> bytes: ...
