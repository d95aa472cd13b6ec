"""Stand objects from other scenes on an example's free ground."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...geometry.boxes import moved_boxes
from ..dataset import Dataset
from ..examples import INTENSITY, RGB, TARGET, XYZ, Example, combine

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
            thing = _turned(objects[rng.integers(len(objects))], change.stretch, rng)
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


def _turned(thing: Example, stretch: float, rng: Generator) -> Example:
    """A copy of one object that stands on the origin, turned and scaled at random."""
    xyz, box = thing.points[:, XYZ], thing.boxes[1]
    foot = np.append(xyz[:, :2].mean(0), np.fmin(xyz[:, 2].min(), box[2] - box[5] / 2))
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix() * rng.uniform(0.93, 1.07)
    if stretch > 1:
        turn[2] *= stretch ** rng.uniform(-1, 1)

    def move(xyz: np.ndarray) -> np.ndarray:
        return np.asarray((xyz - foot) @ turn.T)

    points = thing.points.copy()
    points[:, XYZ] = move(xyz)
    return Example(points, moved_boxes(thing.boxes, move))
