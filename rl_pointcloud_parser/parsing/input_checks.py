"""Tell when a cloud plainly does not suit a model, whose labels would then be wrong."""

import numpy as np

from ..models.choice import wrong_model
from .features import Grid
from .points import Points

_LEAST_POINTS = 1000  # fewer say too little


def check_input(points: Points, grid: Grid, voxel_size: float) -> str | None:
    """What seems to be wrong, with the remedy; None if nothing plainly is."""
    if len(points.rows) < _LEAST_POINTS:
        return None
    sample = points.xyz[:: len(points.xyz) // 500 + 1] * voxel_size
    ordered, tail = np.sort(sample, axis=0), len(sample) // 100
    x, y, z = (ordered[-1 - tail] - ordered[tail]).tolist()
    neighbours = grid.levels[0].neighbours[:: len(grid.xyz) // 100 + 1]
    if max(x, y) > 1000 and (neighbours >= 0).sum() < 1.2 * len(neighbours):
        return (
            "this cloud spans kilometres and its points lie far apart: if it is in millimetres, "
            "scale it to metres (`scale` 0.001)"
        )
    if z > 6 and y < min(x, z) / 2:
        return "this cloud is tall and thin along y: if y is its vertical, level it (`up` y or -y)"
    return wrong_model(sample, (x, y, z), voxel_size)
