from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from rl_pointcloud_parser import read_cloud
from rl_pointcloud_parser.cloud import Cloud
from rl_pointcloud_parser.config import MapperConfig
from rl_pointcloud_parser.errors import InputError
from rl_pointcloud_parser.geometry.transforms import heading
from rl_pointcloud_parser.io.transforms import TransformBuffer
from rl_pointcloud_parser.pipeline.mapper import MapperStage
from rl_pointcloud_parser.preprocessing.scan import Scan
from rl_pointcloud_parser.preprocessing.tf_lookup import TfLookup
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import DepthCamera, Lidar
from rl_pointcloud_parser.simulation.world import Relief

POINT = np.array([[2.02, 0.02, 0.02]])


@cache
def clouds(place):
    sensor = (
        Lidar(beams=32, columns=900) if place == "street" else DepthCamera(width=160, height=120)
    )
    return [frame.cloud for frame in drive(build_world(place, seed=1), sensor, 10)]


def motion(x=0.0, y=0.0, z=0.0, yaw=0.0):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = heading(yaw), (x, y, z)
    return pose


def moved(some, jump):
    return [replace(cloud, pose=jump @ cloud.pose) for cloud in some]


def stage(**settings):
    return MapperStage(MapperConfig(max_voxels=300_000, **settings))


def feed(mapper, some):
    tf_lookup = TfLookup(mapper.config, TransformBuffer())
    for cloud in some:
        mapper.process(tf_lookup.locate(cloud))
    return mapper


def point_at(seconds, xyz=POINT, frame="lidar"):
    return Scan(Cloud(xyz, stamp=int(seconds * 1e9), frame=frame))


def field_names(message):
    return [field["name"] for field in message["fields"]]


@pytest.mark.parametrize(("place", "size"), [("street", 0.2), ("room", 0.05)])
def test_a_drive_gives_a_map_of_a_suitable_size_and_no_jump(place, size):
    status = feed(stage(), clouds(place)).status()
    assert (status["voxel size"], status["pose jumps"]) == (size, 0)
    assert status["voxels"] > 2000


@pytest.mark.parametrize(
    ("place", "jump"),
    [
        ("street", motion(0.6, 0.5)),
        ("street", motion(yaw=0.3)),
        ("street", motion(-40, 7, 0.5, 2.0)),
        ("street", motion(388096, 3948996, 412, 0.7)),
        ("room", motion(0.4, -0.4)),
        ("room", motion(3, 1, 0, 1.0)),
    ],
)
def test_a_jump_moves_the_map_whole(place, jump):
    steady = feed(stage(), clouds(place)).map
    mapper = feed(stage(), clouds(place)[:5] + moved(clouds(place)[5:], jump))
    assert mapper.status()["pose jumps"] == 1
    assert len(mapper.map) < 1.05 * len(steady)
    assert mapper.map.holds(steady.cloud().xyz @ jump[:3, :3].T + jump[:3, 3]).mean() > 0.85


def test_an_impossible_step_moves_the_map_where_the_scene_is_bare():
    ground = np.mgrid[-9:9:0.1, -9:9:0.1, -1.1:-1:1].reshape(3, -1).T
    poses = [motion(0.1 * n, 0, 3.0 * (n > 3)) for n in range(8)]
    mapper = feed(stage(), [Cloud(ground, stamp=n * 10**8, pose=p) for n, p in enumerate(poses)])
    assert mapper.cloud().xyz[:, 2] == pytest.approx(1.9, abs=0.01)


def tunnel(x):
    """A 16-beam scan in a bare tunnel along x, from its axis."""
    up, around = np.meshgrid(np.radians(np.linspace(-15, 15, 16)), np.arange(600) * np.pi / 300)
    rays = np.c_[
        (np.cos(up) * np.cos(around)).ravel(),
        (np.cos(up) * np.sin(around)).ravel(),
        np.sin(up).ravel(),
    ]
    depth = 1 / np.maximum(abs(rays[:, 1]) / 3, abs(rays[:, 2]) / 2)
    return Cloud((rays * depth[:, None])[depth < 40], frame="lidar", pose=motion(x))


@pytest.mark.parametrize(("speed", "gap"), [(15, 0), (1.5, 2), (1.5, 1)])
def test_exact_odometry_never_moves_the_map(speed, gap):
    times = [0.1 * n + gap * (n > 5) for n in range(12)]
    mapper = feed(stage(), [replace(tunnel(speed * t), stamp=round(t * 1e9)) for t in times])
    assert mapper.status()["pose jumps"] == 0


def test_odometry_that_restarts_in_a_gap_moves_the_map():
    first, jump = clouds("street")[:5], motion(-40, 7, 0, 2.0)
    later = [replace(cloud, stamp=cloud.stamp + 9 * 10**9) for cloud in clouds("street")[4:]]
    mapper = feed(stage(), first + moved(later, jump))
    assert mapper.status()["pose jumps"] == 1
    assert len(mapper.map) < 1.1 * len(feed(stage(), clouds("street")).map)


def test_a_jump_that_two_sensors_report_moves_the_map_once():
    jumped = clouds("street")[:5] + moved(clouds("street")[5:], motion(-40, 7, 0, 2.0))
    mapper = feed(stage(), [replace(cloud, frame=frame) for cloud in jumped for frame in "ab"])
    assert mapper.status()["pose jumps"] == 1


def test_a_partial_first_cloud_does_not_set_the_voxel_size():
    first, *rest = clouds("street")
    near = first.take(np.abs(first.xyz).max(axis=1) < 5)
    assert feed(stage(), [near]).map.voxel_size == 0.05
    mapper = feed(stage(), [near, *rest[:2]])
    assert (mapper.map.voxel_size, mapper.map.scans) == (0.2, 3)


@pytest.mark.parametrize("before", [2, 10])
def test_the_map_turns_with_the_level_frame_and_goes_out_in_the_fixed_one(before):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("y", 0.1).as_matrix()
    tilted, mapper = moved(clouds("street"), turn.T), stage()
    for cloud in tilted[:before]:
        mapper.process(Scan(cloud))
    last = clouds("street")[before - 1]
    sent = mapper.messages(mapper.process(Scan(last, levelling=turn, corrections=turn, epoch=1)))
    level = feed(stage(), clouds("street")[:before]).map.points()
    assert np.median(KDTree(level).query(mapper.map.points())[0]) < 0.08
    whole = sent["semantic_map"]
    xyz = np.frombuffer(whole["data"], "f4").reshape(whole["width"], -1)[:, :3]
    assert xyz @ turn[:3, :3].T == pytest.approx(mapper.map.points(), abs=1e-3)
    assert mapper.map.anchor[2, 2] == pytest.approx(1)
    origin = sent["occupancy"]["info"]["origin"]["orientation"]
    assert origin["y"] == pytest.approx(-np.sin(0.05))


def test_a_bag_that_loops_adds_to_the_same_map():
    once, twice = feed(stage(), clouds("street")), feed(stage(), clouds("street") * 2)
    assert twice.status()["pose jumps"] == 0
    assert len(twice.map) == pytest.approx(len(once.map), rel=0.03)


def test_two_sensors_feed_one_map():
    both = [replace(cloud, frame="ab"[n % 2]) for n, cloud in enumerate(clouds("street"))]
    assert len(feed(stage(), both).map) == pytest.approx(
        len(feed(stage(), clouds("street")).map), rel=0.01
    )


def test_with_no_pose_nothing_is_added_and_the_reason_is_given():
    mapper = stage()
    with pytest.raises(InputError, match="odom"):
        feed(mapper, [replace(clouds("street")[0], pose=None)])
    assert mapper.status()["voxels"] == 0


def test_an_empty_first_scan_does_not_set_the_voxel_size():
    mapper = stage()
    assert not mapper.messages(mapper.process(point_at(0, np.full((3, 3), np.nan))))
    assert feed(mapper, clouds("street")[:1]).map.voxel_size == 0.2


def test_a_cloud_in_the_fixed_frame_is_added_at_any_range_and_clears_nothing():
    mapper = stage(voxel_size=0.1)
    for n in (100, 200, 300):
        scan = mapper.process(point_at(n, POINT * n, "odom"))
    assert (len(mapper.map), len(mapper.local_map(scan))) == (3, 1)


def test_a_cloud_in_the_robot_s_frame_clears_nothing_and_says_so():
    assert feed(stage(), clouds("street")).status()["voxels cleared"] > 0
    status = feed(stage(), [replace(c, frame="base_link") for c in clouds("street")]).status()
    assert status["voxels cleared"] == 0
    assert "'base_link'" in status["clearing"]


def test_a_cloud_far_from_its_frame_s_origin_is_refused_with_advice():
    with pytest.raises(InputError, match="make that the fixed_frame"):
        stage().process(point_at(0, POINT + 4e5))


def test_odd_clouds_at_wild_poses_leave_a_sound_map():
    rng, mapper = np.random.default_rng(0), stage(voxel_size=0.1)
    values = np.array([0, 1e-30, 0.01, -1, 1, 3, -7, 1e11, 3e38, np.inf, np.nan], np.float32)
    for n in range(150):
        xyz = np.r_[rng.choice(values, (rng.choice([0, 1, 500]), 3)), POINT[: n % 3]]
        pose = motion(*rng.normal(0, 3, 4))
        with suppress(InputError):
            feed(mapper, [Cloud(xyz, stamp=n * 10**8, pose=pose, frame="lidar")])
    xyz = mapper.cloud().xyz
    assert len(xyz) == len(mapper.map) > 1000
    assert np.abs(xyz).max() < 100


def test_ageing_goes_on_when_nothing_is_in_view():
    mapper = stage(max_age=2)
    for seconds in range(4):
        mapper.process(point_at(seconds, POINT * (np.nan if seconds else 1)))
    assert len(mapper.map) == 0


def test_ageing_counts_only_time_that_runs_forward():
    mapper, left = stage(max_age=7), []
    mapper.process(point_at(100, -POINT))
    for seconds in (101, 130, 100, 100.5, 101.5):  # a long gap counts as 5 s
        mapper.process(point_at(seconds))
        left.append(len(mapper.map))
    assert left == [2, 2, 2, 2, 1]


def test_the_map_is_published_at_its_period_through_a_loop():
    mapper = stage(map_period=2)
    stamps = [100, 101, 102, 103, 100, 101, 102]
    sent = [
        mapper.messages(mapper.process(point_at(s))).get("semantic_map") is not None for s in stamps
    ]
    assert sent == [True, False, True, False, False, True, False]


def test_the_last_scans_and_a_reset_are_published_once_all_is_quiet():
    def idle():
        return [m["width"] for _ in range(10) if (m := mapper.messages(None).get("semantic_map"))]

    mapper = stage()
    assert idle() == []
    mapper.messages(mapper.process(point_at(0))).get("semantic_map")
    assert mapper.messages(mapper.process(point_at(0.1, -POINT))).get("semantic_map") is None
    assert mapper.messages(None).get("semantic_map") is None
    assert idle() == [2]
    mapper.reset()
    assert idle() == [0]


def test_messages_carry_the_labels_and_are_bounded():
    mapper = feed(stage(map_points=1000), clouds("room"))
    whole, local, *_ = mapper.messages(Scan(clouds("room")[-1])).values()
    assert (whole["width"], whole["header"]["frame_id"]) == (1000, "odom")
    assert local["width"] == len(mapper.local_map(Scan(clouds("room")[-1]))) > 1000
    assert {"rgb", "sensor_rgb", "label", "instance", "confidence"} < set(field_names(local))


def test_a_georeferenced_map_is_published_near_the_data():
    mapper = stage()
    scan = Scan(Cloud(POINT, frame="lidar", pose=motion(388096, 3948996, 0, 1.0)))
    message = mapper.messages(mapper.process(scan)).get("semantic_map")
    assert message["header"]["frame_id"] == "lidar"
    assert np.frombuffer(message["data"], "f4", 3) == pytest.approx(POINT[0], abs=1e-5)


@pytest.mark.parametrize("restart", [False, True])
def test_a_saved_map_goes_on_even_if_odometry_restarts_where_it_stopped(tmp_path, restart):
    first, rest = clouds("street")[:6], clouds("street")[5:]
    feed(stage(map_path=str(tmp_path)), first).save()
    mapper = stage(map_path=str(tmp_path))
    mapper.load()
    feed(mapper, moved(rest, motion(-30, 4, 0, 1.0)) if restart else rest)
    assert len(mapper.map) == pytest.approx(len(feed(stage(), clouds("street")).map), rel=0.05)
    assert "saved" in mapper.save()


def test_refusals_name_their_cause_and_lose_nothing(tmp_path):
    with pytest.raises(InputError, match="no map yet"):
        stage(map_path=str(tmp_path)).save()
    with pytest.raises(InputError, match="map_path"):
        feed(stage(), clouds("room")[:1]).save()
    mapper = stage(map_path=str(tmp_path))
    feed(mapper, clouds("room")[:1]).save()
    for setting in ({"fixed_frame": "map"}, {"voxel_size": 0.3}):
        with pytest.raises(InputError, match=f"set {next(iter(setting))}"):
            stage(map_path=str(tmp_path), **setting).load()
    mapper.reset()
    mapper.load()
    assert mapper.map.voxel_size == 0.05


def test_warming_up_leaves_no_trace():
    mapper = stage()
    mapper.warm_up()
    assert mapper.map is None


def test_labels_keep_their_meaning_when_the_scans_number_them_otherwise():
    mapper = stage(voxel_size=0.1)
    for xyz, classes in [(POINT, ("floor", "person")), (-POINT, ("road", "car", "person"))]:
        labels = np.array([0, len(classes) - 1], np.uint32)
        cloud = Cloud(np.r_[xyz, xyz * [1, 1, 99]], frame="lidar", fields={"label": labels})
        mapper.process(Scan(cloud, classes=classes))
    assert mapper.map.classes == ("floor", "person", "road", "car")
    assert sorted(mapper.cloud().fields["label"]) == [0, 1, 1, 2]


@pytest.mark.parametrize("wrong", ["mount", "world"])
@pytest.mark.parametrize("blank", [0, 1])
def test_a_wrong_tilt_gives_the_map_that_the_right_one_does(wrong, blank, tmp_path):
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_euler("y", 0.3).as_matrix()
    flat = replace(build_world("street", seed=1), relief=Relief())  # the floor is what shows level
    upright = [frame.cloud for frame in drive(flat, Lidar(beams=32, columns=900), 10)]
    seen = [replace(c, xyz=c.xyz @ tilt[:3, :3], pose=c.pose @ tilt) for c in upright]
    seen[0].xyz[: blank * len(seen[0])] = np.nan
    stated = [
        replace(c, pose=c.pose @ tilt.T if wrong == "mount" else tilt.T @ c.pose) for c in seen
    ]
    right, mapper = (feed(stage(), each) for each in (seen, stated))
    # The right map's ground lies on the voxels' faces, so it fills two layers of them.
    assert len(mapper.map) == pytest.approx(len(right.map), rel=0.1)
    mapper.export(tmp_path / "map.ply")
    exported = read_cloud(tmp_path / "map.ply").xyz @ (
        tilt[:3, :3].T if wrong == "world" else np.eye(3)
    )
    offsets = KDTree(right.map.points()).query(exported)[0]
    assert np.quantile(offsets, 0.9) < 0.25


def test_unlabelled_scans_are_cropped_too():
    mapper, cloud = stage(max_range=9), replace(clouds("street")[0], fields={})
    ranges = np.linalg.norm(feed(mapper, [cloud]).map.points() - cloud.pose[:3, 3], axis=1)
    assert 8 < ranges.max() < 9.01


def test_a_class_that_the_parser_says_moves_is_one_that_the_map_clears_sooner():
    mapper, scan = stage(), point_at(0)
    scan.cloud.fields["label"] = np.zeros(len(scan.cloud), np.uint8)
    mapper.process(replace(scan, classes=("floor", "cart", "person"), moving=("cart",)))
    assert mapper.map.mobile_labels()[:3].tolist() == [False, True, True]
