"""Build a world, then drive a sensor through it or survey it.

world = build_world("street", seed=1)
for frame in drive(world, Lidar(beams=32), scans=20):
    frame.cloud, frame.truth
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..cloud import Cloud
from ..errors import InputError
from ..geometry.transforms import moved
from ..geometry.voxels import voxel_keys
from ..scene import Scene
from .room import build_room
from .sensors import Lidar, Sensor, normalised, observed
from .shapes import Dice, rotation
from .street import build_street
from .tabletop import Tabletop, build_tabletop
from .warehouse import build_warehouse
from .world import Hits, Snapshot, Spot, World

MODELS = {"street": "street", "room": "indoor", "warehouse": "indoor", "tabletop": "tabletop"}
_BUILDERS: dict[str, Callable[[Dice], World]] = {
    "room": build_room,
    "warehouse": build_warehouse,
    "tabletop": build_tabletop,
}
MAX_SURVEY = 2_000_000  # points
MAX_DURATION = 300.0  # seconds; the whole street is built at once


@dataclass(frozen=True, eq=False)
class Frame:
    """A cloud, with fields `label` and `instance`, and the scene that a perfect parser would give.

    The truth's boxes are whole, and in the world's frame. Its ids last through a drive.
    """

    cloud: Cloud
    truth: Scene


def model_of(place: str) -> str:
    """The name of the model whose classes a place is labelled with."""
    if place not in MODELS:
        raise InputError(f"unknown place {place!r}; choose from {', '.join(MODELS)}")
    return MODELS[place]


def build_world(place: str, seed: int = 0, duration: float = 10.0) -> World:
    """One of the places in `MODELS`. A street is long enough for `duration` seconds."""
    model_of(place)
    if seed < 0:
        raise InputError(f"seed must not be negative, not {seed}")
    dice = Dice(f"{place} {seed}")
    if place != "street":
        world = _BUILDERS[place](dice)
    elif 0 <= duration <= MAX_DURATION:
        world = build_street(dice, duration)
    else:
        raise InputError(f"a street drive lasts from 0 to {MAX_DURATION:g} s, not {duration:g}")
    return replace(world, seed=seed)


def drive(
    world: World,
    sensor: Sensor,
    scans: int,
    rate: float = 10.0,
    height: float | None = None,
    keep_misses: bool = False,
) -> Iterator[Frame]:
    """Scans along the world's route, in the sensor's frame, each with its stamp and its pose.

    Args:
        rate: Scans a second. The first is stamped 0.
        height: Metres from the ground to the sensor; 1.73 on a street and 1.2 indoors by default.
            A tabletop has its own, from the table, and the sensor is aimed at the things.
        keep_misses: Give every ray a row, as an organised cloud does; misses are NaN.
    """
    if height is None and isinstance(world, Tabletop):
        height = world.height
    elif height is None:
        height = 1.73 if world.extent is None else 1.2
    headroom = 50 if world.extent is None else world.extent[2]
    if not 0 < height < headroom:
        raise InputError(f"height must be between 0 and {headroom:.2f} m here, not {height:g}")
    if scans < 1 or not 0 < rate < math.inf:
        raise InputError(f"scans and rate must be positive, not {scans} and {rate:g}")
    if (scans - 1) / rate > world.duration:
        raise InputError(
            f"{scans} scans at {rate:g} Hz outlast this street's {world.duration:g} s; "
            "give build_world a longer duration"
        )
    pitch = world.pitch(height) if isinstance(world, Tabletop) else sensor.pitch

    def frame(index: int) -> Frame:
        snapshot = Snapshot(world, index / rate, sensor.max_range)
        pose = sensor_pose(world, sensor, world.route(index / rate), height, pitch)
        cloud = sensor.scan(snapshot, pose, np.random.default_rng([world.seed, index]), keep_misses)
        cloud.stamp = round(1e9 * index / rate)
        return Frame(cloud, _truth(snapshot, cloud, moved(cloud.xyz, pose)))

    return map(frame, range(scans))


def survey(world: World, points: int = 120_000) -> Frame:
    """A map of at most `points`, seen from many poses, in the world's frame.

    Indoors it is an even, coloured scan from tripods; on a street, profiles from a passing van.
    """
    if not 0 < points <= MAX_SURVEY:
        raise InputError(f"a survey has from 1 to {MAX_SURVEY:,} points, not {points}")
    if isinstance(world, Tabletop):
        raise InputError("a tabletop cannot be surveyed: use a camera")
    snapshot = survey_snapshot(world)
    cloud = survey_cloud(snapshot, points)
    return Frame(cloud, _truth(snapshot, cloud, cloud.xyz))


def survey_snapshot(world: World) -> Snapshot:
    """The world as a survey finds it."""
    if world.extent is None:  # time stands still, so the van would pass through what is in its lane
        lane = world.route(0)[1]
        world = replace(world, movers=[m for m in world.movers if abs(m(0).y - lane) > 1])
    return Snapshot(world)


def survey_cloud(snapshot: Snapshot, points: int) -> Cloud:
    """The cloud of `survey`, from its snapshot."""
    world = snapshot.world
    indoors, rng = world.extent is not None, np.random.default_rng(world.seed)
    origins, directions = (
        _tripod_rays(world, 3 * points, rng) if indoors else _profiles(world, points, rng)
    )
    scanner = Lidar(noise=rng.uniform(0.002, 0.012), dropout=0, max_range=60)
    hits = scanner.measure(snapshot, origins, directions, rng)
    xyz = origins.take(hits.ray, 0) + directions.take(hits.ray, 0) * hits.distance[:, None]
    if world.extent is not None:
        rows = _evenly(xyz, world.extent, points, rng)
        hits, xyz = Hits(*(column.take(rows, 0) for column in hits)), xyz.take(rows, 0)
    return observed(snapshot, hits, xyz, xyz, indoors, rng)


def sensor_pose(
    world: World, sensor: Sensor, spot: Spot, height: float, pitch: float = 0, roll: float = 0
) -> np.ndarray:
    """(4, 4) sensor-to-world pose on a carrier that stands at `spot` and leans with the ground."""
    x, y, yaw = spot
    steps = np.c_[[x, y, 0], rotation(yaw)[:, :2] * 0.01 + np.array([[x], [y], [0]])]
    foot, ahead, aside = world.relief.bend(*steps)
    forward, up = ahead - foot, np.cross(ahead - foot, aside - foot)
    carrier = np.c_[forward, np.cross(up, forward), up]
    carrier /= np.linalg.norm(carrier, axis=0)
    pose = np.eye(4)
    pose[:3, :3] = carrier @ rotation(0, pitch, roll) @ sensor.axes
    pose[:3, 3] = foot + height * carrier[:, 2]
    return pose


def _tripod_rays(
    world: World, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rays at points spread over the shell and at desk height, so that far walls are dense too."""
    assert world.extent is not None
    areas = world.extent.prod() / world.extent
    axis, level = np.array([0, 0, 1, 1, 2, 2, 2]), np.array([0, 1, 0, 1, 0, 1, 0.25])
    face = np.repeat(np.arange(7), rng.multinomial(count, areas[axis] / areas[axis].sum()))
    targets = rng.random((count, 3), np.float32)
    targets[np.arange(count), axis[face]] = level[face]
    tripods = np.array(world.viewpoints[: max(8, int(areas[2] / 4))], np.float32)
    tripods[:, 2] = rng.uniform(1.0, 2.0, len(tripods))
    origins = tripods.take(rng.integers(len(tripods), size=count), 0)
    return origins, normalised(targets * world.extent.astype(np.float32) - origins)


def _evenly(xyz: np.ndarray, extent: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Rows that leave about one point to a cell, and none seen through a door or a window."""
    inside = np.flatnonzero((np.abs(xyz - extent / 2) < extent / 2 + 0.25).all(1))
    cell = math.sqrt(2.6 * (extent.prod() / extent).sum() / most)
    keys = voxel_keys((xyz.take(inside, 0)[:, ::-1] + 1) / cell)
    return rng.permutation(inside[np.unique(keys, return_index=True)[1]])[:most]


def _profiles(world: World, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Upright sweeps across the street, square to it or crossed, from along the carrier's lane."""
    x, y, _ = world.route(world.duration / 2)
    lines, reach = max(round(math.sqrt(count / 2)), 1), rng.uniform(12, 30)
    along = x + np.linspace(-reach, reach, lines)
    origins = world.relief.bend(along, np.full(lines, y), np.full(lines, rng.uniform(2, 2.5)))
    heading = along / world.relief.radius + rng.choice([0, 0.6]) * (-1) ** np.arange(lines)
    # The sweep slows towards the horizon, where most things are.
    sweep = np.linspace(0, math.tau, count // lines, endpoint=False) + rng.uniform(
        0, 0.01, (lines, 1)
    )
    sweep -= 0.3 * np.sin(2 * sweep)
    level = np.cos(sweep)
    directions = np.stack(
        [-np.sin(heading)[:, None] * level, np.cos(heading)[:, None] * level, np.sin(sweep)], -1
    )
    return np.repeat(origins, count // lines, 0).astype(np.float32), directions.reshape(
        -1, 3
    ).astype(np.float32)


def _truth(snapshot: Snapshot, cloud: Cloud, in_world: np.ndarray) -> Scene:
    instances = cloud.fields["instance"]
    return Scene(
        classes=snapshot.world.classes,
        labels=cloud.fields["label"],
        instances=instances,
        confidence=cloud.valid().astype(np.float32),
        height=snapshot.world.relief.height(in_world).astype(np.float32),
        objects=[snapshot.box(int(i)) for i in np.flatnonzero(np.bincount(instances)) if i],
    )
