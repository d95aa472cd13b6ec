"""Training samples: a random world, seen by a random sensor that suits it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cloud import Cloud
from ..geometry.transforms import moved
from .drive import build_world, model_of, sensor_pose, survey_cloud, survey_snapshot
from .sensors import DepthCamera, Lidar, Livox, Sensor
from .shapes import Dice, rotation
from .world import BACKGROUND, OBJECTS, Snapshot

MAX_POINTS = 120_000

_VIEWS = ("lidar", "livox", "camera", "lidar map", "camera map", "survey")
_ODDS = {
    "street": (62, 10, 3, 8, 0, 17),
    "room": (9, 5, 33, 3, 10, 40),
    "warehouse": (30, 15, 35, 8, 12, 0),
}


def classes_of(place: str) -> tuple[str, ...]:
    """The class names that a place's labels index."""
    model = model_of(place)
    return BACKGROUND[model] + OBJECTS[model]


def training_cloud(place: str, seed: int) -> Cloud:
    """The cloud of `training_sample`, without its boxes."""
    return training_sample(place, seed)[0]


def training_sample(
    place: str, seed: int, meshes: Sequence[Path] = ()
) -> tuple[Cloud, dict[int, np.ndarray]]:
    """A level cloud of at most 120,000 valid points, and the whole box of each instance in it.

    The cloud has fields `label` and `instance`. A scan has its sensor at the origin, and a map its
    first pose. A survey is in the world's frame. A box is (7,) x, y, z of its centre, length,
    width, height and yaw, in the cloud's frame, and includes the sides that were not seen.
    """
    world, dice = build_world(place, seed, duration=0), Dice(f"sensor {place} {seed}")
    view = dice.choices(_VIEWS, _ODDS[place])[0]
    snapshot = survey_snapshot(world) if view == "survey" else Snapshot(world)
    if view == "survey":
        cloud = _rippled(dice, survey_cloud(snapshot, MAX_POINTS))
        return cloud, _boxes(snapshot, cloud, np.eye(4)[:3])
    poses = dice.randint(3, 6) if view.endswith("map") else 1
    sensor = _sensor(dice, view.split()[0], place == "street", MAX_POINTS // poses)
    # A robot may face a wall from too close to see it; then it looks elsewhere.
    for _ in range(10):
        cloud, from_world = _levelled(dice, _scans(dice, snapshot, sensor, poses))
        if len(cloud) >= 2000:
            break
    return cloud, _boxes(snapshot, cloud, from_world)


def _boxes(snapshot: Snapshot, cloud: Cloud, from_world: np.ndarray) -> dict[int, np.ndarray]:
    """The boxes of the cloud's instances, moved by a (3, 4) pose that tilts but hardly turns."""
    boxes = {}
    for instance in np.flatnonzero(np.bincount(cloud.fields["instance"])[1:]) + 1:
        box = snapshot.standing_box(int(instance))
        box[:3] = from_world[:, :3] @ box[:3] + from_world[:, 3]
        boxes[int(instance)] = box
    return boxes


def _rippled(dice: Dice, cloud: Cloud) -> Cloud:
    """Surfaces that were fused from many scans are never quite flat, nor their edges straight."""
    for wavelength in (0.35, 1.2):
        waves = dice.arrays.normal(0, 4 / wavelength, (3, 3)).astype(np.float32)
        cloud.xyz += dice.uniform(0, 0.015) * np.sin(cloud.xyz @ waves)
    return cloud


def _sensor(dice: Dice, kind: str, outdoors: bool, rays: int) -> Sensor:
    if kind == "camera":
        width = min(320, int(math.sqrt(rays * 4 / 3)))
        return DepthCamera(
            width,
            width * 3 // 4,
            dice.uniform(56, 90),
            max_range=20 if outdoors else dice.uniform(6, 12),
            noise=dice.uniform(0.0005, 0.0015 if outdoors else 0.003),
        )
    sensor: Sensor
    if kind == "livox":
        sensor = Livox(min(rays, dice.choice((20_000, 24_000, 60_000, 100_000))), dice.chance(0.6))
    else:
        beams = dice.choice((16, 32, 32, 32, 40, 64, 64, 64, 128))
        other = dice.choice(((-25.0, 15.0), (-16.6, 16.6), (-22.5, 22.5), (-45.0, 45.0)))
        columns = min(dice.choice((1024, 1084, 1800, 2048)), rays // beams)
        sensor = Lidar(beams, columns, other if dice.chance(0.3 if outdoors else 0.7) else None)
    return replace(
        sensor,
        max_range=dice.uniform(50, 120),
        noise=dice.uniform(0.004, 0.03 if outdoors else 0.018),
        dropout=0.15 * dice.random() ** 2,
    )


def _scans(dice: Dice, snapshot: Snapshot, sensor: Sensor, count: int) -> list[Cloud]:
    world, outdoors = snapshot.world, snapshot.world.extent is None
    usual = dice.uniform(1.6, 2.1) if outdoors else dice.uniform(1.0, 1.6)
    height = usual if dice.chance(0.6) else dice.uniform(0.3, 2.5 if outdoors else 2.0)
    x, y, yaw = dice.choice(world.viewpoints)
    pitch = dice.within(0.02)
    if isinstance(sensor, DepthCamera):
        pitch = dice.uniform(-0.05, 0.3) * height
    elif isinstance(sensor, Livox):
        pitch = dice.choice((0, dice.uniform(0, 0.5 if sensor.all_round else 0.25)))
    scans = []
    for index in range(count):
        if outdoors:
            spot = x + (index - count // 2) * dice.uniform(1, 2), y, dice.within(0.8)
        elif isinstance(sensor, DepthCamera):
            spot = x, y, yaw + (index - count // 2) * 0.6
        else:
            spot = dice.choice(world.viewpoints)
        pose = sensor_pose(world, sensor, spot, height, pitch, dice.within(0.02))
        scans.append(sensor.scan(snapshot, pose, dice.arrays))
    return scans


def _levelled(dice: Dice, scans: list[Cloud]) -> tuple[Cloud, np.ndarray]:
    """The scans as one nearly level cloud, as a real one would be, and the (3, 4) way into it."""
    tilt = rotation(0, dice.gauss(0, 0.006), dice.gauss(0, 0.006))
    poses = (tilt @ np.array([scan.pose for scan in scans])[:, :3]).astype(np.float32)
    from_world = np.c_[tilt, -poses[0, :3, 3]]
    poses[:, :3, 3] -= poses[0, :3, 3].copy()
    xyz = [moved(scan.xyz, pose) for scan, pose in zip(scans, poses, strict=True)]
    colours = [scan.rgb for scan in scans if scan.rgb is not None]
    intensities = [scan.intensity for scan in scans if scan.intensity is not None]
    cloud = Cloud(
        np.concatenate(xyz),
        rgb=np.concatenate(colours) if colours else None,
        intensity=np.concatenate(intensities) if intensities else None,
        fields={
            name: np.concatenate([scan.fields[name] for scan in scans]) for name in scans[0].fields
        },
    )
    return cloud, from_world
