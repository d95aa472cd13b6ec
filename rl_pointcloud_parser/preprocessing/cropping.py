"""Leave out the points that the user's settings exclude, and tell when too few are left."""

from collections import deque
from collections.abc import Sequence
from statistics import median

import numpy as np

from ..geometry.validity import NEAREST_RETURN, is_return
from ..jit import kernel
from .scan import Scan

_COVER = 0.2  # metres; returns from a lid, a hand or mud on the lens show nothing beyond it
_FEWEST_POINTS = 10
_LEAST_SHARE = 0.01  # of a sensor's rays. A LiDAR in an open field still gets a tenth back.
_REMEMBERED_SCANS = 50


def crop(scan: Scan, box: Sequence[float], max_range: float) -> tuple[np.ndarray, int, int]:
    """The scan's (N, 3) points with NaN for those left out, and two counts.

    Those are of the returns from beyond any cover, before and after.

    Args:
        box: Least x, y, z and then greatest, in the robot's frame; all zeros for none.
        max_range: Metres from the sensor; 0 for no limit.
    """
    xyz = np.array(scan.cloud.xyz, order="C")
    extrinsic = np.eye(4) if scan.extrinsic is None else np.ascontiguousarray(scan.extrinsic)
    measured = xyz if scan.skewed is None else np.require(scan.skewed, xyz.dtype, ["C", "W"])
    returns, kept = _blank(xyz, measured, max_range or np.inf, extrinsic, np.array(box, float))
    return xyz, returns, kept


class BlindnessCheck:
    """Tells a sensor that is covered, or still starting, from one that sees little."""

    def __init__(self) -> None:
        self._counts: deque[int] = deque(maxlen=_REMEMBERED_SCANS)

    def why_blind(self, rows: int, returns: int, kept: int) -> str:
        """Why a scan says nothing of its surroundings; "" if it does.

        Args:
            rows, returns, kept: Of the cloud; those that are usable; and those left by `crop`.
        """
        # Some drivers leave missed returns out, so only earlier scans show how many rays there are.
        rays = max(rows, median(self._counts or [0]))
        enough = max(_FEWEST_POINTS, _LEAST_SHARE * rays)
        if kept >= enough:
            self._counts.append(kept)
            return ""
        if returns >= enough:
            return f"crop_box and max_range leave only {kept:,} of {returns:,} points."
        return f"the last cloud had {returns:,} usable points: is the sensor covered, or starting?"


@kernel
def _blank(
    xyz: np.ndarray, measured: np.ndarray, max_range: float, extrinsic: np.ndarray, box: np.ndarray
) -> tuple[int, int]:
    returns = kept = 0
    for i in range(len(xyz)):
        x, y, z = measured[i, 0], measured[i, 1], measured[i, 2]
        squared = x * x + y * y + z * z
        usable, inside = is_return(x, y, z, NEAREST_RETURN), box[0] < box[3]
        for axis in range(3 if inside else 0):
            row = extrinsic[axis]
            inside &= box[axis] <= row[0] * x + row[1] * y + row[2] * z + row[3] <= box[axis + 3]
        seeing = usable and squared > _COVER**2
        returns += seeing
        if usable and not inside and squared <= max_range**2:
            kept += seeing
        else:
            xyz[i, 0] = np.nan
    return returns, kept
