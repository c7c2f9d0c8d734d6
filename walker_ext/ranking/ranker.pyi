import numpy as np
from numpy.typing import NDArray

from walker_ext.state.tables import Kind, Tables

WORKSPACE_BYTES: int

def rank_lists(
    tables: Tables,
    memory: NDArray[np.uint8],
    kind: Kind,
    sources: NDArray[np.int32],
    picks: NDArray[np.void],
    lengths: NDArray[np.int32],
) -> None: ...
def keep_changed(
    tables: Tables,
    kind: Kind,
    sources: NDArray[np.int32],
    picks: NDArray[np.void],
    lengths: NDArray[np.int32],
    changed: NDArray[np.uint8],
) -> None: ...
def last_features(memory: NDArray[np.uint8]) -> dict[int, list[float]]: ...
def rank_request(
    tables: Tables,
    memory: NDArray[np.uint8],
    publisher: int,
    watched: NDArray[np.int32],
    personal: bool,
    exclude_watched: bool,
    scoring: int,
    facets: tuple[int, int],
    country: int,
    wanted_tags: bytes,
    unwanted_tags: bytes,
    picks: NDArray[np.void],
) -> int: ...
def prepare_lessons(tables: Tables, histories: bool) -> int: ...
def choose_lessons(
    tables: Tables, list_share: float, history_share: float, lessons: NDArray[np.int32]
) -> int: ...
def learn(tables: Tables, memory: NDArray[np.uint8], lessons: NDArray[np.int32]) -> None: ...
