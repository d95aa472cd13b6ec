"""What real scans hold besides the world: mirror images, stray returns and the carrier's shadow.

Each function takes a scan in its sensor's frame. A false point has label 255 and instance 0.
"""

import math

import numpy as np

from ...cloud import INVALID, Cloud
from ..sensors import Sensor, observed
from ..shapes import Dice
from ..world import Hits, Snapshot

_DARK_GLASS = 0.003  # a building's part that reflects less than this is a window


def mirror_images(
    dice: Dice, snapshot: Snapshot, sensor: Sensor, pose: np.ndarray, shiny_ground: bool
) -> Cloud:
    """What rays meet after glass or the ground has bent them, placed as if they went straight."""
    rng, classes = dice.arrays, snapshot.world.classes
    rays = sensor.directions(rng)
    rays = rays[rng.random(len(rays)) < dice.uniform(0.1, 0.5)]
    origin, turned = pose[:3, 3].astype(np.float32), rays @ pose[:3, :3].T.astype(np.float32)
    first = snapshot.cast(origin, turned, rng)
    names = np.array(classes)[snapshot.labels]
    glass = (names == "building") & (snapshot.materials.reflectivity < _DARK_GLASS)
    mirrors = glass | (names == "window") | (shiny_ground & np.isin(names, ("floor", "road")))
    ray, distance, normal, _ = (column[mirrors[first.part]] for column in first)
    inward = turned[ray]
    outward = inward - 2 * np.einsum("ij,ij->i", inward, normal)[:, None] * normal
    second = snapshot.cast(origin + inward * (distance[:, None] - 0.01), outward, rng)
    total = distance[second.ray] + second.distance + rng.normal(0, 0.03, len(second.ray))
    seen = (total > sensor.min_range) & (total < min(sensor.max_range, 30))
    xyz = (rays[ray[second.ray]] * total[:, None]).astype(np.float32)[seen]
    hits = Hits(*(column[seen] for column in second))
    cloud = observed(snapshot, hits, xyz, xyz, sensor.in_colour, rng)
    _disown(cloud, np.arange(len(cloud)))
    return cloud


def add_strays(dice: Dice, scan: Cloud) -> None:
    """Move some points at depth edges into the gap, as a beam does that falls on both sides."""
    rng, ranges = dice.arrays, np.linalg.norm(scan.xyz, axis=1)
    rays = scan.xyz / ranges[:, None]
    jump = np.diff(ranges)
    neighbours = np.einsum("ij,ij->i", rays[1:], rays[:-1]) > math.cos(0.015)
    owners = scan.fields["instance"]
    edge = neighbours & (owners[1:] != owners[:-1]) & (np.abs(jump) > 0.15) & (np.abs(jump) < 2.5)
    rows = np.flatnonzero(edge & (rng.random(len(edge)) < dice.uniform(0.1, 0.8)))
    shift = jump[rows] * rng.uniform(0.1, 0.9, len(rows))
    scan.xyz[rows] += rays[rows] * shift[:, None]
    dust = np.flatnonzero(rng.random(len(scan)) < 0.001 * dice.random() ** 2)
    scan.xyz[dust] *= rng.uniform(0.3, 1, (len(dust), 1))
    _disown(scan, np.r_[rows, dust])


def shadowed(dice: Dice, scan: Cloud, on_car: bool) -> Cloud:
    """A LiDAR's scan without what a car's roof or a robot's body hides."""
    x, y, z = scan.xyz.T
    if on_car:
        reach = dice.uniform(0.3, 0.55) / np.maximum(-z, 1e-6)  # to the level of the roof
        hidden = (np.abs(reach * x) < dice.uniform(1, 2)) & (np.abs(reach * y) < 0.8)
    else:
        hidden = np.cos(np.arctan2(y, x) - dice.within(math.pi)) > math.cos(dice.uniform(0.1, 1.6))
    return scan.take(np.flatnonzero(~hidden))


def _disown(cloud: Cloud, rows: np.ndarray) -> None:
    cloud.fields["label"][rows], cloud.fields["instance"][rows] = INVALID, 0
