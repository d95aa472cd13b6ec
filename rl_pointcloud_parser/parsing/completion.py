"""Grow an object's box over the sides that the sensor could not see."""

import numpy as np

from ..geometry.boxes import lengthwise

_SIDE_SEEN = 1.25  # a box this much longer than its class is wide shows the object's side
_SLIM, _SLIM_SHIFT = 1.0, 0.35  # metres; of a person, the points already reach past the middle


def complete_boxes(boxes: np.ndarray, least: np.ndarray, viewpoint: np.ndarray) -> np.ndarray:
    """Boxes that keep their near sides and reach at least their class's size behind them.

    Args:
        boxes: (B, 7) centre, size and yaw of what was seen.
        least: (B, 2) length and width of a small whole object of each box's class.
        viewpoint: (2,) about where they were seen from.
    """
    centre, size, yaw = boxes[:, 0] + 1j * boxes[:, 1], boxes[:, 3:5], boxes[:, 6]
    ray = (centre - complex(*viewpoint)) * np.exp(-1j * yaw)
    # A short face that is turned to the sensor is the front or the back.
    end_on = (size[:, 0] < _SIDE_SEEN * least[:, 1]) & (abs(ray.imag) > abs(ray.real))
    wanted = np.where(end_on[:, None], least[:, ::-1], least)
    grown = np.maximum(size, wanted)
    # Where the sensor sees both ends of a side, the box grows evenly along it.
    away = np.clip(2 * np.c_[ray.real, ray.imag] / grown, -1, 1)
    away[least[:, 0] < _SLIM] *= _SLIM_SHIFT
    centre = centre + (away * (grown - size) / 2) @ [1, 1j] * np.exp(1j * yaw)
    return lengthwise(np.c_[centre.real, centre.imag, boxes[:, 2], grown, boxes[:, 5], yaw])
