"""Scan a real cloud again, with a virtual sensor that stands somewhere in it.

scanner = Rescanner(cloud.xyz, ground, outdoors=False)
rows, xyz, origin, in_colour = scanner.scan(rng)
seen = replace(cloud.take(rows), xyz=xyz)
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..errors import InputError
from ..geometry.voxels import number_cells, voxel_keys
from .rescan_mesh import triangulate
from .samples import random_pitch, random_sensor
from .sensors import Lidar, Livox, Sensor
from .shapes import Dice, Material, rotation
from .world import Snapshot, _tensor

HEIGHTS = (0.3, 2.0)  # metres from the ground to the sensor
_STRAY = 8.0  # metres from a street's real sensor; further off, things show their unseen sides
_ENOUGH = 2000  # returns
_RAYS = 60_000


class Rescan(NamedTuple):
    """One virtual scan. Its frame is the source's, shifted so that the sensor is at the origin."""

    rows: np.ndarray  # (R,) the source point that each ray met
    xyz: np.ndarray  # (R, 3) float32 metres, on the ray, with the sensor's noise
    origin: np.ndarray  # (3,) the sensor in the source's frame
    in_colour: bool  # a camera; otherwise a LiDAR


class Rescanner:
    """A cloud made into surfaces once, to be scanned many times.

    Args:
        xyz: (N, 3) finite metres, z up. Outdoors, the real sensor is at the origin.
        ground: (N,) bool: the floor, or the road, pavement and terrain.
        outdoors: A street, whose points thin out with range, and not an evenly covered room.

    Raises:
        InputError: The ground has no free spot for a sensor.
    """

    def __init__(self, xyz: np.ndarray, ground: np.ndarray, outdoors: bool) -> None:
        self.outdoors = outdoors
        rows = _thinned(xyz, outdoors)
        xyz, ground = xyz[rows].astype(np.float64), ground[rows]
        self._spots, self._odds = _free_spots(xyz, ground, outdoors)
        if outdoors:  # the rings of a 32-beam LiDAR lie 0.023 radians apart
            gap, ground_gap = 0.2 + 0.028 * np.linalg.norm(xyz, axis=1), 12.0
        else:
            spacing = np.median(cKDTree(xyz).query(xyz[::20], [5])[0])
            gap, ground_gap = np.full(len(xyz), 3 * spacing), 2.0
        vertices, triangles, points = triangulate(xyz, ground, gap, ground_gap)
        self._surface = _Surface(vertices, triangles)
        self._rows = rows[points]

    def scan(self, rng: np.random.Generator, sensor: Sensor | None = None) -> Rescan:
        """A scan from a random spot, height and heading, by `sensor` or else by a random one."""
        dice = Dice(int(rng.integers(1 << 62)))
        sensor = sensor or _robot_sensor(dice, self.outdoors)
        # A camera may face a wall from too close to see it; then it looks elsewhere.
        for _ in range(10):
            height = dice.uniform(*HEIGHTS)
            origin = rng.choice(self._spots, p=self._odds) + np.array([0, 0, height])
            turn = rotation(
                dice.within(np.pi), random_pitch(dice, sensor, height), dice.within(0.02)
            )
            rays = sensor.directions(rng) @ (turn @ sensor.axes).T.astype(np.float32)
            hits = sensor.measure(self._surface, origin.astype(np.float32), rays, rng)
            if len(hits.ray) >= _ENOUGH and np.median(hits.distance) > 1:
                break
        xyz = (rays[hits.ray] * hits.distance[:, None]).astype(np.float32)
        return Rescan(self._rows[hits.part], xyz, origin, sensor.in_colour)


class _Surface(Snapshot):
    """A mesh of one plain material, in which a hit's `part` is the vertex nearest to it."""

    def __init__(self, vertices: np.ndarray, triangles: np.ndarray) -> None:
        import open3d

        plain = np.array(Material(0.5, 0.5, 0.5, 0.3), [(n, np.float32) for n in Material._fields])
        self.materials = np.broadcast_to(plain, len(vertices)).view(np.recarray)
        self._vertices, self._triangles = vertices, triangles
        self._caster = open3d.t.geometry.RaycastingScene(nthreads=1)
        self._caster.add_triangles(_tensor(vertices), _tensor(triangles))

    def _first_hits(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found = self._caster.cast_rays(_tensor(rays), nthreads=1)
        corners = self._triangles.take(found["primitive_ids"].numpy(), 0, mode="clip")
        u, v = found["primitive_uvs"].numpy().T
        nearest = corners[np.arange(len(rays)), np.argmax([1 - u - v, u, v], 0)]
        return found["t_hit"].numpy(), found["primitive_normals"].numpy(), nearest


def _thinned(xyz: np.ndarray, outdoors: bool) -> np.ndarray:
    """Rows that leave one point to a cell, so that a point's neighbours lie on all sides of it."""
    level = np.zeros(len(xyz), np.int64)
    if outdoors:
        level = np.digitize(np.linalg.norm(xyz, axis=1), (12, 24, 48))
    cell = (0.07 if outdoors else 0.02) * 1.6**level
    cells = number_cells(voxel_keys(xyz / cell[:, None]))[0]
    return number_cells(4 * cells.astype(np.int64) + level)[1]


def _free_spots(
    xyz: np.ndarray, ground: np.ndarray, outdoors: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(S, 3) points of the ground with room for a robot, and (S,) odds that favour open ones."""
    spots = xyz[ground]
    if outdoors:
        spots = spots[np.hypot(*spots[:, :2].T) < _STRAY]
    spots = spots[:: 1 + len(spots) // 2000]
    # Outdoors the margin is over half a car's width, or a spot could lie inside one.
    margin = 1.2 if outdoors else 0.35
    above = spots[:, None] + np.linspace(margin + 0.1, HEIGHTS[1], 6)[:, None] * (0, 0, 1)
    room = cKDTree(xyz[~ground]).query(above, distance_upper_bound=3 * margin)[0].min(1)
    if len(spots) < 3 or room.max() <= margin:
        where = f" within {_STRAY:g} m of the origin" * outdoors
        raise InputError(f"no ground{where} has {margin:g} m of room around it for a sensor")
    odds = np.minimum(room[room > margin], 3 * margin) ** 2
    return spots[room > margin], odds / odds.sum()


def _robot_sensor(dice: Dice, outdoors: bool) -> Sensor:
    """One of the sensors that small robots carry, and that labelled data lacks."""
    kind = dice.choices(("lidar", "livox", "camera"), (6, 3, 1) if outdoors else (4, 3, 3))[0]
    sensor = random_sensor(dice, kind, outdoors, _RAYS)
    if isinstance(sensor, Lidar):
        beams = dice.choice((16, 32))
        elevation = sensor.elevation if beams == 32 else None
        return replace(sensor, beams=beams, columns=dice.choice((1024, 1800)), elevation=elevation)
    return replace(sensor, all_round=True) if isinstance(sensor, Livox) else sensor
