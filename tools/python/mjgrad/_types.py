"""The array types of the annotations."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Arrays: TypeAlias = tuple[Array, ...]

# Arrays to write into, one for each output. None allocates them.
Out: TypeAlias = Sequence[Array] | None

__all__ = ["Array", "ArrayLike", "Arrays", "Out"]
