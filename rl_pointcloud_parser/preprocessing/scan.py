"""A cloud together with what TF and its points say of it."""

from dataclasses import dataclass, field

import numpy as np

from ..cloud import Cloud
from .ground import Ground
from .obstacles import Obstacles

_LARGEST_ROBOT = 10.0  # metres from its frame to a sensor


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What the path with no network found in a scan.

    Attributes:
        cloud: The scan's cloud, with NaN for the rows that `crop_box` and `max_range` leave out.
    """

    cloud: Cloud
    ground: Ground
    obstacles: Obstacles


@dataclass(frozen=True, eq=False)
class Scan:
    """A cloud and where it was taken. Each stage adds what it finds.

    Attributes:
        cloud: Deskewed, in the sensor's frame. Its pose leads to a level frame.
        fixed: Whether that level frame stands still, so that scans can be accumulated.
        why: When it does not, the reason, and how the cloud was levelled instead.
        levelling: (4, 4) turn from the fixed frame to the level frame. It is the identity unless
            the points show that the fixed frame is not level.
        corrections: (4, 4) transform by which earlier scans have had to move, in all, since a
            tilted fixed frame or a wrong extrinsic was found.
        epoch: Goes up when the stamps jump back, as a bag loops, or `corrections` changes.
        shift: (4, 4) sum of the jumps that the pose has made so far.
        extrinsic: (4, 4) transform from the sensor's frame to the robot's, where TF has it.
        skewed: (N, 3) points before they were deskewed, if they were.
        surroundings: Its ground and obstacles, once they are found.
        blind: Why the scan says nothing of its surroundings, as from a covered sensor; or "".
        classes: The names of the values of the cloud's `label` field, where they are known.
        moving: Those of them that move by themselves.
        model: The name or path of the parser's model that gave the labels, where that is known.
    """

    cloud: Cloud
    fixed: bool = True
    why: str = ""
    levelling: np.ndarray = field(default_factory=lambda: np.eye(4))
    corrections: np.ndarray = field(default_factory=lambda: np.eye(4))
    epoch: int = 0
    shift: np.ndarray = field(default_factory=lambda: np.eye(4))
    extrinsic: np.ndarray | None = None
    skewed: np.ndarray | None = None
    surroundings: Surroundings | None = None
    blind: str = ""
    classes: tuple[str, ...] = ()
    moving: tuple[str, ...] = ()
    model: str = ""

    @property
    def measured(self) -> np.ndarray:
        """(N, 3) points as the sensor gave them. Deskewing smears what rides with the sensor."""
        return np.ascontiguousarray(self.cloud.xyz if self.skewed is None else self.skewed)

    @property
    def pose(self) -> np.ndarray:
        """(4, 4) transform from the sensor's frame to the level frame."""
        return self.cloud.level_pose

    @property
    def steady_pose(self) -> np.ndarray:
        """(4, 4) pose with its jumps taken out. `shift` leads from its frame to the level one."""
        return np.linalg.solve(self.shift, self.pose)

    @property
    def base_height(self) -> float | None:
        """Metres from the robot's frame up to the sensor, where TF has that."""
        return None if self.extrinsic is None else height_of(self.extrinsic)


def height_of(extrinsic: np.ndarray) -> float | None:
    """The height in a (4, 4) transform to a frame of the robot; None if it is too far to be on it.

    A cloud that is sent in a far frame, such as `odom`, says nothing of the ground at its origin.
    """
    return float(extrinsic[2, 3]) if np.hypot(*extrinsic[:2, 3]) <= _LARGEST_ROBOT else None
