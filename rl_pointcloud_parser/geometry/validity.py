"""Which points count: valid ones in any cloud, and returns in a sensor's own frame.

Both rules take x, y and z, and are for kernels. `Cloud.valid` and `returns` apply them to arrays.
"""

import numpy as np

from ..jit import inlined_kernel

NEAREST_RETURN = 0.05  # metres; drivers report a missed return at or beside the sensor

_FILLER = 1e4  # metres; some drivers report a missed return as a point this far off


@inlined_kernel
def is_valid_within(x: float, y: float, z: float, limit: float) -> bool:
    """`cloud.is_valid` in two comparisons, for a point whose |x| + |y| + |z| is under `limit`."""
    size = abs(x) + abs(y) + abs(z)
    return (size > 0) & (size < limit)


@inlined_kernel
def is_return(x: float, y: float, z: float, nearest: float) -> bool:
    """Whether a point is finite, and more than `nearest` metres from the sensor."""
    squared = x * x + y * y + z * z
    return (squared > nearest**2) & (squared < np.inf)


def returns(xyz: np.ndarray) -> np.ndarray:
    """(K,) bool: which of a sensor's (K, 3) points are returns, and no driver's filler."""
    near = np.abs(xyz).max(axis=1, initial=0) < _FILLER
    with np.errstate(over="ignore"):
        return near & is_return.py_func(*xyz.T, NEAREST_RETURN)
