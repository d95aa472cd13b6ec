"""Average precision of boxes, at a bird's-eye IoU of 0.5 or 0.7."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from ..box_tables import Box
from .box_iou import birds_eye_iou

MIN_OBJECT_POINTS = 20  # a smaller object counts neither way


class BoxScores:
    """Running totals over clouds. The surest box claims a true one first."""

    def __init__(self, least_iou: float = 0.5) -> None:
        self._least_iou = least_iou
        self._hits: dict[str, list[tuple[float, bool]]] = defaultdict(list)
        self._true: dict[str, int] = defaultdict(int)

    def add(self, found: Sequence[Box], truth: Sequence[Box]) -> None:
        """Count one cloud's boxes."""
        for label in {box.label for box in (*found, *truth)}:
            true = [box for box in truth if box.label == label]
            said = sorted((box for box in found if box.label == label), key=lambda b: -b.score)
            self._true[label] += sum(box.points >= MIN_OBJECT_POINTS for box in true)
            overlaps = birds_eye_iou(_rows(said)[:, None], _rows(true)).numpy()
            for box, row in zip(said, overlaps, strict=True):
                counted, hit = box, bool(row.max(initial=0) >= self._least_iou)
                if hit:
                    counted = true[claimed := int(row.argmax())]
                    overlaps[:, claimed] = 0
                if counted.points >= MIN_OBJECT_POINTS:
                    self._hits[label].append((box.score, hit))

    def average_precision(self, label: str) -> float:
        """The area under the interpolated precision-recall curve, in per cent, or NaN."""
        if not self._true[label]:
            return np.nan
        hits = np.array([hit for _, hit in sorted(self._hits[label], key=lambda v: -v[0])])
        precision = hits.cumsum() / np.arange(1, len(hits) + 1)
        return 100 * float(np.maximum.accumulate(precision[::-1]) @ hits[::-1]) / self._true[label]


def _rows(boxes: Sequence[Box]) -> torch.Tensor:
    return torch.from_numpy(np.array([each.box for each in boxes], float).reshape(-1, 7))
