"""How a user's data is turned and scaled."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from ..cloud import Cloud, is_valid, spread_rows
from ..errors import InputError
from ..io.hints import NO_HINTS, Hints
from .up import AXES, SAMPLE, Up, cloud_up, lone_object_up

_GEOREFERENCED = 1e4  # metres from the origin, beyond which coordinates are a map projection's

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Axes:
    """What the data does not say about itself.

    Attributes:
        up: `z`, `-y` and so on. With None or `auto`, the points decide.
        scale: Metres in one unit of the points.
        hints: For reading its files.
    """

    up: str | None = None
    scale: float = 1.0
    hints: Hints = NO_HINTS

    def __post_init__(self) -> None:
        if self.up is not None and self.up not in (*AXES, "auto"):
            raise InputError(f"`up` must be one of {', '.join(AXES)} or auto, not {self.up!r}")
        if not 0 < self.scale < np.inf:
            raise InputError(f"`scale` must be a positive number, not {self.scale:g}")

    @property
    def names_up(self) -> bool:
        """Whether the user has said which axis is up."""
        return self.up in AXES

    def in_metres(self, cloud: Cloud) -> Cloud:
        """The cloud, scaled, and with NaN for the rows that are withheld."""
        if cloud.withheld is not None:
            cloud = replace(cloud, xyz=cloud.usable_xyz(), withheld=None)
        if self.scale == 1:
            return cloud
        if cloud.source is not None and cloud.source.metres != (1, 1, 1):
            raise InputError("the file states its unit, and is converted: leave out `scale`")
        return replace(cloud, xyz=cloud.xyz * np.float64(self.scale))

    def levelling(self, cloud: Cloud) -> np.ndarray | None:
        """The (4, 4) turn that takes up to z; None if z is up already. A guessed turn is logged.

        Raises:
            InputError: No axis was named, and the points do not settle it.
        """
        if self.up in AXES:
            return Up(AXES[self.up], self.up).pose
        few = cloud.xyz[spread_rows(len(cloud), 4 * SAMPLE)].astype(np.float64)
        few = few[is_valid(*few.T)][:SAMPLE]
        if not len(few) or is_georeferenced(few):
            return None
        up = cloud_up(few[np.abs(few).max(axis=1) < 10 * _GEOREFERENCED])
        # LAS has z up by its standard, which settles a close call.
        if up.rival and (cloud.source is None or cloud.source.format != "las"):
            raise InputError(
                f"the points do not show whether z or {up.rival} is up: give `up` z or "
                f"`up` {up.rival}"
            )
        if up.pose is not None:
            logger.warning("%s; `up` names another axis", up)
        return up.pose

    def levelled(self, cloud: Cloud) -> Cloud:
        """The cloud in metres, with a pose that levels it. Its own stays, unless `up` is given."""
        cloud = self.in_metres(cloud)
        keep = cloud.pose is not None and self.up is None
        return cloud if keep else replace(cloud, pose=self.levelling(cloud))

    def stood_up(self, cloud: Cloud) -> Cloud:
        """`levelled`, for one object alone. No floor then shows how far a camera looked down."""
        level = self.levelled(cloud)
        xyz = level.xyz[level.valid()].astype(np.float64)
        if level.pose is cloud.pose is not None or not len(xyz) or is_georeferenced(xyz):
            return level
        axis = self.up if self.names_up else cloud_up(xyz[spread_rows(len(xyz), SAMPLE)]).axis
        return replace(level, pose=lone_object_up(xyz).pose) if axis == "-y" else level


def is_georeferenced(xyz: np.ndarray) -> bool:
    """Whether N > 0 points, (N, 3) in metres, are in a map projection, whose z is always up."""
    return bool(np.abs(np.median(xyz, axis=0)).max() > _GEOREFERENCED)
