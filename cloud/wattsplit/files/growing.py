"""An array that is filled block by block."""

import numpy as np
from numpy.typing import DTypeLike, NDArray


class GrowingArray:
    """Room that is never written to takes no memory, so a generous guess costs nothing and saves every copy."""

    def __init__(self, dtype: DTypeLike, expected_rows: int) -> None:
        self._room = np.empty(expected_rows, dtype)
        self._rows = 0

    def extend(self, values: NDArray) -> None:
        end = self._rows + len(values)
        if end > len(self._room):
            filled, self._room = self.filled(), np.empty(2 * end, self._room.dtype)
            self._room[: self._rows] = filled
        self._room[self._rows : end] = values
        self._rows = end

    def filled(self) -> NDArray:
        return self._room[: self._rows]
