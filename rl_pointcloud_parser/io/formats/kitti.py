"""The headerless `.bin` scans of KITTI and nuScenes."""

from pathlib import Path

import numpy as np

from ...cloud import Table
from ...errors import InputError
from ..hints import Hints
from ..limits import check_count

_KITTI = ("x", "y", "z", "intensity")
_NUSCENES = (*_KITTI, "ring")


def read(path: Path, _: Hints) -> Table:
    """Rows of four or five float32. Nothing states which, so the values must show it."""
    size = path.stat().st_size
    check_count(size // 16, 0, size // 16)
    values = np.fromfile(path, "<f4")
    for names in (_NUSCENES, _KITTI):
        if size % (4 * len(names)):
            continue
        rows = values.reshape(-1, len(names))
        # At the wrong width, coordinates land in the last columns: negative, and not whole.
        extras, rings = np.nan_to_num(rows[:, 3:]), np.nan_to_num(rows[:, 4:])
        if ((extras >= 0) & (extras <= 65535)).all() and (rings == np.rint(rings)).all():
            return Table(dict(zip(names, rows.T, strict=True)))
    raise InputError(
        f"its {size:,} bytes are neither KITTI rows (float32 x y z intensity) nor nuScenes rows "
        "(and ring): it is cut off, or has another layout; save that as .npy or .pcd"
    )
