"""The networks' height input: how far above the ground each point and its context lie."""

import numpy as np

from ..cloud import Cloud, spread_rows
from ..errors import InputError
from ..geometry.voxels import key_step, number_cells, pack
from ..jit import kernel
from ..preprocessing.ground import Ground, find_ground, survey_heights
from ..preprocessing.ground.patches import CELL
from .points import Points

_CELL_VOXELS = 3  # finer cells would cost time, for detail that the voxels lose
_DENSE = 16.0  # metres from a scan's middle; further out, its rings are too sparse for such cells
_TERRACE = 1.0  # metres; ground that is lower than this is another level, not a kerb's foot
_CORNERS = np.array([key_step(x, y, 0) for x in (0, 1) for y in (0, 1)])


def find_heights(points: Points, voxel_size: float, whole: bool = True) -> np.ndarray:
    """(N + context,) float32 metres, with nothing known of a sensor.

    Args:
        whole: Whether the points are all of their cloud, which may then be a scan.
    """
    xyz = _in_metres(points.table, points.middle, voxel_size)
    fine = _DENSE if whole and _thins_out(xyz) else np.inf
    return _finite(survey_heights(xyz, max(CELL, _CELL_VOXELS * voxel_size), fine))


def scan_heights(
    points: Points, voxel_size: float, *, cloud: Cloud, ground: Ground | None
) -> np.ndarray:
    """As `find_heights`, but from the cloud's `ground` or sensor height, where it has either."""
    if ground is not None and len(ground.height) != len(cloud):
        raise InputError(
            f"the ground is of {len(ground.height)} rows, but the cloud has {len(cloud)}"
        )
    if ground is not None and len(points.rows) == len(points.table):
        return _finite(ground.height.take(points.rows))
    found = None if ground is None else ground.sensor_height
    if (height := cloud.sensor_height if found is None else found) is None:
        return find_heights(points, voxel_size)
    sensor = (cloud.level_pose[:3, 3] - points.origin) / voxel_size
    xyz = _in_metres(points.table, sensor, voxel_size)
    return _finite(find_ground(Cloud(xyz, sensor_height=height)).height)


def input_heights(
    table: np.ndarray, heights: np.ndarray, voxel_size: float, cell: float
) -> np.ndarray:
    """(N,) float32 voxels: each point's height above the lowest ground in a `cell` of metres.

    The ground follows a kerb up onto the pavement, but the step is what tells that from a road.
    """
    scale = np.float32(2 * voxel_size / cell)
    keys = _keys(table, scale)
    cells, first = number_cells(keys)
    corners, nodes = number_cells((keys[first, None] + _CORNERS).ravel())
    return _interpolate(
        table, heights, cells, corners.reshape(-1, 4), len(nodes), scale, 1 / voxel_size
    )


def _thins_out(xyz: np.ndarray) -> bool:
    """Whether (N, 3) points crowd about the origin, as a LiDAR's do and a survey's do not."""
    ranges = np.sort(np.abs(xyz[spread_rows(len(xyz), 200), :2]).max(1))
    middle = ranges[len(ranges) // 2]
    return bool(middle < _DENSE and ranges[len(ranges) * 19 // 20] > 2.5 * middle)


def _finite(heights: np.ndarray) -> np.ndarray:
    """With 0 for the NaN that the ground gives a point hundreds of kilometres out."""
    heights[np.isnan(heights)] = 0
    return heights


@kernel
def _in_metres(table: np.ndarray, origin: np.ndarray, voxel_size: float) -> np.ndarray:
    xyz = np.empty((len(table), 3), np.float32)
    for i in range(len(table)):
        for axis in range(3):
            xyz[i, axis] = (table[i, axis] - origin[axis]) * voxel_size
    return xyz


@kernel
def _keys(table: np.ndarray, scale: float) -> np.ndarray:
    keys = np.empty(len(table), np.int64)
    for i in range(len(table)):
        keys[i] = pack(int(table[i, 0] * scale), int(table[i, 1] * scale), 0)
    return keys


@kernel
def _interpolate(
    table: np.ndarray,
    heights: np.ndarray,
    cells: np.ndarray,
    corners: np.ndarray,
    nodes: int,
    scale: float,
    per_metre: float,
) -> np.ndarray:
    """Each corner takes the lowest ground of its four cells, and points interpolate."""
    lowest, low = np.full(len(corners), np.inf), np.full(nodes, np.inf)
    for i, cell in enumerate(cells):
        own = heights[i] * per_metre  # a point within a voxel under the ground is a dip in it
        lowest[cell] = min(lowest[cell], table[i, 2] - (0.0 if -1 < own < 0 else own))
    for cell in range(len(corners)):
        for node in corners[cell]:
            low[node] = min(low[node], lowest[cell])
    out = np.empty(len(table), np.float32)
    for i, cell in enumerate(cells):
        u, v = table[i, 0] * scale, table[i, 1] * scale
        u, v = u - int(u), v - int(v)
        near = low[corners[cell, 0]] * (1 - v) + low[corners[cell, 1]] * v
        far = low[corners[cell, 2]] * (1 - v) + low[corners[cell, 3]] * v
        own, above = heights[i] * per_metre, table[i, 2] - near * (1 - u) - far * u
        out[i] = above if above - own < _TERRACE * per_metre else own
    return out
