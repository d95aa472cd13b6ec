"""Scan single objects from many sides: the simulator's shapes, and mesh files."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from rich.console import Console
from rich.progress import track

from ...cloud import Cloud
from ...descriptor.objects import cut_objects
from ...errors import InputError
from ...simulation import furniture, people, roadside, vehicles
from ...simulation.sensors import DepthCamera, Lidar, Sensor
from ...simulation.shapes import Dice, Shape, bounds, rotation
from ...simulation.varied.meshes import is_held_out
from ...simulation.world import Body, Snapshot, World
from ..recipe import as_classes
from . import uprights
from .recipe import ScannedSource
from .sightings import Recording, Sighting

Maker = Callable[[Dice], Shape]

SHAPES: dict[str, Maker] = {
    "car": vehicles.car,
    "large_vehicle": vehicles.large_vehicle,
    "two_wheeler": lambda dice: vehicles.two_wheeler(dice, dice.chance(0.5)),
    "person": people.bystander,
    "tree": roadside.tree,
    "bush": roadside.bush,
    "fence": lambda dice: roadside.fence(dice, dice.uniform(2, 10)),
    "trunk": uprights.trunk,
    "pole": uprights.pole,
    "pillar": uprights.pillar,
    "traffic_sign": uprights.traffic_sign,
    "traffic_lights": uprights.traffic_lights,
    "chair": furniture.chair,
    "sofa": lambda dice: furniture.sofa(dice, dice.randint(1, 3)),
    "bed": furniture.bed,
    "table": lambda dice: furniture.table(
        dice, dice.uniform(0.8, 2.4), dice.uniform(0.5, 1.1), dice.uniform(0.45, 0.8)
    ),
    "bookcase": lambda dice: furniture.bookcase(
        dice, dice.uniform(0.6, 2), dice.uniform(0.25, 0.45), dice.uniform(0.9, 2.2)
    ),
    "cabinet": lambda dice: furniture.cabinet(
        dice, dice.uniform(0.4, 1.6), dice.uniform(0.35, 0.65), (0, dice.uniform(0.5, 2))
    ),
    "monitor": lambda dice: furniture.monitor(dice, dice.uniform(0.4, 0.9)),
    "lamp": lambda dice: furniture.lamp(dice, dice.uniform(0.4, 1.7)),
    "plant": lambda dice: furniture.plant(dice, dice.uniform(0.4, 1.8)),
}

# Degrees between beams and between columns, and of the lowest and the highest beam.
_LIDARS = (
    (2.0, 0.2, -15.0, 15.0),
    (1.33, 0.33, -30.7, 10.7),
    (1.33, 0.33, -30.7, 10.7),
    (0.43, 0.17, -24.8, 2.0),
    (0.43, 0.17, -24.8, 2.0),
    (0.35, 0.35, -22.5, 22.5),
)
_MOST_RAYS = 2500  # at one object
_IMAGE = 44  # pixels a side of a camera's view of one object
_PERIOD = 500_000_000  # nanoseconds between scans
_STILL = 0.75  # share of the passes that have poses; the rest are registered, as moving things are


@dataclass(frozen=True)
class _Sector(Lidar):
    """The rays of a spinning LiDAR that can meet a box ahead of it."""

    pattern: tuple[float, float, float, float] = _LIDARS[0]
    corners: tuple[tuple[float, float, float], ...] = ()

    def directions(self, rng: np.random.Generator) -> np.ndarray:
        x, y, z = np.array(self.corners).T
        bearings, climbs = np.arctan2(y, x), np.arctan2(z, [[x.min()], [np.hypot(x, y).max()]])
        rise, turn, lowest, highest = np.radians(self.pattern)
        beams = np.arange(lowest, highest, rise) + rng.uniform(0, rise)
        beams = beams[(beams > climbs.min()) & (beams < climbs.max()), None]
        columns = np.arange(bearings.min() - turn, bearings.max(), turn)
        azimuth = columns + turn * rng.random(beams.shape)
        rays = np.cos(beams) * np.cos(azimuth), np.cos(beams) * np.sin(azimuth), np.sin(beams)
        flat = np.stack(np.broadcast_arrays(*rays), -1).reshape(-1, 3).astype(np.float32)
        return flat[rng.random(len(flat)) * len(flat) < _MOST_RAYS]


def scan_objects(entry: ScannedSource, data: Path, seed: int) -> Iterator[Sighting]:
    """Each pass is one object, with a shape and colours of its own, and one track."""
    makers = _makers(entry, data)
    for number in track(range(entry.count), "single objects", console=Console(stderr=True)):
        (make, meaning), dice = makers[number % len(makers)], Dice(f"pass {seed} {number}")
        recording = Recording(number, [meaning], "train", fixed=dice.chance(_STILL))
        for scan, cloud in enumerate(_pass(dice, make(dice), entry)):
            ones = np.ones(len(cloud), int)
            objects = cut_objects(cloud.xyz, ones - 1, ones, pose=cloud.pose, rgb=cloud.rgb)
            yield from recording.add(objects, np.ones(len(objects), bool), scan * _PERIOD)


def mesh_views(
    path: Path, turn: np.ndarray, voxel_size: float, passes: int
) -> tuple[np.ndarray, Iterator[Cloud]]:
    """A mesh's (3,) size, and views of it by the sensors of a model with such voxels.

    The views' poses lead to a frame in which it stands on the origin.

    Args:
        turn: (3, 3) from the file's axes and unit to metres with z up.
    """
    triangles = _triangles(path, turn)
    distance = 20 * voxel_size, 150 * voxel_size
    camera = 0.0 if voxel_size > 0.1 else 0.5 if voxel_size > 0.025 else 1.0
    entry = ScannedSource(
        count=passes, scans=2, camera=camera, distance=distance, height=(0.3, 2.0)
    )
    dices = (Dice(f"mesh {number}") for number in range(passes))
    views = (view for dice in dices for view in _pass(dice, [(triangles, dice.paint())], entry))
    return np.ptp(triangles, axis=(0, 1)), views


def _makers(entry: ScannedSource, data: Path) -> list[tuple[Maker, tuple[str, ...]]]:
    if unknown := set(entry.shapes) - set(SHAPES):
        raise InputError(f"there is no shape {sorted(unknown)}, only {', '.join(SHAPES)}")
    makers = [(SHAPES[name], as_classes(own) or (name,)) for name, own in entry.shapes.items()]
    files: dict[Path, tuple[str, ...]] = {}
    for pattern, meaning in entry.meshes.items():
        if Path(pattern).is_absolute() or not (paths := sorted(data.glob(pattern))):
            raise InputError(f"no file matches {pattern} under {data}: is `data` right?")
        files = {path: as_classes(meaning) or (path.stem,) for path in paths} | files
    makers += [
        (partial(_painted, _triangles(path)), files[path])
        for path in sorted(files)
        if not is_held_out(path)
    ]
    if not makers:
        raise InputError("an entry of `scanned` needs `shapes` or `meshes`")
    return makers


def _triangles(path: Path, turn: np.ndarray | None = None) -> np.ndarray:
    """(T, 3, 3) of a mesh file, standing on the origin."""
    try:
        triangles = np.array(trimesh.load_mesh(path, process=False).triangles)
    except (ValueError, KeyError, IndexError, NotImplementedError) as error:
        raise InputError(f"cannot read the mesh {path}: {error}") from error
    if not len(triangles) or not np.isfinite(triangles).all():
        raise InputError(f"{path} is not a mesh: it has no faces, or corners that are not finite")
    triangles = triangles if turn is None else triangles @ turn.T
    low, high = triangles.min((0, 1)), triangles.max((0, 1))
    return triangles - np.r_[(low + high)[:2] / 2, low[2]]


def _painted(triangles: np.ndarray, dice: Dice) -> Shape:
    """The mesh stretched a little, in one to three bands of colour."""
    triangles = triangles * np.exp(dice.arrays.normal(0, 0.06, 3))
    heights = triangles[:, :, 2].mean(1)
    bands = np.digitize(heights, np.sort(dice.arrays.choice(heights, dice.randint(0, 2))))
    return [(triangles[bands == band], dice.paint()) for band in np.unique(bands)]


def _pass(dice: Dice, shape: Shape, entry: ScannedSource) -> Iterator[Cloud]:
    """Scans from along a spiral about the shape, each with its pose in the shape's frame."""
    snapshot = Snapshot(World("street", [Body("clutter", shape)], [], lambda _: (0, 0, 0), []))
    low, high = bounds(shape)
    corners = np.stack(np.meshgrid(*np.c_[low, high]), -1).reshape(-1, 3)
    radius = np.linalg.norm(corners[:, :2], axis=1).max()
    first, last = (dice.uniform(*np.log(sorted(entry.distance))) for _ in range(2))
    distances = radius + np.exp(np.linspace(first, (first + last) / 2, entry.scans))
    sweep = dice.choice((-1, 1)) * math.tau * dice.random() ** 2 * min(entry.scans / 10, 1)
    bearings = dice.within(math.pi) + np.linspace(0, sweep, entry.scans)
    camera, pattern = dice.chance(entry.camera), dice.choice(_LIDARS)
    height, noise = dice.uniform(*entry.height), dice.uniform(0.2, 1)
    for distance, bearing in zip(distances, bearings, strict=True):
        pose = np.eye(4)
        pose[:3, 3] = -distance * math.cos(bearing), -distance * math.sin(bearing), height
        sensor: Sensor
        if camera:
            drop, half = height - high[2] / 2, math.hypot(radius, high[2] / 2)
            fov = 2 * math.degrees(math.atan2(half, math.hypot(distance, drop)))
            sensor = DepthCamera(_IMAGE, _IMAGE, fov, max_range=100, noise=0.002 * noise)
            pose[:3, :3] = rotation(bearing, math.atan2(drop, distance)) @ sensor.axes
        else:
            pose[:3, :3] = rotation(bearing, dice.gauss(0, 0.01))
            ahead = tuple(map(tuple, (corners - pose[:3, 3]) @ pose[:3, :3]))
            sensor = _Sector(pattern=pattern, corners=ahead, noise=0.03 * noise)
        cloud = sensor.scan(snapshot, pose, dice.arrays)
        yield cloud.take(cloud.xyz @ pose[2, :3] + height > 0)  # the ground hides what is below it
