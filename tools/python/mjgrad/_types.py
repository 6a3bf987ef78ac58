"""The array types of the annotations."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Arrays: TypeAlias = tuple[Array, ...]

# Arrays to write into, one for each output. None allocates them.
Out: TypeAlias = Sequence[Array] | None

# time_of_impact, eps, centered, smooth and reach, as the extension takes them.
StepOptions: TypeAlias = tuple[bool, float, bool, bool, float]

__all__ = ["Array", "ArrayLike", "Arrays", "Out", "StepOptions"]
