"""Carry the voxels' results back to the cloud's points, and box the objects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..cloud import INVALID
from ..geometry.boxes import lengthwise
from ..jit import kernel
from ..scene import LOCK, Scene, SceneObject, Search
from .boxes import fit_boxes
from .completion import complete_boxes
from .decide import Decisions
from .features import Grid
from .localizer.localizer import Contents
from .points import Points
from .settings import ModelSettings

_WHOLE = 0.3  # the least score at which a box is grown; a doubtful scrap must not block a lane


def blank_scene(count: int, settings: ModelSettings) -> Scene:
    """A scene of `count` invalid points."""
    return Scene(
        classes=settings.classes,
        labels=np.full(count, INVALID, np.uint8),
        instances=np.zeros(count, np.uint32),
        confidence=np.zeros(count, np.float32),
        height=np.full(count, np.nan, np.float32),
        objects=[],
    )


def make_scene(
    count: int,
    points: Points,
    grid: Grid,
    decisions: Decisions,
    contents: Contents,
    settings: ModelSettings,
    min_score: float,
) -> Scene:
    """The scene of a cloud of `count` rows, with its objects numbered from 1, surest first."""
    scene = blank_scene(count, settings)
    size, own = settings.voxel_size, len(points.rows)
    labels, confidence, owner, inverse, classes, r1 = (
        each.cpu().numpy()
        for each in (
            *(decisions.labels, decisions.confidence, decisions.owner),
            *(grid.inverse[:own], decisions.window_labels, contents.scores),
        )
    )
    # A window that holds only context is no object of this cloud.
    seen = np.zeros(len(r1) + 1, bool)
    seen[owner[inverse] if own < len(points.xyz) else owner] = True
    windows = np.flatnonzero(seen[:-1] & (r1 >= min_score))
    windows = windows[np.argsort(-r1[windows], kind="stable")]
    numbers = np.full(len(r1) + 1, -1, np.int32)
    numbers[windows] = np.arange(len(windows))

    owner = numbers[owner].take(inverse)
    _scatter(points.rows, inverse, labels, confidence, scene.labels, scene.confidence)
    _scatter_own(points.rows, points.heights, owner, scene.height, scene.instances)
    names, scores = [scene.classes[label] for label in classes[windows]], r1[windows]
    if contents.boxes is None:
        found = fitted_boxes(
            points.table[:own], owner, names, scores, settings, points.origin, points.viewpoint
        )
    else:
        found = _boxes_in_metres(contents.boxes.numpy()[windows], size, points.origin)
    search = partial(_in_metres, contents.search, size, points.origin)
    return replace(scene, objects=as_objects(found, names, scores), search=search)


def fitted_boxes(
    xyz: np.ndarray,
    owner: np.ndarray,
    names: list[str],
    scores: np.ndarray,
    settings: ModelSettings,
    origin: np.ndarray,
    viewpoint: np.ndarray,
) -> np.ndarray:
    """(B, 7) boxes in metres about objects' points, grown to the model's footprints.

    Args:
        xyz: (N, 3 or more) level points, in voxels from `origin`.
        owner: (N,) each point's index into `names` and `scores`, or -1.
        origin, viewpoint: (3,) metres.
    """
    boxes = fit_boxes(xyz, owner, len(names), least_size=1.0)
    boxes = _boxes_in_metres(boxes, settings.voxel_size, origin)
    whole = [
        i for i, name in enumerate(names) if name in settings.footprints and scores[i] > _WHOLE
    ]
    if whole:
        least = np.array([settings.footprints[names[i]] for i in whole])
        boxes[whole] = complete_boxes(boxes[whole], least, viewpoint[:2])
    return boxes


def as_objects(boxes: np.ndarray, names: list[str], scores: np.ndarray) -> list[SceneObject]:
    """(B, 7) boxes as objects, numbered from 1."""
    rows = zip(
        names, scores.tolist(), boxes[:, :3], boxes[:, 3:6], boxes[:, 6].tolist(), strict=True
    )
    return [SceneObject(i, *row, locked=row[1] >= LOCK) for i, row in enumerate(rows, 1)]


def _boxes_in_metres(boxes: np.ndarray, voxel_size: float, origin: np.ndarray) -> np.ndarray:
    boxes = lengthwise(boxes.astype(np.float64))
    boxes[:, :6] *= voxel_size
    boxes[:, :3] += origin
    return boxes


def _in_metres(find: Callable[[], Search], voxel_size: float, origin: np.ndarray) -> Search:
    search = find()
    return replace(search, corners=search.corners * voxel_size + origin)


@kernel
def _scatter(
    rows: np.ndarray,
    inverse: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
    point_labels: np.ndarray,
    point_confidence: np.ndarray,
) -> None:
    for i, row in enumerate(rows):
        point_labels[row], point_confidence[row] = labels[inverse[i]], confidence[inverse[i]]


@kernel
def _scatter_own(
    rows: np.ndarray,
    heights: np.ndarray,
    owner: np.ndarray,
    height: np.ndarray,
    instances: np.ndarray,
) -> None:
    for i, row in enumerate(rows):
        height[row], instances[row] = heights[i], owner[i] + 1
