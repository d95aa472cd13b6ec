"""Labels as the classification codes of the LAS standard (ASPRS)."""

import numpy as np

from ..cloud import INVALID
from ..scene import Scene

# The standard has no code for vehicles, people or furniture: they are 1, unclassified.
_ASPRS = {"road": 11, "sidewalk": 2, "terrain": 2, "floor": 2, "vegetation": 3, "building": 6}
_SHRUB, _TREE = 0.5, 2.0  # metres above which low vegetation (3) is medium (4) and high (5)


def asprs_codes(scene: Scene, before: np.ndarray | None) -> np.ndarray:
    """(N,) uint8 code of each point. One that took no part keeps the code that it had `before`."""
    codes = np.ones(256, np.uint8)
    codes[: len(scene.classes)] = [_ASPRS.get(name, 1) for name in scene.classes]
    found = codes[scene.labels]
    plants = found == _ASPRS["vegetation"]
    found[plants] += np.digitize(scene.height[plants], (_SHRUB, _TREE)).astype(np.uint8)
    if before is not None and before.shape == found.shape and before.dtype.kind in "fiu":
        kept = (scene.labels == INVALID) & (before >= 0) & (before <= 255)
        found[kept] = before[kept]
    return found
