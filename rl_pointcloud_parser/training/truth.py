"""A cloud with what is known of it: each point's class and object, and each object's whole box."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..cloud import Cloud
from ..geometry.boxes import moved_boxes, within
from ..geometry.clusters import voxel_clusters
from ..geometry.transforms import moved
from ..io.poses import pose_beside
from ..parsing.assemble import fitted_boxes
from ..parsing.points import Points, to_local
from ..parsing.settings import ModelSettings
from ..scene import Scene
from .box_tables import Box, read_boxes
from .recipe import Recipe, Simulated, Source

_LINK = 1.5  # voxels; so wide a gap within an object is bridged
_ANY_HEIGHT = 1e5  # metres
_BOX_SLACK = 0.05  # metres; points on a box's faces are in it


@dataclass
class Truth:
    """Positions are in metres, in the cloud's level frame.

    Attributes:
        points: The cloud's usable points.
        targets: (N,) index into the recipe's label sets; -1 where unlabelled.
        instances: (N,) object, from 1 to I; 0 for none.
        boxes: (I + 1, 7) centre, size and yaw of each object; NaN where that is not known.
        listed: The boxes to score against.
    """

    cloud: Cloud
    points: Points
    targets: np.ndarray
    instances: np.ndarray
    boxes: np.ndarray
    listed: list[Box]


def read_truth(recipe: Recipe, source: Source, path: Path, cloud: Cloud | None = None) -> Truth:
    """One labelled file. Where no table gives its boxes, they are fitted to its objects.

    Args:
        cloud: In place of the file's own, and in its frame.
    """
    settings = recipe.model
    if cloud is None:
        cloud = source.read(path, spacing=settings.voxel_size / 2)
    targets = source.read_labels(cloud, recipe.label_sets(), path)
    longest = dict.fromkeys(settings.objects, -1.0) if source.labels_only else source.longest
    truth, names = _with_objects(cloud, targets, settings, longest)
    owner, points = truth.instances[truth.points.rows] - 1, truth.points
    fitted = fitted_boxes(
        points.table, owner, names, np.ones(len(names)), settings, points.origin, points.viewpoint
    )
    table = read_boxes(path, source.boxes) if source.boxes else []
    unfitted = {*source.partly_seen, *(source.boxes.values() if table else ())}
    truth.boxes[1:] = fitted
    truth.boxes[[False, *(name in unfitted for name in names)]] = np.nan
    if source.boxes:
        _take_boxes(truth, _levelled(table, truth, pose_beside(path)), names, fitted)
    else:
        truth.listed = _listed(truth, names)
    return truth


def simulate_truth(recipe: Recipe, entry: Simulated, data: Path, seed: int) -> Truth:
    """One cloud of a simulated place."""
    from ..simulation.samples import classes_of, training_sample  # needs Open3D

    cloud, boxes = training_sample(entry.place, seed, [data / each for each in entry.meshes])
    table, classes = np.full(256, -1), recipe.model.classes
    for label, name in enumerate(classes_of(entry.place)):
        table[label] = classes.index(name) if name in classes else -1
    truth, names = _with_objects(cloud, table[cloud.fields["label"]], recipe.model, {})
    simulated = np.zeros(len(truth.boxes), int)
    simulated[truth.instances] = cloud.fields["instance"]
    for number, name in enumerate(names, 1):
        truth.boxes[number] = boxes.get(simulated[number], np.nan)
        truth.boxes[number, 3:5] += 2 * entry.margins.get(name, 0.0)
    truth.listed = _listed(truth, names)
    return truth


def model_labelled(recipe: Recipe, cloud: Cloud, scene: Scene) -> Truth:
    """What a model said of a cloud, for the classes that the recipe shares with it."""
    table, classes = np.full(256, -1), recipe.model.classes
    table[: len(scene.classes)] = [classes.index(n) if n in classes else -1 for n in scene.classes]
    boxes = np.full((len(scene.objects) + 1, 7), np.nan)
    instances = np.zeros(len(boxes), int)
    for each in scene.objects:
        if each.label in recipe.model.objects:
            boxes[each.id], instances[each.id] = each.box, each.id
    points = to_local(cloud, recipe.model.voxel_size)
    return Truth(cloud, points, table[scene.labels], instances[scene.instances], boxes, [])


def _with_objects(
    cloud: Cloud, targets: np.ndarray, settings: ModelSettings, longest: Mapping[str, float]
) -> tuple[Truth, list[str]]:
    """The truth with no boxes yet, and the class of each object from 1 on.

    Where a cloud gives no `instance` for a class, each connected part of that class is one object.
    Anything more than `longest` metres long may be several, and is taken for none.
    """
    points = to_local(cloud, settings.voxel_size)
    given = cloud.fields.get("instance", np.zeros(len(cloud), int))[points.rows]
    instances, usable = np.zeros(len(cloud), int), targets[points.rows]
    names: list[str] = []
    for label, name in enumerate(settings.objects, len(settings.background)):
        if len(own := np.flatnonzero(usable == label)):
            xyz = points.xyz[own]
            ids = given[own] if given[own].any() else voxel_clusters(xyz / _LINK) + 1
            ids = ids * (_lengths(xyz, ids) * settings.voxel_size <= longest.get(name, np.inf))
            kept, numbers = np.unique(ids[ids != 0], return_inverse=True)
            instances[points.rows[own[ids != 0]]] = numbers + len(names) + 1
            names += [name] * len(kept)
    boxes = np.full((len(names) + 1, 7), np.nan)
    return Truth(cloud, points, targets, instances, boxes, []), names


def _levelled(table: Sequence[Box], truth: Truth, pose: np.ndarray | None) -> list[Box]:
    """A table's boxes in the cloud's level frame.

    They are given in the cloud's own frame or, like the simulator's, in the world of its `pose`:
    whichever makes them hold more of its objects' points.
    """
    level, boxes = truth.cloud.level_pose, np.reshape([entry.box for entry in table], (-1, 7))
    # A table need not give heights: its boxes then reach over all of the cloud's.
    boxes[np.isnan(boxes).any(1), 5] = _ANY_HEIGHT
    xyz = moved(truth.cloud.xyz[truth.instances > 0][::8].astype(np.float64), level)
    frames = [level] if pose is None else [level, level @ np.linalg.inv(pose)]
    placed = (moved_boxes(np.nan_to_num(boxes), partial(moved, transform=each)) for each in frames)
    best = max(placed, key=lambda own: sum(within(xyz, box, _BOX_SLACK).sum() for box in own))
    return [entry._replace(box=box) for entry, box in zip(table, best, strict=True)]


def _take_boxes(truth: Truth, table: Sequence[Box], names: list[str], fitted: np.ndarray) -> None:
    """List a table's boxes, and give each to the object of its class that it mostly holds."""
    pose, sizes = truth.cloud.level_pose, np.bincount(truth.instances, minlength=1)
    rows = np.flatnonzero(truth.instances)
    xyz, instances = moved(truth.cloud.xyz[rows].astype(np.float64), pose), truth.instances[rows]
    for entry in table:
        held = np.bincount(instances[within(xyz, entry.box, _BOX_SLACK)], minlength=len(sizes))
        held[1:] *= np.array(names, str) == entry.label
        if held[number := int(held.argmax())] > sizes[number] / 2:
            if entry.box[5] > _ANY_HEIGHT / 2:
                entry.box[[2, 5]] = fitted[number - 1, [2, 5]]
            truth.boxes[number] = entry.box
        truth.listed.append(entry)


def _listed(truth: Truth, names: list[str]) -> list[Box]:
    rows = zip(names, truth.boxes[1:], np.bincount(truth.instances)[1:], strict=True)
    return [Box(*row) for row in rows if np.isfinite(row[1][0])]


def _lengths(xyz: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """(N,) diagonal of each point's object from above, were it an evenly filled rectangle."""
    parts = np.unique(ids, return_inverse=True)[1]
    sizes = np.bincount(parts)
    variance = np.zeros(len(sizes))
    for axis in xyz.T[:2].astype(float):
        variance += np.bincount(parts, axis**2) / sizes - (np.bincount(parts, axis) / sizes) ** 2
    return np.sqrt(12 * np.abs(variance))[parts]
