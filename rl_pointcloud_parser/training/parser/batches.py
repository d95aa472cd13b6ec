"""Voxelised examples with their truth, singly and joined into batches. They are made on the CPU."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...parsing.features import Grid, build_grid
from ...parsing.heights import find_heights
from ...parsing.points import to_local
from ...parsing.settings import ModelSettings
from ...sparse.grid import join
from ..dataset import Dataset
from ..examples import INSTANCE, TARGET, Example
from .augment import draw_example, ground_waves

_APART = 4096  # voxels along x between the examples of a batch


@dataclass
class Batch:
    """A grid and, for each of its M voxels, the truth.

    Attributes:
        targets: (M,) index into the recipe's label sets; -1 where unlabelled.
        instances: (M,) object number; 0 for none.
        points: (M,) how many points the voxel holds.
        boxes: (I + 1, 7) each object's box, in voxels like the grid; NaN where it is not known.
        held: (M,) bool, whether the voxel is model-labelled.
    """

    grid: Grid
    targets: Tensor
    instances: Tensor
    points: Tensor
    boxes: Tensor
    held: Tensor

    def to(self, device: torch.device) -> "Batch":
        """This batch on a device."""
        return _moved(self, device)  # type: ignore[no-any-return]


def voxelise_example(
    example: Example,
    settings: ModelSettings,
    rng: np.random.Generator,
    ground_error: float = 0.0,
) -> Batch:
    """Voxelise as the parser does. A voxel takes the truth of one of its points, at random.

    Args:
        ground_error: The probability that its ground is made wrong.
    """
    points = to_local(example.cloud(), settings.voxel_size)
    heights = find_heights(points, settings.voxel_size)
    if rng.random() < ground_error:
        heights += ground_waves(points.xyz, rng) * np.float32(settings.voxel_size)
    shift = rng.integers(16, size=3).astype(np.float32)  # so that the coarse levels' cells vary
    points.xyz[:] += shift
    grid = build_grid(points, settings, torch.device("cpu"), lambda *_: heights)
    inverse, chosen = grid.inverse.numpy(), np.empty(len(grid.xyz), int)
    order = np.roll(np.arange(len(inverse)), rng.integers(len(inverse)))[:: rng.choice([-1, 1])]
    chosen[inverse[order]] = points.rows[order]
    truth = torch.from_numpy(example.points[chosen][:, [TARGET, INSTANCE]]).long()
    boxes = example.boxes.copy()
    boxes[:, :3] = (boxes[:, :3] - points.origin) / settings.voxel_size + shift
    boxes[:, 3:6] = np.maximum(boxes[:, 3:6] / settings.voxel_size, 1)
    targets, instances = truth.T.contiguous()
    counts, held = grid.inverse.bincount(), torch.full((len(targets),), example.held)
    return Batch(grid, targets, instances, counts, torch.from_numpy(boxes).float(), held)


def draw_batch(dataset: Dataset, rng: np.random.Generator, natural: bool) -> Batch:
    """Examples side by side, until they fill the recipe's `batch_voxels`."""
    parts: list[Batch] = []
    voxels = objects = 0
    recipe = dataset.recipe
    while voxels < recipe.batch_voxels:
        example, error = draw_example(dataset, rng, natural), recipe.augmentation.ground_error
        part = voxelise_example(example, recipe.model, rng, error)
        part.grid.xyz[:, 0] += _APART * len(parts)
        part.boxes[:, 0] += _APART * len(parts)
        part.grid.inverse += voxels
        part.instances = part.instances + objects * (part.instances > 0)
        voxels, objects = voxels + len(part.targets), objects + len(part.boxes) - 1
        parts.append(part)
    grids = [part.grid for part in parts]
    grid = Grid(
        torch.cat([g.xyz for g in grids]),
        torch.cat([g.height for g in grids]),
        torch.cat([g.inputs for g in grids]),
        join([g.levels for g in grids]),
        torch.cat([g.inverse for g in grids]),
    )
    return Batch(
        grid,
        torch.cat([part.targets for part in parts]),
        torch.cat([part.instances for part in parts]),
        torch.cat([part.points for part in parts]),
        torch.cat([parts[0].boxes[:1], *(part.boxes[1:] for part in parts)]),
        torch.cat([part.held for part in parts]),
    )


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, Tensor):
        return value.to(device)
    if isinstance(value, list):
        return [_moved(each, device) for each in value]
    return type(value)(*(_moved(each, device) for each in vars(value).values()))
