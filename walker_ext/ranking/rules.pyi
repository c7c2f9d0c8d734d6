from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from walker_ext.ranking.search import NewestSearch, PopularSearch

class CompiledRules:
    def __init__(
        self,
        popular: PopularSearch,
        publisher: int,
        facets: tuple[int, int],
        allowed: NDArray[np.uint64] | None,
        boosts: Sequence[tuple[NDArray[np.uint64], float]],
        caps: Sequence[tuple[int, int]],
    ) -> None: ...
    def rank_only(self, candidates: NDArray[np.int32], keep_order: bool) -> None: ...
    def rank_newest(self, search: NewestSearch, now: float) -> None: ...
