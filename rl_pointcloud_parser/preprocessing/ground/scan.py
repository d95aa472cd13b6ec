"""The ground of a sensor's scan, grown from the surface that the robot stands on."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...cloud import Cloud, is_valid
from ...geometry.validity import is_valid_within
from ...jit import kernel
from .heights import HeightMap, height_map, plane_map
from .start import BASE_CLEARANCE, Start, find_start
from .survey import LEVEL, find_floors, floor_map
from .terrain import HIGHEST_KERB, Relief, find_relief, spread_terrain

_LEAST_HEIGHT = 0.05  # metres; an origin nearer the ground is the robot's base, not a sensor
_FINE = 7.0  # metres; further out, returns are too sparse to fill the finest cells
_HIGH_SENSOR = 2.0  # metres
_SAMPLE = 300  # points
_FAR_ORIGIN = 30.0  # metres to the nearest points, beyond which the origin is not on the robot


class _LevelCloud(NamedTuple):
    """A cloud in a level frame about its robot, as in `Terrain`."""

    xyz: np.ndarray
    turn: np.ndarray
    origin: np.ndarray
    relief: Relief


class Terrain(NamedTuple):
    """What obstacles are found from. Its frame is level, with the robot at x = y = 0.

    Attributes:
        xyz: (N, 3) float32 points; NaN for an invalid row.
        turn, origin: A point of this frame is at `point @ turn + origin` in the cloud's.
        own: The ground that the robot stands on, ramps and kerbs included.
        bare: (C,) bool columns that are beside no ground, not even that at the bottom of a drop.
        start: (P,) bool patches of the surface that it stands on.
        joined: (P,) bool patches of `own`.
        foot: (3,) plane of the ground under the robot, as its z and two slopes.
        has_rays: Whether the origin is the sensor.
    """

    xyz: np.ndarray
    turn: np.ndarray
    origin: np.ndarray
    relief: Relief
    own: HeightMap
    bare: np.ndarray
    start: np.ndarray
    joined: np.ndarray
    foot: np.ndarray
    has_rays: bool

    @property
    def seen(self) -> bool:
        """Whether any of the ground is in view."""
        return bool(self.start.any())

    @property
    def eye(self) -> float:
        """The z at which rays begin. Where that is unknown, a high guess misses no drop."""
        return 0.0 if self.has_rays else float(self.foot[0]) + _HIGH_SENSOR


@dataclass(frozen=True, eq=False)
class Ground:
    """The ground of one scan.

    Attributes:
        height: (N,) float32 metres above the ground; NaN for an invalid row.
        sensor_height: Metres from the ground up to the cloud's origin, as found. None if no ground
            is in view, or if the origin is not on the robot.
        tilt: Degrees between the ground under the robot and the level plane.
        warning: What the user should know, or "".
    """

    height: np.ndarray
    sensor_height: float | None
    tilt: float
    warning: str
    terrain: Terrain = field(repr=False)


def find_ground(cloud: Cloud, base_height: float | None = None, from_robot: bool = False) -> Ground:
    """The ground of a scan whose `level_pose` levels it to within several degrees.

    Args:
        cloud: Its `sensor_height`, if it has one, says where to look for the ground.
        base_height: Metres from base_link up to the cloud's origin, if only that is known.
        from_robot: The origin is known not to be a world frame's, so no floor is above it.
    """
    stated = None
    if cloud.sensor_height is not None:
        stated = cloud.sensor_height, cloud.sensor_height
    elif base_height is not None:
        stated = base_height, base_height + BASE_CLEARANCE
    nearest, middle = _locate(cloud)
    if nearest < _FAR_ORIGIN:
        level = _levelled(cloud, np.zeros(3))
        start = find_start(level.relief, stated)
        if start is None and stated is not None:
            return _without_ground(level, stated)
        about_origin = np.hypot(*(level.turn @ middle)[:2]) < _FINE
        if start is not None and (stated or about_origin or start.plane[0] < -_LEAST_HEIGHT):
            return _grow(level, start, on_robot=True)
    level = _levelled(cloud, middle)  # the origin is that of a world frame
    start = _start_anywhere(level.relief)
    on_robot = from_robot and nearest < _FAR_ORIGIN
    if start and on_robot and start.plane[0] + level.turn[2] @ middle > BASE_CLEARANCE:
        start = None
    return _without_ground(level, None) if start is None else _grow(level, start, on_robot=False)


def _locate(cloud: Cloud) -> tuple[float, np.ndarray]:
    """About how near the origin the points come, and their (3,) median, which is near the robot."""
    sample = cloud.xyz[:: len(cloud) // _SAMPLE + 1].T.astype(float, order="C")
    ranges = abs(sample).max(0)
    if not (valid := is_valid(*sample)).any():
        return 0.0, np.zeros(3)
    return ranges[valid].min(), np.sort(sample[:, valid])[:, valid.sum() // 2].copy()


def _levelled(cloud: Cloud, origin: np.ndarray) -> _LevelCloud:
    turn, points = cloud.level_pose[:3, :3].copy(), np.ascontiguousarray(cloud.usable_xyz()).view()
    points.flags.writeable = False  # so that one compiled kernel serves every cloud
    xyz = _level(points, turn, origin)
    return _LevelCloud(xyz, turn, origin, find_relief(xyz, fine=_FINE))


def _grow(level: _LevelCloud, start: Start, on_robot: bool) -> Ground:
    relief, columns = level.relief, level.relief.columns
    surfaces = spread_terrain(relief, start.surfaces)
    whole = own = height_map(relief, surfaces, start.plane[1:])
    joined = relief.patches_of(surfaces)
    if on_robot:  # the sensor cannot see its own foot
        x, y = columns.centre.T
        blind = np.flatnonzero(x * x + y * y < own.gap**2)
        own.planes[blind] = plane_map(columns.centre[blind], start.plane).planes
    if (lower := _lower_ground(relief, own, surfaces)).any():
        whole = height_map(relief, surfaces | lower, start.plane[1:])
        np.copyto(whole.planes, own.planes, where=joined[whole.source, None])

    terrain = Terrain(
        *level,
        own=own,
        bare=whole.gap > columns.size,
        start=relief.patches_of(start.surfaces),
        joined=joined,
        foot=start.plane,
        has_rays=on_robot and start.plane[0] < -_LEAST_HEIGHT,
    )
    tilt = np.arctan(np.hypot(*start.plane[1:]))
    found = float(-start.plane[0] * np.cos(tilt)) if on_robot else None
    height = whole.lowered(columns).heights(level.xyz, columns)
    return Ground(height, found, float(np.degrees(tilt)), start.warning, terrain)


def _start_anywhere(relief: Relief) -> Start | None:
    """Where the origin says nothing: a scan is densest on the floor about its robot."""
    floors = find_floors(relief) & relief.surfaces.large
    if not floors.any():
        return None
    densest = np.argmax(floors * relief.total(relief.patches.points))
    planes = relief.surfaces.planes[relief.surfaces.of_patch == densest]
    return Start(np.arange(len(floors)) == densest, np.median(planes, 0), "")


def _lower_ground(relief: Relief, own: HeightMap, joined: np.ndarray) -> np.ndarray:
    """(S,) bool: the large surfaces at the bottom of drops. One under the floor is a reflection."""
    column, z = relief.patches.column, relief.patches.xyz[:, 2]
    lower = (z < own.planes[column, 0] - HIGHEST_KERB / 3) & (own.gap[column] > 0)
    return relief.surfaces.large & ~joined & (relief.total(lower - 0.75) > 0)


def _without_ground(level: _LevelCloud, stated: tuple[float, float] | None) -> Ground:
    """Heights are from the stated ground or, with none, from the bottom of the cloud."""
    relief, columns = level.relief, level.relief.columns
    outcome = "so all that the sensor sees is an obstacle"
    if stated is None:
        foot, own = np.r_[relief.bottom, LEVEL], floor_map(relief, find_floors(relief))
        warning = f"no ground in view, {outcome}: if some of the floor does show, set sensor_height"
    else:
        foot = np.r_[np.clip(relief.bottom, -stated[1], -stated[0]), LEVEL]
        own = plane_map(columns.centre, foot)
        warning = f"no ground in view at the stated height of {stated[0]:.2f} m, {outcome}"
    nothing = np.zeros(len(relief.patches.xyz), bool)
    terrain = Terrain(
        *level,
        own=own,
        bare=np.ones(len(own.gap), bool),
        start=nothing,
        joined=nothing,
        foot=foot,
        has_rays=stated is not None and foot[0] < -_LEAST_HEIGHT,
    )
    return Ground(own.heights(level.xyz, columns), None, 0.0, warning, terrain)


@kernel
def _level(xyz: np.ndarray, turn: np.ndarray, origin: np.ndarray) -> np.ndarray:
    # Flat arrays and local numbers let the loop be vectorised.
    flat, level = xyz.reshape(-1), np.empty(xyz.size, np.float32)
    a, b, c = turn[0, 0], turn[0, 1], turn[0, 2]
    d, e, f = turn[1, 0], turn[1, 1], turn[1, 2]
    g, h, k = turn[2, 0], turn[2, 1], turn[2, 2]
    left, near, low = origin[0], origin[1], origin[2]
    for i in range(len(xyz)):
        x, y, z = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        u, v, w = x - left if is_valid_within(x, y, z, np.inf) else np.nan, y - near, z - low
        level[3 * i], level[3 * i + 1] = a * u + b * v + c * w, d * u + e * v + f * w
        level[3 * i + 2] = g * u + h * v + k * w
    return level.reshape(-1, 3)
