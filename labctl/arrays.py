"""Names for the array types that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Levels = NDArray[np.uint8]
Mirrors = NDArray[np.bool_]
Counts = NDArray[np.uint16]
