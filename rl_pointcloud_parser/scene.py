"""What a parse gives: a label for every point and a box for every object."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

LOCK = 0.9  # the R1 at which an eye window stops
PAPER_STEPS = 200  # of the published search, for each class: under a minute a room
POINT_COLUMNS = ("labels", "instances", "confidence", "height")  # of a scene
# Typical metres a second of the classes that move, for a model or a map that does not say.
USUAL_SPEEDS = {"car": 6.0, "large_vehicle": 6.0, "two_wheeler": 4.0, "person": 1.2}
TILE_POINTS = 2_000_000  # a larger cloud is parsed in tiles


@dataclass(frozen=True, eq=False)
class SceneObject:
    """An upright box, in the cloud's level frame: that of `Cloud.pose`, or of `xyz` with no pose.

    Attributes:
        id: The value that its points have in `Scene.instances`.
        label: Name of its class.
        score: From 0 to 1: its window's R1, which rises with the box's expected IoU with a true
            object of its class.
        center: (3,) metres.
        size: (3,) length, width and height in metres.
        yaw: Radians about z, from x to the length.
        locked: Whether its eye window locked on it.
    """

    id: int
    label: str
    score: float
    center: np.ndarray
    size: np.ndarray
    yaw: float
    locked: bool

    @property
    def box(self) -> np.ndarray:
        """(7,) centre, size and yaw."""
        return np.concatenate([self.center, self.size, [self.yaw]])


@dataclass(frozen=True, eq=False)
class Search:
    """Where the eye windows looked: S looks, in the order of time.

    Attributes:
        corners: (S, 2, 3) least and greatest corner of the window in the level frame, before it is
            turned about its centre by `yaw`.
        steps: (S,) when. Windows that move in lockstep share their steps.
        r1: (S,) the window's reward there. It locks from `LOCK`.
        yaw: (S,) radians about z.
    """

    corners: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 3)))
    steps: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    r1: np.ndarray = field(default_factory=lambda: np.empty(0))
    yaw: np.ndarray = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True, eq=False)
class Scene:
    """A parsed cloud. Every array has one row for each row of the cloud.

    Attributes:
        classes: The model's class names.
        labels: (N,) uint8 index into `classes`; 255 for an invalid point.
        instances: (N,) uint32 id of the point's object; 0 for none.
        confidence: (N,) float32 probability that the label is right; 0 for an invalid point.
        height: (N,) float32 metres above the ground; NaN for an invalid point.
        objects: One for each instance.
        search: Gives the eye windows' search, when it is wanted. A tiled parse keeps none.
    """

    classes: tuple[str, ...]
    labels: np.ndarray
    instances: np.ndarray
    confidence: np.ndarray
    height: np.ndarray
    objects: list[SceneObject]
    search: Callable[[], Search] = Search

    def take(self, rows: slice | np.ndarray) -> "Scene":
        """These rows alone, with every object."""
        return replace(self, **{name: getattr(self, name)[rows] for name in POINT_COLUMNS})
