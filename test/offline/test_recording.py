"""Where a recording's poses come from, and that none of its scans is lost on the way."""

import numpy as np
import pytest

from rl_pointcloud_parser import Cloud, InputError, write_cloud
from rl_pointcloud_parser.config import StageConfig
from rl_pointcloud_parser.io.bags.message_types import ODOMETRY
from rl_pointcloud_parser.io.bags.writer import writing_bag
from rl_pointcloud_parser.io.span import Span
from rl_pointcloud_parser.io.transforms import TF
from rl_pointcloud_parser.offline.recording import Recording, Selection
from rl_pointcloud_parser.pipeline import messages
from rl_pointcloud_parser.preprocessing.axes import Axes
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar

STEP, START = 10**8, 1_700_000_000 * 10**9
XYZ = np.random.default_rng(0).uniform([-9, -9, -2], [9, 9, -2], (200, 3))


def link(topic, step, parent, child, **position):
    stamped = {"header": messages.header(START + step * STEP, parent), "child_frame_id": child}
    message = {"transforms": [{**stamped, "transform": {"translation": position}}]}
    return topic, TF, START + step * STEP + 1, message


def odometry(step, child="base_link"):
    stamped = {"header": messages.header(START + step * STEP, "odom"), "child_frame_id": child}
    return (
        "/wheel",
        ODOMETRY,
        START + step * STEP,
        {**stamped, "pose": {"pose": {"position": {"y": step}}}},
    )


def moving(parent="odom", topic="/tf"):
    """Poses at only 1 Hz, so that a cloud must wait for the next."""
    return [link(topic, step, parent, "base_link", x=step) for step in (0, 10, 20)]


MOUNT = link("/tf_static", 999, "base_link", "lidar", z=2)
ALONG_X, ALONG_Y = ([[step, 0, 2] for step in range(4)], [[0, step, 2] for step in range(4)])


@pytest.fixture
def recording(tmp_path):
    def make(*rows, config=(), frame="lidar", **selection):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.mcap"
        with writing_bag(path) as bag:
            for time in range(START, START + 4 * STEP, STEP):
                cloud = messages.cloud_message(messages.header(time, frame), {"xyz": XYZ})
                bag.write("/one/points", messages.POINT_CLOUD, time, cloud)
            for row in rows:
                bag.write(*row)
        return Recording(path, Selection(**selection), StageConfig(**dict(config)))

    return make


def positions(recording):
    return [
        scan.pose[:3, 3].round(6).tolist() if scan.fixed else None
        for *_, scan, _ in recording.steps()
    ]


@pytest.mark.parametrize("frame", ["odom", "map", "one/odom"])
def test_tf_comes_first_and_is_waited_for(recording, frame):
    made = recording(MOUNT, *moving(frame), *map(odometry, range(4)))
    assert (made.poses.frame, positions(made)) == (frame, ALONG_X)


def test_another_robots_tf_is_left_out(recording):
    others = [link("/two/tf", step, "odom", "base_link", x=-7) for step in range(4)]
    assert positions(recording(MOUNT, *moving(topic="/one/tf"), *others)) == ALONG_X


def test_static_tf_reaches_a_run_that_starts_late(recording):
    steps = list(recording(MOUNT, *moving(), span=Span(0.2, 0.1)).steps())
    assert [scan.pose[:3, 3].tolist() for *_, scan, _ in steps] == [[2, 0, 2]]
    assert [(each.topic, each.latched) for each in steps[0].transforms[:2]] == [
        ("/tf_static", True),
        ("/tf", False),
    ]


def test_odometry_serves_where_tf_has_only_the_mount(recording):
    assert positions(recording(MOUNT, *map(odometry, range(3)))) == [*ALONG_Y[:3], None]
    assert (
        positions(recording(MOUNT, *moving(), *map(odometry, range(4)), poses="wheel")) == ALONG_Y
    )


def test_one_bad_stamp_spoils_no_other_odometry(recording):
    topic, kind, time, message = odometry(5)
    bad = topic, kind, time, {**message, "header": messages.header(0, "odom")}
    assert positions(recording(MOUNT, *map(odometry, range(5)), bad, odometry(6))) == ALONG_Y


def test_odometry_of_an_unknown_body_is_taken_only_when_named(recording):
    rows = [odometry(step, "body") for step in range(4)]
    assert "wheel" not in recording(*rows).poses.name
    assert positions(recording(*rows, poses="/wheel"))[3] == [0, 3, 0]


def test_a_pose_file_replaces_the_bags_own_tf(recording, tmp_path):
    (tmp_path / "tum.txt").write_text("1700000000 0 0 0 0 0 0 1\n1700000001 0 -10 0 0 0 0 1\n")
    made = recording(MOUNT, *moving(), poses=str(tmp_path / "tum.txt"), axes=Axes(up="-y"))
    *_, (*_, scan, transforms) = made.steps()
    assert scan.pose[:3, 3].tolist() == pytest.approx([0, 0, 3])
    assert [each.message["transforms"][0]["child_frame_id"] for each in transforms] == ["lidar"]


def test_a_static_link_to_the_world_is_not_taken_for_a_pose_unasked(recording, monkeypatch):
    monkeypatch.setattr("rl_pointcloud_parser.offline.odometry.is_installed", lambda: False)
    fixed = link("/tf_static", 0, "map", "lidar", z=2)
    assert "odometry]" in recording(fixed).poses.missing
    assert positions(recording(fixed)) == [None] * 4
    assert positions(recording(fixed, poses="tf")) == [[0, 0, 2]] * 4


def test_a_cloud_with_no_frame_can_stand_still(recording):
    assert positions(recording(frame="", poses="still")) == [[0, 0, 0]] * 4


def test_a_sensor_on_its_own_clock_is_named_and_can_take_the_latest(recording):
    rows = [link("/tf", step + 9000, "odom", "lidar", x=step) for step in range(4)]
    rows = [(*row[:2], START + step * STEP - 1, row[3]) for step, row in enumerate(rows)]
    assert "900.000 s before" in next(recording(*rows).steps()).scan.why
    latest = recording(*rows, config={"transform_time": "latest"})
    assert positions(latest) == [[step, 0, 0] for step in range(4)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"config": {"fixed_frame": "utm"}}, "as far as 'odom', and not to 'utm'"),
        ({"poses": "/odom"}, "not a file, nor one of /wheel, tf, icp, still"),
        ({"axes": Axes(up="y")}, "leave out `up`"),
        ({"span": Span(5)}, "no cloud from `start` 5 on"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(recording, options, cause):
    with pytest.raises(InputError, match=cause):
        recording(MOUNT, *moving(), odometry(0), **options)


def test_survey_tiles_are_not_taken_for_scans(tmp_path):
    write_cloud(tmp_path / "tile.laz", Cloud(XYZ + np.array([388096, 3948996, 0])))
    with pytest.raises(InputError, match="not scans in a sensor's frame"):
        Recording(tmp_path, Selection(), StageConfig())


def test_kiss_icp_follows_a_drive_that_has_no_poses(tmp_path):
    pytest.importorskip("kiss_icp", reason="the odometry extra is not installed")
    clouds = [frame.cloud for frame in drive(build_world("street", 1), Lidar(32, 512), 10)]
    for number, cloud in enumerate(clouds):
        write_cloud(tmp_path / f"{number}.pcd", cloud)
    travelled = (np.linalg.inv(clouds[0].pose) @ clouds[-1].pose)[:3, 3]
    found = positions(Recording(tmp_path, Selection(), StageConfig()))[-1]
    assert np.linalg.norm(found - travelled) < 0.15 * np.linalg.norm(travelled)


@pytest.mark.parametrize("calibrated", [True, False])
def test_kittis_camera_poses_are_calibrated_from_the_sequence_or_refused(tmp_path, calibrated):
    sequence = tmp_path / "sequences/00"
    (sequence / "velodyne").mkdir(parents=True)
    ground = np.random.default_rng(0).uniform([-9, -9, -1.7, 0], [9, 9, -1.7, 1], (500, 4))
    for number in range(4):
        ground.astype("f4").tofile(sequence / f"velodyne/{number:06d}.bin")
    poses = tmp_path / "00.txt"
    poses.write_text("".join(f"1 0 0 0 0 1 0 0 0 0 1 {number}\n" for number in range(4)))
    if calibrated:
        (sequence / "calib.txt").write_text("Tr: 0 -1 0 0 0 0 -1 0 1 0 0 0\n")
        *_, last = Recording(sequence, Selection(poses=str(poses)), StageConfig()).steps()
        np.testing.assert_allclose(last.scan.pose[:3, 3], [3, 0, 0], atol=1e-9)
    else:
        with pytest.raises(InputError, match=r"calib\.txt"):
            Recording(sequence, Selection(poses=str(poses)), StageConfig())
