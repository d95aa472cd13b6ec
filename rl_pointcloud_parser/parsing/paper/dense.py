"""The paper's dense voxel grid, of position and mean colour, and the windows cut from it."""

import torch
from torch import Tensor

from ...errors import InputError
from ..features import COLOUR, Grid
from ..localizer.agent import STAY

UNIT = 2  # voxels in a cell's side, which is also one move of a face
CHANNELS = 6
_MOST_CELLS = 20_000_000
_SCALE = 10  # cells; keeps a position near 1


class DenseGrid:
    """The voxels that no class has taken yet. An empty cell is all zeros.

    A window is a (6,) extents from the grid's corner: minus its least cell, then its bounds above.

    Attributes:
        cells: (M, 3) of each voxel.
        corner: (3,) of cell 0, in voxels.
        left: (M,) bool, the voxels that are still there.
    """

    def __init__(self, grid: Grid, left: Tensor) -> None:
        self.corner = grid.xyz.amin(0).floor()
        self.cells = ((grid.xyz - self.corner) / UNIT).long()
        self.shape = self.cells.amax(0) + 1
        if self.shape.prod() > _MOST_CELLS:
            raise InputError(
                f"the paper's method holds up to {_MOST_CELLS:,} cells, and this cloud spans "
                f"{int(self.shape.prod()):,}: give it one room"
            )
        position = torch.cat([self.cells[:, :2] + 0.5, grid.height[:, None] / UNIT], 1) / _SCALE
        # Black must differ from empty.
        self._values = torch.cat([position, grid.inputs[:, COLOUR] / 2 + 1.5], 1)
        self._least = torch.cat([1 - self.shape, torch.ones_like(self.shape)])
        self._most = torch.cat([torch.zeros_like(self.shape), self.shape])
        self.left = left.clone()
        self.remove(self.cells[:0, 0])

    def remove(self, rows: Tensor) -> None:
        """Take these voxels out of the scene."""
        self.left[rows] = False
        x, y, z = self.cells[self.left].T
        values = torch.nn.functional.pad(self._values[self.left], (0, 1), value=1)
        sums = values.new_zeros(*self.shape.tolist(), CHANNELS + 1)
        sums.index_put_((x, y, z), values, accumulate=True)
        self._means = (sums / sums[..., -1:].clamp(min=1)).permute(3, 0, 1, 2).contiguous()

    def crop(self, extents: Tensor) -> Tensor:
        """(CHANNELS, X, Y, Z) cells of a window, with x and y from its middle."""
        x0, y0, z0, x1, y1, z1 = extents.abs().tolist()
        cells = self._means[:, x0:x1, y0:y1, z0:z1]
        middle = cells.new_tensor([x0 + x1, y0 + y1, 0, 0, 0, 0]) / (2 * _SCALE)
        return cells[:-1] - cells[-1] * middle[:, None, None, None]

    def inside(self, extents: Tensor) -> Tensor:
        """(..., M) bool: the voxels that are left in (..., 6) windows."""
        found = self.left
        for axis, cells in enumerate(self.cells.T.contiguous()):
            found = (
                found
                & (cells >= -extents[..., axis, None])
                & (cells < extents[..., axis + 3, None])
            )
        return found

    def window(self, low: Tensor, high: Tensor) -> Tensor:
        """The (..., 6) windows nearest to these corners, in cells."""
        low = low.round().long().clamp(torch.zeros_like(self.shape), self.shape - 1)
        return torch.cat([-low, high.round().long().clamp(low + 1, self.shape)], -1)

    def move(self, extents: Tensor, actions: Tensor) -> Tensor:
        """A window after its faces have moved. Two faces that would meet stay where they were."""
        moved = (extents + (actions - STAY)).clamp(self._least, self._most)
        return moved.where((moved[:3] + moved[3:] > 0).repeat(2), extents)

    def corners(self, extents: Tensor) -> Tensor:
        """(W, 2, 3) least and greatest corners of (W, 6) windows, in voxels."""
        return extents.abs().view(-1, 2, 3) * UNIT + self.corner
