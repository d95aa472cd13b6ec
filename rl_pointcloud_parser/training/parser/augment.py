"""Vary the examples, so that a few drives and rooms stand for other places and sensors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...geometry.boxes import moved_boxes
from ..dataset import Dataset, Pool
from ..examples import INSTANCE, INTENSITY, RGB, TARGET, XYZ, Example, combine
from ..recipe import Augmentation
from .pasting import paste

_ROOF = 1.4  # metres over the ground, at least


def draw_example(dataset: Dataset, rng: Generator, natural: bool) -> Example:
    """A new, varied example. A `natural` one is never two scenes at once, and has little pasted."""
    change, pool = dataset.recipe.augmentation, dataset.choose_pool(rng)
    if not natural and not pool.simulated and rng.random() < change.mix:
        first, second = (_draw_part(dataset, pool, rng, 0.6, pasted=0.6) for _ in range(2))
        second.shift(_foot_of(first) - _foot_of(second))
        example = combine([first, second])
    else:
        example = _draw_part(dataset, pool, rng, 1.0, pasted=0.25 if natural else 1.0)
    for name, probability in change.omit.items():
        if rng.random() < probability:
            example = example.keep(example.points[:, TARGET] != dataset.label_sets.index((name,)))
    if rng.random() < change.bare:
        example.points[:, INTENSITY] = example.points[:, RGB] = np.nan
    else:
        _recolour(example.points, rng)
    return replace(example, held=pool.held)


def ground_waves(xyz: np.ndarray, rng: Generator) -> np.ndarray:
    """(N,) errors in the ground under (N, 3) points, all in voxels.

    As in use, most of the ground is about right, and a part of it is far out.
    """
    waves = rng.normal(0, 0.05, (2, 3)).astype(np.float32)
    swell = np.sin(xyz[:, :2] @ waves + rng.random(3, np.float32) * 7).mean(1)
    return np.asarray(swell**3 * np.float32(rng.exponential(3)))


def _draw_part(dataset: Dataset, pool: Pool, rng: Generator, size: float, pasted: float) -> Example:
    change, voxel_size = dataset.recipe.augmentation, dataset.recipe.model.voxel_size
    index = rng.integers(len(pool.files))
    whole = Example.load(pool.files[index])
    example = _crop(whole, size * change.crop_voxels / pool.voxels[index], rng)
    thin = rng.random() < change.thin
    if thin and pool.spinning:
        example = _drop_beams(example, rng)
    example = paste(example, dataset, pasted * (0.3 if pool.simulated else 1), rng)
    if thin and rng.random() < (0.3 if pool.spinning else 1):
        example = example.keep(rng.random(len(example.points)) < rng.uniform(0.3, 1))
    if change.low_view and rng.random() < change.low_view:
        example = _drop_upper_beams(example, rng)

    points = example.points
    for name, (least, most) in change.lift.items():
        chosen = points[:, TARGET] == dataset.label_sets.index((name,))
        points[:, 2] += chosen * (rise := np.float32(rng.uniform(least, most)))
        if name in dataset.recipe.model.objects:
            example.boxes[np.unique(points[chosen, INSTANCE]).astype(int), 2] += rise
    move = _some_turn(change, voxel_size, rng)
    xyz, boxes = move(points[:, XYZ]), moved_boxes(example.boxes, move)
    if change.warp:
        _warp(xyz, boxes, points[:, INSTANCE].astype(int), change.warp, voxel_size, rng)
    if rng.random() < 0.3:
        xyz += rng.standard_normal(xyz.shape, np.float32) * (voxel_size * rng.uniform(0, 0.12))
    points[:, XYZ] = xyz
    return Example(points, boxes)


def _some_turn(
    change: Augmentation, voxel_size: float, rng: Generator
) -> Callable[[np.ndarray], np.ndarray]:
    """Turns, tilts, mirrors and scales (N, 3) points, and may bend walls and roads a little."""
    yaw = (
        rng.integers(4) * np.pi / 2 if rng.random() < change.aligned else rng.uniform(0, 2 * np.pi)
    )
    turn = Rotation.from_euler("zxy", [yaw, *rng.normal(0, 0.012, 2)]).as_matrix()
    scale = (1 + change.scale * rng.uniform(-1, 1)) * (1 + change.scale / 2 * rng.uniform(-1, 1, 3))
    scale[0] *= rng.choice([-1, 1])
    waves = (rng.normal(0, 0.025, (3, 3)) / voxel_size).astype(np.float32)
    height = np.array([1.5, 1.5, 0.7], np.float32) * np.float32(voxel_size * rng.uniform(-1, 1))
    phases = rng.random(3, np.float32) * 7

    def move(xyz: np.ndarray) -> np.ndarray:
        turned: np.ndarray = xyz @ (turn * scale).T.astype(np.float32)
        return turned + np.sin(turned @ waves + phases) * height if height[0] > 0 else turned

    return move


def _warp(
    xyz: np.ndarray,
    boxes: np.ndarray,
    instances: np.ndarray,
    strength: float,
    voxel_size: float,
    rng: Generator,
) -> None:
    """Other widths and bends of road. Objects keep their shapes, as their sizes are learned."""
    waves = (rng.normal(0, 0.04, (2, 2)) / voxel_size).astype(np.float32)
    amplitude = strength * rng.random(2) / (np.linalg.norm(waves, axis=0) + 0.01 / voxel_size)
    shifts = np.sin(xyz[:, :2] @ waves + rng.random(2, np.float32) * 7) * amplitude.astype(
        np.float32
    )
    rows, of_objects = np.flatnonzero(instances), np.zeros((len(boxes), 2), np.float32)
    of_objects[instances[rows]] = shifts[rows]
    shifts[rows] = of_objects[instances[rows]]
    xyz[:, :2] += shifts
    boxes[:, :2] += of_objects


def _crop(example: Example, share: float, rng: Generator) -> Example:
    """About this share of the points: a wedge from the origin, or a disc about one of them."""
    if share >= 1:
        return Example(example.points.copy(), example.boxes.copy())
    x, y = example.points[:, 0].copy(), example.points[:, 1].copy()
    centre = rng.integers(len(x))
    if rng.random() < 0.6:
        distance = -(x * x[centre] + y * y[centre]) / (np.sqrt(x * x + y * y) + 1e-6)
    else:
        distance = (x - x[centre]) ** 2 + (y - y[centre]) ** 2
    sample = np.sort(distance[:: len(x) // 500 + 1])
    return example.keep(distance <= sample[int(share * len(sample))])


def _drop_beams(example: Example, rng: Generator) -> Example:
    x, y, z = example.points[:, XYZ].T
    elevation = np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)))
    band = (elevation / rng.uniform(0.35, 0.6) + 1000 + 12 * rng.random()).astype(int)
    return example.keep(band % rng.choice([2, 2, 3, 4]) == 0)


def _drop_upper_beams(example: Example, rng: Generator) -> Example:
    """Such a sensor sees a near house no higher than a garden wall."""
    x, y, z = example.points[:, XYZ].T
    if _foot_of(example)[2] > -_ROOF:
        return example
    return example.keep(z < np.hypot(x, y) * np.float32(np.radians(1.5 + 5 * rng.random() ** 2)))


def _foot_of(example: Example) -> np.ndarray:
    xyz = example.points[::8, XYZ]
    return np.append(xyz[:, :2].mean(0), np.quantile(xyz[:, 2], 0.05))


def _recolour(example: np.ndarray, rng: Generator) -> None:
    """Other exposures and white balances, other scales of intensity, and other materials."""
    material = (example[:, TARGET] + 17 * example[:, INSTANCE]).astype(int) % 64
    if not np.isnan(example[0, INTENSITY]):
        noise = np.exp(rng.standard_normal(len(example), np.float32) * rng.uniform(0, 0.15))
        noise *= np.exp(rng.standard_normal(64, np.float32) * rng.uniform(0, 0.25))[material]
        example[:, INTENSITY] = example[:, INTENSITY] ** rng.uniform(0.7, 1.4) * noise
    if not np.isnan(example[0, RGB]).any():
        mixing = np.eye(3) + (np.eye(3) - 1 / 3) * rng.uniform(-0.4, 0.4)  # saturation
        mixing = (mixing + rng.normal(0, 0.03, (3, 3))) * rng.uniform(0.75, 1.25)
        rgb = example[:, RGB] @ mixing.astype(np.float32) + rng.normal(0, 12)
        rgb += (rng.standard_normal((64, 3), np.float32) * 6 * rng.random()).take(material, 0)
        example[:, RGB] = rgb + rng.standard_normal(rgb.shape, np.float32) * rng.uniform(0, 6)
