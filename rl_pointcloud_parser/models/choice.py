"""Room or street: the one place that tells, for the choice of model and of a map's voxel size."""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_erosion, binary_fill_holes

from ..cloud import Cloud, spread_rows
from ..errors import InputError

AUTO = "auto"
SHIPPED = ("street", "indoor")
_SAMPLE = 4000
_LEAST_POINTS = 100  # fewer say nothing of the place

_BACKGROUND = {
    "street": {"road", "sidewalk", "terrain", "vegetation", "building"},
    "indoor": {"floor", "wall", "ceiling"},
}
_CAMERA_VIEW, _ROOM, _HALL = 7.0, 12.0, 30.0  # metres across, at most
_ROOM_HEIGHT, _HALL_HEIGHT = 4.5, 9.0  # metres, at most
_STREET = 60.0  # metres across, from which a cloud with no ceiling is surely outdoors
_HEADROOM = 2.0  # metres under a ceiling, at least
_KNEE = 0.5  # metres, the lowest thing that counts as a wall
_LOWEST_SENSOR = 0.1  # metres above the floor
_WALLED = 0.6  # share of a room's outline, seen from above, that is wall
_CELLS = 12  # of the bird's-eye grid, along its longer side
_HYSTERESIS = 1.15  # factor on each limit, in favour of the model in use
_PATIENCE = 10  # scans in a row that must favour the other model

_OUTDOOR_VOXEL = 0.1  # metres; a model with larger voxels is taken to be for streets
_ROOM_RADIUS, _HALL_RADIUS = 10.0, 18.0  # metres about its middle that hold 98% of a scan
_MAP_SAMPLE = 20_000

logger = logging.getLogger(__name__)


class ModelSelector:
    """Follows the scene from scan to scan, without flicker.

    Attributes:
        model: The name of the model that suits the scans so far.
    """

    def __init__(self) -> None:
        self.model = SHIPPED[0]
        self._support = 0  # how many scans in a row it takes to overturn the choice
        self._against = 0

    def update(self, cloud: Cloud) -> str:
        """Take in a scan, and give the model for it."""
        suited = suited_model(cloud, self.model if self._support else None)
        if suited is None:
            return self.model
        self._against = 0 if suited == self.model else self._against + 1
        if not self._support or self._against > self._support:
            # The first cloud may be part of a sweep, so only its choice is soon overturned.
            self._support = _PATIENCE if self._support else 1
            self.model, self._against = suited, 0
            _announce(suited)
        elif not self._against:
            self._support = min(self._support + 1, _PATIENCE)
        return self.model


def choose_model(cloud: Cloud) -> str:
    """The name of the model for a cloud, which is also logged."""
    model = suited_model(cloud) or SHIPPED[0]
    _announce(model)
    return model


def suited_model(cloud: Cloud, present: str | None = None) -> str | None:
    """The model for a cloud, or None if it has too few points to tell.

    In a close call the `present` one stays.
    """
    few = cloud.take(spread_rows(len(cloud), _SAMPLE))
    xyz = few.xyz[few.valid()].astype(np.float64) @ cloud.level_pose[:3, :3].T
    if len(xyz) < _LEAST_POINTS:
        return None
    bias = {"indoor": _HYSTERESIS, "street": 1 / _HYSTERESIS, None: 1.0}[present]
    return "indoor" if is_indoors(xyz, bias) else "street"


def _announce(model: str) -> None:
    logger.warning("no model was named, so this cloud's size and shape choose %s", model)


def is_indoors(xyz: np.ndarray, bias: float = 1.0) -> bool:
    """Whether (N, 3) level points span a room, a low hall, or anything under a flat ceiling.

    Args:
        bias: Scales each size up to which a cloud counts as indoors.
    """
    low, high = np.quantile(xyz, (0.005, 0.995), axis=0)
    across, height = (high - low)[:2].max(), (high - low)[2]
    if across < _CAMERA_VIEW * bias:
        return True
    cells = tuple(((xyz - low)[:, :2] * (_CELLS / across)).astype(int).clip(0, _CELLS - 1).T)
    bottom, top = np.full((2, _CELLS, _CELLS), [[[np.inf]], [[-np.inf]]])
    np.minimum.at(bottom, cells, xyz[:, 2])
    np.maximum.at(top, cells, xyz[:, 2])
    seen, low_enough = np.isfinite(top), height < _HALL_HEIGHT * bias
    # A ceiling, unlike a roof that is seen from above or a rise in a field, has points under it.
    covered = (top > high[2] - 0.3) & (bottom < high[2] - _HEADROOM)
    if low_enough and covered[seen].mean() > 0.5 / bias:
        return True
    if across >= (_HALL if low_enough else _ROOM) * bias:
        return False
    # A sensor sees further than this outdoors. A survey of a road may be as small as a room, but it
    # ends in open ground and not in walls.
    rim = seen & ~binary_erosion(binary_fill_holes(seen))
    walled = (top - bottom > _KNEE)[rim].mean() > _WALLED / bias
    return bool(walled or (low[2] < -_LOWEST_SENSOR and _is_scan(xyz, across)))


def _is_scan(xyz: np.ndarray, across: float) -> bool:
    """Whether points begin near the origin, and crowd about it or all lie one way from it."""
    ranges = np.linalg.norm(xyz, axis=1)
    one_way = np.linalg.norm((xyz / ranges[:, None]).mean(axis=0)) > 0.8
    near = ranges.min() < _CAMERA_VIEW / 2
    return bool(near and (one_way or np.median(ranges) < across / 2.5))


def wrong_model(xyz: np.ndarray, extents: Sequence[float], voxel_size: float) -> str | None:
    """Advice if a cloud is plainly not of the kind of place that a model is for; else None.

    Args:
        xyz: (N, 3) sample of its level points.
        extents: Metres that they span along x, y and z, without strays.
        voxel_size: The model's.
    """
    across, height = max(extents[:2]), extents[2]
    if voxel_size > _OUTDOOR_VOXEL and across < _ROOM and height < _ROOM_HEIGHT:
        return "this cloud is the size of a room, but the model is for streets: try model indoor"
    if voxel_size <= _OUTDOOR_VOXEL and across > _STREET and not is_indoors(xyz):
        return "this cloud is the size of a street, but the model is for rooms: try model street"
    return None


def suitable_voxel_size(cloud: Cloud) -> float:
    """Metres, for a map: 0.05 for a scan of a room, 0.1 for a hall and 0.2 for a street."""
    xyz = cloud.xyz[cloud.valid()]
    xyz = xyz[spread_rows(len(xyz), _MAP_SAMPLE)].astype(np.float64)
    if not len(xyz):
        raise InputError("the cloud has no valid point")
    radius = np.percentile(np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1), 98)
    return 0.05 if radius < _ROOM_RADIUS else 0.1 if radius < _HALL_RADIUS else 0.2


def model_with(classes: tuple[str, ...]) -> str:
    """The shipped model that is for the same kind of place as a model with all these classes."""
    return "indoor" if "floor" in classes else "tabletop" if "table" in classes else "street"


def open_model(model: str) -> str:
    """The shipped model of the same world whose terms allow commercial use."""
    return f"{model}-open" if model in SHIPPED else model


def model_seen(classes: Sequence[str]) -> str | None:
    """The shipped model that labelled a scan in which these classes occur; None if either might."""
    return next((name for name in SHIPPED if _BACKGROUND[name] & set(classes)), None)
