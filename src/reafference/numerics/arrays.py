"""Names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def for_kernel(values: Any) -> Floats:
    """`values` as writable C-ordered float64, the one array type that kernels are compiled for."""
    array = np.asarray(values, np.float64, order="C")
    return array if array.flags.writeable else array.copy()


def all_finite(values: Any) -> bool:
    """``np.isfinite(values).all()``, without an array of flags as long as the values."""
    return all(np.isfinite(values[at : at + 2**14]).all() for at in range(0, len(values), 2**14))
