"""Which way is up, by the points alone. Files, bags and nodes all ask here."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, cKDTree

from ..cloud import spread_rows
from ..geometry.transforms import upright
from ..geometry.voxels import voxel_keys
from .floor import Floor, find_floor, plan_spread, plumb_gain
from .sampling import viewing_axis

AXES = {
    sign + name: factor * axis
    for sign, factor in (("", 1), ("-", -1))
    for name, axis in zip("xyz", np.eye(3), strict=True)
}
SAMPLE = 4000  # points that are enough to tell
ABOUT_LEVEL = np.radians(6)  # streets slope this much, and the ground follows them
STEEPEST = np.radians(50)  # further from the expected up, a plane may as well be a wall
PLUMB = 0.06  # the `plumb_gain` that shows a tilt by itself

_FEWEST_POINTS = 200
_STEEPEST_VIEW = np.radians(65)  # for a camera, which often looks down on a table
_LEVELLED = np.radians(1.5)  # a floor this near z was put there
_SINGLE_VIEW = 0.74  # real scans give over 0.77, and rooms seen from outside under 0.7
_HIGHEST_SENSOR, _NEAREST_RETURN = 6.0, 15.0  # metres
_WIDEST_BEAM = np.radians(60)  # of a spinning LiDAR, from its plane
_WIDEST_ROOM, _WIDE_VIEW = 40.0, 0.4  # metres; and a whole frame's width over its range
_SMALLEST_ROOM, _ROOM_HEIGHT, _TALLEST_ROOM, _FURNITURE_HEIGHT = 1.8, 2.75, 6.0, 1.3  # metres
_DOUBT, _SURE = 0.7, 2.2  # leads in `_room_score`


class Up(NamedTuple):
    """A guess at gravity.

    Attributes:
        direction: (3,) unit vector in the cloud's frame.
        axis: The name of the axis that it was looked for about.
        floor: The floor that bears it out, if one does.
        rival: An axis that fits a little better, when the points cannot settle it; or "".
    """

    direction: np.ndarray
    axis: str
    floor: Floor | None = None
    rival: str = ""

    @property
    def pose(self) -> np.ndarray | None:
        """The (4, 4) turn that levels the cloud; None if it is about level as it is."""
        if self.direction[2] > np.cos(ABOUT_LEVEL):
            return None
        pose = np.eye(4)
        pose[:3, :3] = upright(self.direction)
        return pose

    def __str__(self) -> str:
        tilt = np.degrees(np.arccos(min(self.direction @ AXES[self.axis], 1)))
        if self.pose is None or tilt < 1:
            return f"taking {self.axis} as up"
        return f"levelling from the floor, which is {tilt:.0f} degrees off {self.axis}"


def sensor_up(xyz: np.ndarray, optical: bool = False) -> Up:
    """Of (K, 3) points that a sensor at the origin saw. `optical` says that its y points down."""
    looks = viewing_axis(xyz)
    if optical or (looks is not None and looks[2] > 0):
        down = _by_the_floor(xyz, "-y", _STEEPEST_VIEW)
        # Some cameras' kits keep y up. A ceiling is as flat, so the floor must be much the larger.
        other = None if optical else _by_the_floor(xyz, "y", STEEPEST)
        return other if other and _support(other) > 2 * _support(down) + 0.1 else down
    if looks is not None and looks[2] < 0:  # OpenGL's axes, or a level view of what is below
        level, opengl = _by_the_floor(xyz, "z", _LEVELLED), _by_the_floor(xyz, "y", _STEEPEST_VIEW)
        whole_frame = np.ptp(xyz[:, 0] / xyz[:, 2]) > _WIDE_VIEW  # and not one object
        return opengl if not level.floor and (opengl.floor or whole_frame) else level
    if _elevation(xyz, "y") < 0.6 * _elevation(xyz, "z"):  # a LiDAR that spins about y
        best = max((_by_the_floor(xyz, axis, ABOUT_LEVEL) for axis in ("y", "-y")), key=_support)
        if best.floor and _extents(xyz, AXES["y"])[2] < _extents(xyz, AXES["z"])[2]:
            return best
    up = _by_the_floor(xyz, "z", STEEPEST)
    return up if up.floor or looks is not None else _by_the_ceiling(xyz)


def cloud_up(xyz: np.ndarray) -> Up:
    """Of (K, 3) points of any origin: a sensor's scan, a room, or a survey."""
    if len(xyz) < _FEWEST_POINTS:
        return Up(AXES["z"], "z")
    scanned = None
    if np.linalg.norm(xyz, axis=1).min() < _NEAREST_RETURN and _is_single_view(xyz):
        scanned = sensor_up(xyz)
        if scanned.floor and scanned.floor.depth > _HIGHEST_SENSOR:
            scanned = None
        elif viewing_axis(xyz) is not None or _elevation(xyz, scanned.axis) < _WIDEST_BEAM:
            return scanned
    # A room about its own middle passes for a single view too, so the other axes are still tried.
    xyz = xyz - np.median(xyz, axis=0)
    usual = (
        scanned if scanned and (scanned.floor or scanned.pose is not None) else _plumbed(xyz, "z")
    )
    others = [_plumbed(xyz, "y"), _plumbed(xyz, "-y")]
    as_usual, as_other = (_extents(xyz, up.direction) for up in (usual, others[0]))
    if as_usual.min() < _SMALLEST_ROOM:  # one object, or a patch of ground or wall
        return usual
    if as_usual.max() > _WIDEST_ROOM or min(as_usual[2], as_other[2]) > _TALLEST_ROOM:
        best = max(others, key=_support)
        if not best.floor or as_other[2] > as_other[:2].min() / 2:
            return usual
        # A survey that lies thin along y may also be a house front with its pavement.
        return usual._replace(rival=best.axis) if usual.floor else best
    inside = _inside(xyz)
    leads = [_room_score(xyz, inside, up) - _room_score(xyz, inside, usual) for up in others]
    lead, best = max(leads), others[int(np.argmax(leads))]
    return best if lead > _SURE else usual._replace(rival=best.axis if lead > _DOUBT else "")


def _by_the_floor(xyz: np.ndarray, axis: str, steepest: float) -> Up:
    """A sensor's floor near an axis, unless what stands on it shows it to be a slope."""
    up = AXES[axis]
    floor = find_floor(xyz, up, steepest, sensor=True)
    if floor and floor.normal @ up < np.cos(ABOUT_LEVEL):
        # The larger the floor, the more it takes to overrule it.
        floor = floor if plumb_gain(xyz, floor, up) > -0.25 * floor.support else None
    return Up(floor.normal if floor else up, axis, floor)


def _by_the_ceiling(xyz: np.ndarray) -> Up:
    """A LiDAR indoors may see more of the ceiling than of the floor."""
    z = AXES["z"]
    ceiling = find_floor(xyz, -z, STEEPEST, sensor=True)
    return Up(-ceiling.normal if ceiling and plumb_gain(xyz, ceiling, -z) > PLUMB else z, "z")


def _plumbed(xyz: np.ndarray, axis: str) -> Up:
    """An axis, or a floor near it on which things stand plumb. A survey may be of a hill."""
    up = AXES[axis]
    floor = find_floor(xyz, up, STEEPEST, sensor=False)
    if floor is None or floor.normal @ up > np.cos(ABOUT_LEVEL):
        return Up(up, axis, floor)
    return Up(floor.normal, axis, floor) if plumb_gain(xyz, floor, up) > PLUMB else Up(up, axis)


def _support(up: Up) -> float:
    return up.floor.support if up.floor else 0.0


def _elevation(xyz: np.ndarray, axis: str) -> float:
    """Radians: the steepest of a sensor's rays, above or below the plane across an axis."""
    sines = np.abs(xyz @ AXES[axis]) / np.linalg.norm(xyz, axis=1)
    return float(np.arcsin(min(np.quantile(sines, 0.998), 1))) if len(xyz) else 0.0


def _is_single_view(xyz: np.ndarray) -> bool:
    """Whether the points crowd about the origin, or few of them lie behind others from there."""
    ranges = np.linalg.norm(xyz, axis=1)
    if np.median(ranges) < 0.35 * np.quantile(ranges, 0.99):
        return True
    rays, few = xyz / ranges[:, None], slice(1000)
    beside = xyz[cKDTree(rays).query(rays[few], [2])[1][:, 0]]
    near = 0.1 * np.minimum(ranges[few], np.ptp(xyz, axis=0).max())
    return bool(np.mean(np.linalg.norm(beside - xyz[few], axis=1) < near) > _SINGLE_VIEW)


def _extents(xyz: np.ndarray, up: np.ndarray) -> np.ndarray:
    return np.ptp(np.quantile(xyz @ upright(up).T, (0.005, 0.995), axis=0), axis=0)


def _inside(xyz: np.ndarray) -> np.ndarray:
    """The points that are clear of a room's walls, floor and ceiling."""
    low, high = np.quantile(xyz, (0.01, 0.99), axis=0)
    core = xyz[((xyz >= low) & (xyz <= high)).all(axis=1)]
    faces = ConvexHull(core[:1500], qhull_options="QJ").equations
    return xyz[(xyz @ faces[:, :3].T + faces[:, 3]).max(axis=1) < -0.2]


def _room_score(xyz: np.ndarray, inside: np.ndarray, up: Up) -> float:
    """Log-odds that a room stands this way up. Any of its six faces is flat enough for a floor.

    The weights are those of a logistic regression on real and simulated rooms, rounded.
    """
    x, y, z = upright(up.direction) @ xyz.T
    low, high = np.quantile(z, (0.005, 0.995))
    cell = max(0.25, np.ptp(np.quantile(xyz, (0.05, 0.95), axis=0), axis=0).max() / 25)
    cells = voxel_keys(np.c_[x, y] / cell)
    area = len(np.unique(cells))
    floored = len(np.unique(cells[np.abs(z - low) < 0.12])) / area
    furniture = np.sum(inside @ up.direction < low + _FURNITURE_HEIGHT) / (len(inside) + 15)
    odd_height = min(abs(np.log((high - low) / _ROOM_HEIGHT)), 0.7)
    return float(9 * furniture + 3.3 * floored - 5 * odd_height - 1.4 * np.log(area))


def lone_object_up(xyz: np.ndarray) -> Up:
    """For (N, 3) points of one object in an optical frame, with no floor under it.

    The camera is taken to have looked down by whatever angle makes the object's sides upright or,
    if they do not show one, its top level.
    """
    few = xyz[spread_rows(len(xyz), SAMPLE // 4)]
    if len(few) < _FEWEST_POINTS or not (size := np.ptp(few, axis=0).max()):
        return Up(AXES["-y"], "-y")
    large = few / size * _TALLEST_ROOM  # `plan_spread` is made for that size
    pitches = np.linspace(0, _STEEPEST_VIEW, 27)
    ups = -np.c_[np.zeros(len(pitches)), np.cos(pitches), np.sin(pitches)]
    spreads = np.array([plan_spread(large, up) for up in ups])
    if spreads.min() < spreads[0] - PLUMB:
        return Up(ups[spreads.argmin()], "-y")
    return _by_the_floor(few, "-y", _STEEPEST_VIEW)
