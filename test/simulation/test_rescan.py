from functools import cache

import numpy as np
import pytest

from rl_pointcloud_parser.cloud import Cloud
from rl_pointcloud_parser.errors import InputError
from rl_pointcloud_parser.geometry.transforms import moved
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.recording import record
from rl_pointcloud_parser.simulation.rescan import Rescanner
from rl_pointcloud_parser.simulation.rescan_drive import accumulate, read_drive
from rl_pointcloud_parser.simulation.sensors import Lidar

FLOOR, WALL, BEHIND, POST = range(4)
EXACT = Lidar(64, 900, (-40, 20), noise=0, dropout=0)


@cache
def room():
    """A rough floor, a wall at x = 4 that hides another, and a post 4 cm thick at (3, 2)."""
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 300)
    parts = [
        rng.uniform((0, 0, -0.008), (4, 4, 0.008), (9000, 3)),
        rng.uniform((4, 0, 0), (4, 4, 2.5), (6000, 3)),
        rng.uniform((4.3, 1, 0.5), (4.3, 3, 2), (2000, 3)),
        np.c_[3 + 0.02 * np.cos(angle), 2 + 0.02 * np.sin(angle), rng.uniform(0, 2, 300)],
    ]
    xyz, labels = np.concatenate(parts), np.repeat(range(4), [len(part) for part in parts])
    return xyz, labels, Rescanner(xyz, labels == FLOOR, outdoors=False)


def test_surfaces_are_opaque_flat_and_no_fatter():
    _, labels, scanner = room()
    scans = [scanner.scan(np.random.default_rng(seed), EXACT) for seed in range(6)]
    met = np.concatenate([labels[scan.rows] for scan in scans])
    seen = np.concatenate([scan.xyz + scan.origin for scan in scans])
    assert (met == BEHIND).sum() < 0.002 * (met == WALL).sum()
    assert seen[met == FLOOR, 2].std() < 0.003  # the source's is 0.0046
    post = seen[(met == POST) & (seen[:, 2] > 0.15)]
    assert len(post) > 200 and np.percentile(np.hypot(*(post[:, :2] - (3, 2)).T), 95) < 0.03


def test_returns_lie_on_their_beams_and_by_their_rows():
    xyz, _, scanner = room()
    scan = scanner.scan(np.random.default_rng(1), Lidar(16, 900, noise=0.01))
    assert np.percentile(np.linalg.norm(scan.xyz + scan.origin - xyz[scan.rows], axis=1), 99) < 0.08
    # A beam sweeps a cone about the sensor's own axis, which leans a little.
    rays = scan.xyz / np.linalg.norm(scan.xyz, axis=1, keepdims=True)
    lowest = rays[rays[:, 2] < rays[:, 2].min() + 0.004]
    assert len(lowest) > 10 and abs(np.degrees(np.arcsin(lowest[:, 2].mean())) + 15) < 2


def test_random_sensors_stand_free_and_repeat():
    _, _, scanner = room()
    scans = [scanner.scan(np.random.default_rng(seed)) for seed in range(12)]
    origins = np.array([scan.origin for scan in scans])
    assert {scan.in_colour for scan in scans} == {True, False}
    assert origins[:, 0].max() < 3.7 and np.hypot(*(origins[:, :2] - (3, 2)).T).min() > 0.3
    assert 0.29 < origins[:, 2].min() < 1 < origins[:, 2].max() < 2.01
    assert np.array_equal(scanner.scan(np.random.default_rng(0)).xyz, scans[0].xyz)


@pytest.mark.parametrize("count", [0, 500])
def test_a_cloud_without_ground_is_refused(count):
    with pytest.raises(InputError, match="no ground"):
        Rescanner(room()[0][:count], np.zeros(count, bool), outdoors=False)


def test_a_drive_is_joined_without_smearing_and_scanned_again(tmp_path):
    world = build_world("street", 1)
    frames = list(drive(world, Lidar(32, 600), scans=3, rate=2))
    record(tmp_path, frames)
    cloud, own = accumulate(read_drive(tmp_path), 1), frames[1].cloud
    objects = cloud.xyz[cloud.fields["instance"] > 0]
    assert len(cloud) > 2 * len(own)
    assert 0.7 < len(objects) / (own.fields["instance"] > 0).sum() <= 1
    road = cloud.fields["classification"] == 1
    assert np.abs(world.relief.height(moved(cloud.xyz[road], own.pose))).mean() < 0.03

    scan = Rescanner(cloud.xyz, road, outdoors=True).scan(np.random.default_rng(0), EXACT)
    on_road = moved((scan.xyz + scan.origin)[road[scan.rows]], own.pose)
    assert len(on_road) > 5000 and np.abs(world.relief.height(on_road)).mean() < 0.03


def test_the_rim_of_another_scans_object_is_left_out():
    fields = {"classification": np.array([4, 4, 4, 9]), "instance": np.array([1, 1, 0, 0])}
    scan = Cloud(np.full((4, 3), 5.0), fields=fields)
    assert accumulate([scan, scan], 0).fields["classification"].tolist() == [4, 4, 4, 9, 9]
    with pytest.raises(InputError, match="instance"):
        accumulate([Cloud(scan.xyz)] * 2, 0)
