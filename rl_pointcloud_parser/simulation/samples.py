"""Training samples: a random world, seen by a random sensor that suits it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cloud import INVALID, Cloud
from ..errors import InputError
from ..geometry.transforms import moved
from .drive import sensor_pose, survey_cloud, survey_snapshot
from .sensors import DepthCamera, Lidar, Livox, Sensor
from .shapes import Dice, rotation
from .tabletop import Tabletop, arrange, build_tabletop
from .tabletop_camera import close_camera
from .tabletop_meshes import training_things
from .tabletop_things import made_up
from .varied import faults
from .varied.beams import as_built
from .varied.casting import with_meshes
from .varied.meshes import library_of
from .varied.rooms import build_hall, build_varied_room, build_varied_warehouse
from .varied.streets import build_varied_street
from .varied.yard import build_yard
from .world import BACKGROUND, OBJECTS, Snapshot, Spot, World

MAX_POINTS = 120_000
PLACES = {
    "street": "street",
    "yard": "street",
    "room": "indoor",
    "hall": "indoor",
    "warehouse": "indoor",
    "tabletop": "tabletop",
}

_VIEWS = ("lidar", "livox", "camera", "lidar map", "camera map", "survey")
_ODDS = {
    "street": (72, 8, 2, 7, 0, 11),
    "yard": (62, 20, 10, 8, 0, 0),
    "room": (12, 6, 38, 3, 7, 34),
    "hall": (42, 17, 25, 7, 4, 5),
    "warehouse": (30, 15, 35, 8, 12, 0),
}
_MOST_TILT = math.radians(2)


def classes_of(place: str) -> tuple[str, ...]:
    """The class names that a place's labels index."""
    model = _model_of(place)
    return BACKGROUND[model] + OBJECTS[model]


def training_world(place: str, seed: int, meshes: Sequence[Path] = ()) -> World:
    """One of `PLACES` at one moment, with more variety than `build_world` gives."""
    _model_of(place)
    if seed < 0:
        raise InputError(f"seed must not be negative, not {seed}")
    dice, library = Dice(f"training {place} {seed}"), library_of(tuple(map(Path, meshes)))
    if place == "tabletop":
        return replace(build_tabletop(dice, training_things(library)), seed=seed)
    if PLACES[place] == "street":
        world = build_yard(dice) if place == "yard" else build_varied_street(dice)
    else:
        build = {"room": build_varied_room, "hall": build_hall, "warehouse": build_varied_warehouse}
        world = build[place](dice, library)
    return replace(with_meshes(world, library, dice) if meshes else world, seed=seed)


def training_cloud(place: str, seed: int) -> Cloud:
    """The labelled points of `training_sample`."""
    cloud, _ = training_sample(place, seed)
    return cloud.take(np.flatnonzero(cloud.fields["label"] != INVALID))


def training_sample(
    place: str, seed: int, meshes: Sequence[Path] = ()
) -> tuple[Cloud, dict[int, np.ndarray]]:
    """A level cloud of at most 120,000 valid points, and the whole box of each instance in it.

    The cloud has fields `label` and `instance`; mirror images and stray returns have 255 and 0.
    A scan has its sensor at the origin, and a map its first pose. A survey is in the world's frame.
    A box is (7,) x, y, z of its centre, length, width, height and yaw, in the cloud's frame, and
    includes the sides that were not seen.

    Args:
        meshes: Folders with a subfolder of meshes for each kind of thing.
    """
    world, dice = training_world(place, seed, meshes), Dice(f"sensor {place} {seed}")
    if isinstance(world, Tabletop):
        return tabletop_sample(dice, world)
    view, outdoors = dice.choices(_VIEWS, _ODDS[place])[0], world.extent is None
    if view == "survey":
        snapshot, from_world = survey_snapshot(world), np.eye(4)[:3]
        cloud = survey_cloud(snapshot, MAX_POINTS)
    else:
        snapshot, poses = Snapshot(world), dice.randint(3, 6) if view.endswith("map") else 1
        sensor = random_sensor(dice, view.split()[0], outdoors, MAX_POINTS // poses)
        if isinstance(sensor, Lidar):
            sensor = as_built(dice, sensor, outdoors, MAX_POINTS // poses)
        # A robot may face a wall from too close to see it; then it looks elsewhere.
        for _ in range(10):
            cloud, from_world = _levelled(dice, _scans(dice, snapshot, sensor, poses))
            if len(cloud) >= 2000:
                break
        if len(cloud) > MAX_POINTS:
            cloud = cloud.take(np.sort(dice.arrays.permutation(len(cloud))[:MAX_POINTS]))
    if view in ("survey", "camera", "camera map"):
        _ripple(dice, cloud)
    boxes = _boxes(snapshot, cloud, from_world)
    if outdoors:
        _undulate(dice, cloud, boxes)
    return cloud, boxes


def tabletop_sample(dice: Dice, world: Tabletop) -> tuple[Cloud, dict[int, np.ndarray]]:
    """One frame of a random depth camera, and its boxes, as `training_sample` gives them."""
    snapshot, camera = Snapshot(world), close_camera(dice, dice.choice((320, 320, 400)))
    pitch, roll = world.pitch(world.height) + dice.within(0.06), dice.gauss(0, 0.03)
    pose = sensor_pose(world, camera, world.route(0), world.height, pitch, roll)
    scan = camera.scan(snapshot, pose, dice.arrays)
    if dice.chance(0.3):  # users often crop a frame to the table and what is on it
        on_top = moved(scan.xyz, pose)[:, 2] > -0.02
        on_top &= scan.fields["label"] != world.classes.index("wall")
        scan = scan.take(on_top) if on_top.sum() >= 2000 else scan
    cloud, from_world = _levelled(dice, [scan])
    return cloud, _boxes(snapshot, cloud, from_world)


def rearranged(seed: int, times: int) -> Iterator[Cloud]:
    """The labelled points of so many tabletops with the same things, which keep their instances."""
    dice = Dice(f"rearranged {seed}")
    things = [made_up(dice) for _ in range(dice.randint(5, 10))]
    for _ in range(times):
        cloud, _ = tabletop_sample(dice, arrange(dice, things))
        yield cloud.take(cloud.fields["label"] != INVALID)


def _model_of(place: str) -> str:
    if place not in PLACES:
        raise InputError(f"unknown place {place!r}; choose from {', '.join(PLACES)}")
    return PLACES[place]


def _boxes(snapshot: Snapshot, cloud: Cloud, from_world: np.ndarray) -> dict[int, np.ndarray]:
    """The boxes of the cloud's instances, moved by a (3, 4) pose that tilts but hardly turns."""
    boxes = {}
    for instance in np.flatnonzero(np.bincount(cloud.fields["instance"])[1:]) + 1:
        box = snapshot.standing_box(int(instance))
        box[:3] = from_world[:, :3] @ box[:3] + from_world[:, 3]
        boxes[int(instance)] = box
    return boxes


def _ripple(dice: Dice, cloud: Cloud) -> None:
    """Fused surfaces and depth images are never quite flat, nor their edges straight."""
    for wavelength in (0.35, 1.2):
        waves = dice.arrays.normal(0, 4 / wavelength, (3, 3)).astype(np.float32)
        cloud.xyz += dice.uniform(0, 0.015) * np.sin(cloud.xyz @ waves)


def _undulate(dice: Dice, cloud: Cloud, boxes: dict[int, np.ndarray]) -> None:
    """Real ground has camber and dips. Long waves lift it with all that stands on it."""
    waves = dice.arrays.normal(0, (0.12, 0.25, 0.5), (2, 3)).astype(np.float32)
    heights = (dice.random() * np.array([0.12, 0.05, 0.015])).astype(np.float32)
    cloud.xyz[:, 2] += (np.cos(cloud.xyz[:, :2] @ waves) - 1) @ heights
    for box in boxes.values():
        box[2] += (np.cos(box[:2] @ waves) - 1) @ heights


def random_sensor(dice: Dice, kind: str, outdoors: bool, rays: int) -> Sensor:
    """A "lidar", a "livox" or a "camera" of at most `rays` rays."""
    if kind == "camera":
        width = min(dice.choice((240, 320, 320)), int(math.sqrt(rays * 4 / 3)))
        return DepthCamera(
            width,
            width * 3 // 4,
            dice.choice((dice.uniform(56, 63), dice.uniform(56, 92))),
            max_range=20 if outdoors else dice.uniform(6, 12),
            noise=0.0003 * (5 if outdoors else 10) ** dice.random(),
        )
    sensor: Sensor
    if kind == "livox":
        sensor = Livox(min(rays, dice.choice((20_000, 24_000, 60_000, 100_000))), dice.chance(0.7))
    else:
        beams = dice.choice(
            (16, 16, 32, 32, 32, 32, 64, 128) if outdoors else (16, 16, 16, 32, 32, 64, 128)
        )
        other = dice.choice(((-25.0, 15.0), (-16.6, 16.6), (-22.5, 22.5), (-45.0, 45.0)))
        columns = min(dice.choice((900, 1024, 1084, 1800, 2048)), rays // beams)
        sensor = Lidar(beams, columns, other if dice.chance(0.3 if outdoors else 0.6) else None)
    return replace(
        sensor,
        max_range=dice.uniform(50, 120),
        noise=dice.uniform(0.004, 0.03 if outdoors else 0.02),
        dropout=0.15 * dice.random() ** 2,
    )


def random_pitch(dice: Dice, sensor: Sensor, height: float) -> float:
    """Radians by which a sensor looks down, as it might be mounted `height` metres up."""
    pitch = dice.within(0.02)
    if isinstance(sensor, DepthCamera):
        pitch = dice.uniform(-0.05, 0.3) * height
    elif isinstance(sensor, Livox):
        pitch = dice.choice((0, dice.uniform(0, 0.5 if sensor.all_round else 0.25)))
    return pitch


def _viewpoint(dice: Dice, world: World) -> Spot:
    """Any free spot or, as often as a robot meets people, one that faces someone 1 to 4 m off."""
    people = np.array([(body.x, body.y) for body in world.bodies if body.label == "person"])
    if len(people) and dice.chance(0.35):
        offsets = people - np.array(world.viewpoints)[:, None, :2]
        pairs = np.argwhere(np.abs(np.linalg.norm(offsets, axis=2) - 2.5) < 1.5)
        if len(pairs):
            spot, someone = pairs[dice.randrange(len(pairs))]
            (x, y, _), (dx, dy) = world.viewpoints[spot], offsets[spot, someone]
            return x, y, math.atan2(dy, dx) + dice.within(0.4)
    return dice.choice(world.viewpoints)


def _scans(dice: Dice, snapshot: Snapshot, sensor: Sensor, count: int) -> list[Cloud]:
    world, outdoors = snapshot.world, snapshot.world.extent is None
    x, y, yaw = _viewpoint(dice, world)
    on_street = outdoors and len(world.viewpoints) == 1
    on_car = on_street and (x, y, yaw) == world.route(0) and dice.chance(0.75)
    if on_car:
        height = dice.uniform(1.6, 2.2)
    elif isinstance(sensor, DepthCamera) and dice.chance(0.6):
        height = dice.uniform(1.0, 1.6)
    else:
        height = dice.uniform(0.45 if outdoors else 0.3, 2.0)  # outdoors, above any kerb
    pitch = random_pitch(dice, sensor, height)
    nearby = sorted(world.viewpoints, key=lambda spot: math.hypot(spot[0] - x, spot[1] - y))[:30]
    mirrors, shiny_ground, strays = dice.chance(0.3), dice.chance(0.5), dice.chance(0.6)
    scans = []
    for index in range(count):
        if on_street:
            spot = x + (index - count // 2) * dice.uniform(1, 2), y, yaw + dice.within(0.3)
        elif isinstance(sensor, DepthCamera):
            spot = x, y, yaw + (index - count // 2) * 0.6
        else:
            spot = dice.choice(nearby) if index else (x, y, yaw)
        pose = sensor_pose(world, sensor, spot, height, pitch, dice.within(0.02))
        scan = sensor.scan(snapshot, pose, dice.arrays)
        if strays:
            faults.add_strays(dice, scan)
        if isinstance(sensor, Lidar) and dice.chance(0.6 if on_car else 0.2):
            scan = faults.shadowed(dice, scan, on_car)
        scans.append(replace(scan, pose=pose))
        if mirrors:
            images = faults.mirror_images(dice, snapshot, sensor, pose, shiny_ground)
            scans.append(replace(images, pose=pose))
    return scans


def _levelled(dice: Dice, scans: list[Cloud]) -> tuple[Cloud, np.ndarray]:
    """The scans as one nearly level cloud, as a real one would be, and the (3, 4) way into it."""
    error = dice.uniform(0, _MOST_TILT) if dice.chance(0.15) else abs(dice.gauss(0, 0.007))
    way = dice.within(math.pi)
    tilt = rotation(0, error * math.cos(way), error * math.sin(way))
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
