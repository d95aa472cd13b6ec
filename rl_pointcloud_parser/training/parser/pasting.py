"""Stand objects from other scenes on an example's free ground."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...geometry.boxes import moved_boxes
from ..dataset import Dataset
from ..examples import INTENSITY, RGB, TARGET, XYZ, Example, combine

_FOOT = 3  # voxels; a pallet, wheels or a plinth are as high whatever they carry
_FEWEST_POINTS = 10  # that hiding leaves of an object
_BESIDE = 0.35  # the probability that an object stands right beside the last one of its class


def paste(example: Example, dataset: Dataset, amount: float, rng: Generator) -> Example:
    """With about `amount` times the recipe's number of objects added."""
    change, voxel_size = dataset.recipe.augmentation, dataset.recipe.model.voxel_size
    sample = example.points[:: len(example.points) // 4000 + 1]
    on_ground = np.isin(
        sample[:, TARGET], [dataset.label_sets.index((n,)) for n in change.paste_on]
    )
    ground, taken = sample[on_ground, XYZ], sample[~on_ground, XYZ].T.copy()
    if not len(ground):
        return example
    # Scans are densest at the sensor, but objects stand at every range.
    ranges = np.linalg.norm(ground[:, :2], axis=1) + 1.0
    probabilities, parts = np.cumsum(ranges**1.5), [example]
    for name, sources in dataset.objects.items():
        # An object from a camera would be too dense for a LiDAR's scan, and the other way round.
        alike = [each for each in sources if _has_colour(each[0]) == _has_colour(example)]
        shares, beside = np.sqrt([len(each) for each in alike]), None
        for _ in range(rng.poisson(change.paste[name] * amount) if alike else 0):
            objects = alike[rng.choice(len(alike), p=shares / shares.sum())]
            thing = _turned(objects[rng.integers(len(objects))], rng)
            if change.stretch > 1:
                thing = _stretched(thing, change.stretch, _FOOT * voxel_size, rng)
            if change.hide:
                thing = _partly_hidden(thing, change.hide, rng)
            spot = ground[np.searchsorted(probabilities, rng.random() * probabilities[-1])]
            if beside is not None and rng.random() < _BESIDE:
                spot = beside
            thing.shift(spot + np.array([0, 0, rng.uniform(0, 0.5) * voxel_size]))
            points = thing.points
            low, high = points[:, XYZ].min(0), points[:, XYZ].max(0)
            if ((taken > low[:, None]) & (taken < high[:, None])).all(0).sum() > 2:
                continue
            if np.isnan(points[0, INTENSITY]):
                level = rng.gamma(3, 0.25, len(points))
                points[:, INTENSITY] = example.points[0, INTENSITY] * 0 + level
            taken = np.concatenate([taken, points[::4, XYZ].T], 1)
            parts.append(thing.keep(rng.random(len(points)) < rng.uniform(0.3, 1.5)))
            way = np.exp(2j * np.pi * rng.random()) * (high - low)[:2].max() * rng.uniform(1, 1.5)
            beside = spot + np.array([way.real, way.imag, 0])
    return combine(parts) if len(parts) > 1 else example


def _has_colour(example: Example) -> bool:
    return not np.isnan(example.points[0, RGB]).any()


def _turned(thing: Example, rng: Generator) -> Example:
    """A copy of one object that stands on the origin, turned and scaled at random."""
    xyz, box = thing.points[:, XYZ], thing.boxes[1]
    foot = np.append(xyz[:, :2].mean(0), np.fmin(xyz[:, 2].min(), box[2] - box[5] / 2))
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix() * rng.uniform(0.93, 1.07)

    def move(xyz: np.ndarray) -> np.ndarray:
        return np.asarray((xyz - foot) @ turn.T)

    points = thing.points.copy()
    points[:, XYZ] = move(xyz)
    return Example(points, moved_boxes(thing.boxes, move))


def _stretched(thing: Example, most: float, foot: float, rng: Generator) -> Example:
    """An object on the origin, taller or lower above its `foot`, and lighter or darker."""
    z, factor = thing.points[:, 2], most ** rng.uniform(-2, 1)
    above = z > (foot := min(foot, z.max() / 3))
    z[above] = foot + (z[above] - foot) * factor
    height = foot + (thing.boxes[1, 5] - foot) * factor
    thing.boxes[1, [2, 5]] = height / 2, height
    thing.points[:, INTENSITY] *= most ** rng.normal()
    return _if_enough(thing, ~above | (rng.random(len(z)) < factor**0.5))


def _partly_hidden(thing: Example, chance: float, rng: Generator) -> Example:
    """Of an object on the origin."""
    (x, y, z), yaw = thing.points[:, XYZ].T, rng.uniform(0, 2 * np.pi)
    side, shown = x * np.cos(yaw) + y * np.sin(yaw), np.ones(len(z), bool)
    if rng.random() < chance:
        shown &= side > np.quantile(side, rng.uniform(0, 0.6))
    if rng.random() < chance:
        shown &= (side < 0) | (z < rng.uniform(0.3, 1) * z.max())
    if rng.random() < chance / 2:
        shown &= z > rng.uniform(0, 0.5) * z.max()
    return _if_enough(thing, shown)


def _if_enough(thing: Example, kept: np.ndarray) -> Example:
    return thing.keep(kept) if kept.sum() >= _FEWEST_POINTS else thing
