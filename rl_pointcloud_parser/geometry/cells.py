"""The earlier name of `voxels`, which the simulator still imports."""

from .voxels import NO_CELL, number_cells

__all__ = ["NO_CELL", "number_cells"]
