"""Fit an upright, oriented box to the points of each object."""

import numpy as np

from ..geometry.boxes import lengthwise
from ..jit import kernel
from ..threads import SharedKernel

_HEADINGS = 45  # tried over a quarter turn
_PIECE = 16  # objects that a thread takes at a time
_SAMPLE = 96  # points that choose the heading; all of them set the extent


def fit_boxes(xyz: np.ndarray, owner: np.ndarray, count: int, least_size: float) -> np.ndarray:
    """(count, 7) rows of centre, size and yaw. Length is at least width; yaw is within +-pi/2.

    Args:
        xyz: (N, 3) level points, near the origin. Further columns are ignored.
        owner: (N,) each point's object, from 0 to `count` - 1, or -1. Every object has a point.
        least_size: The least extent, so that a flat object's box still shows.
    """
    points, ends = _group(np.asarray(xyz, np.float32), np.asarray(owner, np.int32), count)
    boxes = np.empty((count, 7))
    _fit(count, _PIECE, points, ends, boxes)
    boxes[:, 3:6] = np.maximum(boxes[:, 3:6], least_size)
    return lengthwise(boxes)


@kernel
def _group(xyz: np.ndarray, owner: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The points object after object, and the (count + 1,) rows at which objects begin."""
    ends = np.zeros(count + 1, np.int64)
    for number in owner:
        if number >= 0:
            ends[number + 1] += 1
    ends = ends.cumsum()
    slots, points = ends.copy(), np.empty((ends[-1], 3), np.float32)
    for i, number in enumerate(owner):
        if number >= 0:
            for axis in range(3):
                points[slots[number], axis] = xyz[i, axis]
            slots[number] += 1
    return points, ends


@kernel
def _extent(points: np.ndarray, stride: int, yaw: float) -> tuple[float, float, float, float]:
    """The least and greatest coordinate along the heading, then across it."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    u0, u1, v0, v1 = np.inf, -np.inf, np.inf, -np.inf
    for i in range(0, len(points), stride):
        u, v = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        u0, u1, v0, v1 = min(u0, u), max(u1, u), min(v0, v), max(v1, v)
    return u0, u1, v0, v1


@kernel
def _heading(points: np.ndarray) -> float:
    """L-shape fitting: the yaw whose box has the points nearest its sides.

    A scanner sees a vehicle as an L, and the box of least area may lie along the L's diagonal.
    """
    stride, best, least = len(points) // _SAMPLE + 1, 0.0, np.inf
    for step in range(_HEADINGS):
        yaw = step * np.pi / 2 / _HEADINGS
        cos, sin = np.cos(yaw), np.sin(yaw)
        u0, u1, v0, v1 = _extent(points, stride, yaw)
        gaps = 0.0
        for i in range(0, len(points), stride):
            u, v = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
            gaps += min(u - u0, u1 - u, v - v0, v1 - v)
        cost = gaps * stride / len(points) + 0.1 * np.sqrt((u1 - u0) * (v1 - v0))
        if cost < least:
            best, least = yaw, cost
    return best


@SharedKernel
def _fit(start: int, stop: int, points: np.ndarray, ends: np.ndarray, boxes: np.ndarray) -> None:
    for number in range(start, stop):
        _fit_one(points[ends[number] : ends[number + 1]], boxes[number])


@kernel
def _fit_one(points: np.ndarray, box: np.ndarray) -> None:
    yaw = _heading(points)
    u0, u1, v0, v1 = _extent(points, 1, yaw)
    u, v, low, high = (u0 + u1) / 2, (v0 + v1) / 2, points[:, 2].min(), points[:, 2].max()
    box[0], box[1] = np.cos(yaw) * u - np.sin(yaw) * v, np.sin(yaw) * u + np.cos(yaw) * v
    box[2], box[5] = (low + high) / 2, high - low
    box[3], box[4], box[6] = u1 - u0, v1 - v0, yaw
