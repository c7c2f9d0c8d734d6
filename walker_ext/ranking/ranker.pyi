from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from walker_ext.ranking.rules import CompiledRules
from walker_ext.state.tables import Kind, Scoring, Tables

HIDDEN_UNITS: tuple[int, int]  # of the list ranker and the history ranker
WORKSPACE_BYTES: int

class Request(Protocol):
    @property
    def publisher(self) -> int: ...
    @property
    def named(self) -> NDArray[np.int32]: ...
    @property
    def viewer(self) -> int: ...
    @property
    def is_for_video(self) -> bool: ...
    @property
    def now(self) -> float: ...
    @property
    def exclude_watched(self) -> bool: ...
    @property
    def scoring(self) -> Scoring | None: ...

def rank_lists(
    tables: Tables,
    memory: NDArray[np.uint8],
    kind: Kind,
    sources: NDArray[np.int32],
    picks: NDArray[np.void],
    lengths: NDArray[np.int32],
    rules: CompiledRules | None = ...,
) -> None: ...
def keep_changed(
    tables: Tables,
    kind: Kind,
    sources: NDArray[np.int32],
    picks: NDArray[np.void],
    lengths: NDArray[np.int32],
    changed: NDArray[np.uint8],
) -> None: ...
def last_features(memory: NDArray[np.uint8], personal: bool = ...) -> dict[int, list[float]]: ...
def rank_request(
    tables: Tables, memory: NDArray[np.uint8], request: Request, rules: CompiledRules, picks: NDArray[np.void]
) -> int: ...
def continuations(tables: Tables, memory: NDArray[np.uint8], request: Request) -> list[tuple[int, bool]]: ...
