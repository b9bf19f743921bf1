"""The array types of the whole package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


Floats = NDArray[np.float64]


Integers = NDArray[np.intp]


Flags = NDArray[np.bool_]
