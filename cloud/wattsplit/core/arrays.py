"""The kinds of array that are passed around."""

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]  # Unix milliseconds
Indices = NDArray[np.int64]  # places in another array
Ids = NDArray[np.int64]  # of appliances
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
