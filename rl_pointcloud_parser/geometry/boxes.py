"""Upright boxes as rows of 7: centre, size, and yaw about z."""

from collections.abc import Callable

import numpy as np


def lengthwise(boxes: np.ndarray) -> np.ndarray:
    """The same (B, 7) boxes, each with a length of at least its width and a yaw within +-pi/2."""
    plan = boxes[:, 3:5]
    yaw = (boxes[:, 6] + (plan[:, 1] > plan[:, 0]) * np.pi / 2 + np.pi / 2) % np.pi - np.pi / 2
    return np.column_stack([boxes[:, :3], plan.max(1), plan.min(1), boxes[:, 5], yaw])


def within(xyz: np.ndarray, box: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """(N,) whether each of (N, 3) points lies in a (7,) box that is grown by `margin` all round."""
    cos, sin = np.cos(box[6]), np.sin(box[6])
    local = (xyz - box[:3]) @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return np.asarray((np.abs(local) <= box[3:6] / 2 + margin).all(1))


def moved_boxes(boxes: np.ndarray, move: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """(B, 7) boxes after their space is shifted, turned, scaled or bent, but kept about level.

    Args:
        move: From (N, 3) points to their new places.
    """
    cos, sin, zero = np.cos(boxes[:, 6]), np.sin(boxes[:, 6]), np.zeros(len(boxes))
    axes = np.array([[cos, sin, zero], [-sin, cos, zero], [zero, zero, zero + 1]]).transpose(
        2, 0, 1
    )
    arms = axes * boxes[:, 3:6, None] / 2
    faces = boxes[:, None, :3] + np.stack([-arms, arms])
    low, high = move(faces.reshape(-1, 3)).reshape(faces.shape)
    arms = high - low
    yaw = np.arctan2(arms[:, 0, 1], arms[:, 0, 0])
    return np.column_stack([(low + high).mean(1) / 2, np.linalg.norm(arms, axis=2), yaw])
