"""The mapper's messages. The map is kept in the level frame, and goes out in the fixed one."""

from dataclasses import dataclass

import numpy as np

from ..cloud import INVALID, Cloud
from ..geometry.transforms import invert, moved
from ..mapping.occupancy import Grid
from ..preprocessing.scan import Scan
from ..scene import SceneObject
from ..viewing.palette import class_colours
from . import messages
from .messages import Message

_FLOAT32_RANGE = 8000.0  # metres, beyond which float32 steps by a millimetre or more


@dataclass(frozen=True)
class MapMessages:
    """Builds the messages with the stamp of the last scan, if there has been one."""

    fixed_frame: str
    scan: Scan | None

    def cloud(self, cloud: Cloud, classes: tuple[str, ...]) -> Message:
        """Voxels whose labels index `classes`, with the fields of `labeled_points`.

        With no labels, `rgb` is the sensor's, or grey.
        """
        scan, labels = self.scan, cloud.fields["label"]
        frame, pose = self.fixed_frame, self._levelling
        if scan is not None and is_far(cloud.xyz[::100]):
            frame, pose = scan.cloud.frame, scan.pose
        xyz = moved(cloud.xyz, invert(pose))
        columns = {"xyz": xyz, "rgb": class_colours(classes).take(labels, axis=0)}
        if cloud.rgb is not None:
            columns["sensor_rgb"] = cloud.rgb
            if (labels == INVALID).all():
                columns["rgb"] = cloud.rgb
        if cloud.intensity is not None:
            columns["intensity"] = cloud.intensity
        columns |= {name: cloud.fields[name] for name in ("instance", "confidence")}
        columns["label"] = self._numbers(classes).take(labels)
        return messages.cloud_message(self._header(frame), columns)

    def objects(self, objects: list[SceneObject]) -> Message:
        """A Detection3DArray."""
        return messages.Boxes(self._header(self.fixed_frame), objects, self._levelling).detections()

    def grid(self, grid: Grid) -> Message:
        """An OccupancyGrid, whose origin carries the turn to the level frame."""
        origin = np.eye(4)
        origin[:2, 3] = grid.corner
        height, width = grid.cells.shape
        info = {"resolution": grid.resolution, "width": width, "height": height}
        return {
            "header": self._header(self.fixed_frame),
            "info": {**info, "origin": messages.pose_message(invert(self._levelling) @ origin)},
            "data": grid.cells.ravel(),
        }

    @property
    def _levelling(self) -> np.ndarray:
        return np.eye(4) if self.scan is None else self.scan.levelling

    def _header(self, frame: str) -> Message:
        return messages.header(self.scan.cloud.stamp if self.scan else 0, frame)

    def _numbers(self, classes: tuple[str, ...]) -> np.ndarray:
        """(256,) from the map's labels to those of `label_info`; 255 for a class that it lacks."""
        numbers = np.arange(INVALID + 1, dtype=messages.LABEL_DTYPE)
        if self.scan is None or self.scan.classes:
            known = self.scan.classes if self.scan else ()
            numbers[: len(classes)] = [known.index(c) if c in known else INVALID for c in classes]
        return numbers


def is_far(xyz: np.ndarray) -> bool:
    """Whether any of these positions is too far from the origin for float32."""
    return bool(np.abs(xyz).max(initial=0) > _FLOAT32_RANGE)
