"""Labelled clouds as flat tables, which training maps from disk instead of holding in memory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..atomic import replacing
from ..cloud import Cloud
from .truth import Truth

# The columns of an example's points. A missing channel is NaN.
XYZ, INTENSITY, RGB, TARGET, INSTANCE = slice(0, 3), 3, slice(4, 7), 7, 8
COLUMNS = 9


@dataclass
class Example:
    """A level cloud that lies about its origin, in metres.

    Attributes:
        points: (N, COLUMNS) float32.
        boxes: (I + 1, 7) each instance's centre, size and yaw; NaN where that is not known.
        held: Whether it is model-labelled, so that fine-tuning holds it to the first model.
    """

    points: np.ndarray
    boxes: np.ndarray
    held: bool = False

    @classmethod
    def load(cls, path: Path) -> "Example":
        """One that was saved. Its points are read-only."""
        return cls(np.asarray(np.load(path, mmap_mode="r")), np.load(_boxes_file(path)))

    def save(self, path: Path) -> None:
        """Write two files, of which `path` comes last."""
        for file, values in ((_boxes_file(path), self.boxes), (path, self.points)):
            with replacing(file) as draft:
                np.save(draft, values)

    def keep(self, mask: np.ndarray) -> "Example":
        """A copy with the masked points, or with all if that would leave none."""
        points = self.points.compress(mask, 0) if mask.any() else self.points.copy()
        return Example(points, self.boxes.copy())

    def shift(self, by: np.ndarray) -> None:
        """Move it by (3,) metres."""
        self.points[:, XYZ] += by.astype(np.float32)
        self.boxes[:, :3] += by

    def cloud(self) -> Cloud:
        """The parser's input. A channel counts only if every point has it."""
        rgb, intensity = self.points[:, RGB], self.points[:, INTENSITY]
        return Cloud(
            self.points[:, XYZ],
            rgb=None if np.isnan(rgb[:, 0]).any() else rgb.clip(0, 255).astype(np.uint8),
            intensity=None if np.isnan(intensity).any() else intensity,
        )


def make_example(truth: Truth, voxel_size: float) -> Example:
    """A cloud's usable points. One that does not lie about its origin is moved there."""
    cloud, rows = truth.cloud, truth.points.rows
    points, boxes = np.full((len(rows), COLUMNS), np.nan, np.float32), truth.boxes.copy()
    if not len(rows):
        return Example(points, boxes)
    xyz = truth.points.xyz * np.float64(voxel_size) + truth.points.origin
    is_scan = np.linalg.norm(xyz, axis=1).min() < 10 and (xyz.min(0) < 0)[:2].any()
    origin = 0 if is_scan else xyz.mean(0)
    points[:, XYZ], boxes[:, :3] = xyz - origin, boxes[:, :3] - origin
    if cloud.intensity is not None and truth.points.has_intensity:
        level = np.nan_to_num(cloud.intensity[rows].astype(float), posinf=0, neginf=0)
        points[:, INTENSITY] = (level - level.min()) / (level.mean() - level.min())
    if cloud.rgb is not None:
        points[:, RGB] = cloud.rgb[rows]
    points[:, TARGET], points[:, INSTANCE] = truth.targets[rows], truth.instances[rows]
    return Example(points, boxes)


def combine(parts: list[Example]) -> Example:
    """One example of several, with their objects kept apart."""
    points, start, before = np.concatenate([part.points for part in parts]), 0, 0
    for part in parts:
        if before:
            instances = points[start : start + len(part.points), INSTANCE]
            instances += np.float32(before) * (instances > 0)
        start, before = start + len(part.points), before + len(part.boxes) - 1
    return Example(points, np.concatenate([parts[0].boxes[:1], *(p.boxes[1:] for p in parts)]))


def _boxes_file(path: Path) -> Path:
    return path.with_suffix(".boxes.npy")
