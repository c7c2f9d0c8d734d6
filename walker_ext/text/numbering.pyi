from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class IdNumbering:
    def ids(self) -> list[str]: ...
    def number(self, ids: Sequence[str]) -> NDArray[np.int32]: ...
