import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rl_pointcloud_parser import Cloud, InputError, read_cloud
from rl_pointcloud_parser.geometry.transforms import to_matrix, upright
from rl_pointcloud_parser.preprocessing.axes import Axes
from rl_pointcloud_parser.preprocessing.levelling import Leveller, PoseCheck
from rl_pointcloud_parser.preprocessing.sampling import sample
from rl_pointcloud_parser.preprocessing.up import SAMPLE, lone_object_up
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import DepthCamera, Lidar

Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0.0]])
FROM_OPTICAL = {
    "optical": np.eye(3),
    "OpenGL": np.diag([1, -1, -1]),
    "y up, z ahead": np.diag([-1, -1, 1]),
    "body": np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]),
}


def degrees_between(a, b):
    return np.degrees(np.arccos(np.clip(a @ b, -1, 1)))


def turn(axes, *degrees):
    return to_matrix((0, 0, 0), Rotation.from_euler(axes, degrees, degrees=True).as_quat().ravel())


def found_up(xyz):
    pose = Axes().levelling(Cloud(xyz))
    return np.array([0, 0, 1]) if pose is None else pose[2, :3]


def faces(rng, low, high, density=300):
    """Points all over a box."""
    size, parts = np.subtract(high, low), []
    for axis in range(3):
        for side in (low, high):
            parts.append(rng.uniform(low, high, (int(density * np.prod(np.delete(size, axis))), 3)))
            parts[-1][:, axis] = side[axis]
    return np.concatenate(parts)


@pytest.fixture(scope="module")
def street():
    cloud = next(drive(build_world("street", seed=2, duration=1), Lidar(32, 512), 1)).cloud
    return np.random.default_rng(0).permutation(sample(cloud, SAMPLE))


@pytest.fixture(scope="module")
def room():
    rng = np.random.default_rng(0)
    boxes = [((0, 0, 0), (4.2, 3.1, 2.7)), ((1, 1, 0.7), (2.6, 1.8, 0.75))]
    boxes += [((x, 2, 0.1), (x + 0.45, 2.45, 0.9)) for x in (1, 2, 3)]
    return np.concatenate([faces(rng, *box) for box in boxes])


def test_a_lidar_that_is_about_level_is_left_alone(street):
    up = Leveller().level(street @ turn("y", 2)[:3, :3].T)
    assert (up.pose, str(up)) == (None, "taking z as up")


@pytest.mark.parametrize("tilt", [(0, 15), (-25, 0), (20, 38), (-90, 0)])
def test_a_tilted_lidar_is_levelled_from_the_ground_live_and_as_a_file(street, tilt, caplog):
    rotation = turn("xy", *tilt)[:3, :3]
    for up in (Leveller().level(street @ rotation.T).direction, found_up(street @ rotation.T)):
        assert degrees_between(up, rotation[:, 2]) < 3
    assert "`up`" in caplog.text


@pytest.mark.parametrize("axes", FROM_OPTICAL)
@pytest.mark.parametrize("seed", range(2))
def test_a_cameras_frame_is_levelled_in_each_convention(seed, axes):
    cloud = next(drive(build_world("warehouse", seed), DepthCamera(160, 120), 1)).cloud
    to_axes = FROM_OPTICAL[axes]
    up = Leveller().level(sample(cloud, SAMPLE) @ to_axes.T).direction
    assert degrees_between(up, to_axes @ cloud.pose[2, :3]) < 1.5


@pytest.mark.parametrize("origin", [(0, 0, 0), (2, 1.5, 1.4), (-20, 30, 0)])
@pytest.mark.parametrize("rotation", [np.eye(3), Y_UP, Y_UP.T, turn("x", 115)[:3, :3]])
def test_a_scanned_room_is_stood_on_its_floor(room, rotation, origin):
    assert degrees_between(found_up((room - origin) @ rotation.T), rotation[:, 2]) < 1


def test_a_lidar_that_sees_no_floor_is_levelled_from_the_ceiling(room):
    seen, rotation = room[room[:, 2] > 1] - [2, 1.5, 1.4], turn("y", 25)[:3, :3]
    up = Leveller().level(sample(Cloud(seen @ rotation.T), SAMPLE))
    assert degrees_between(up.direction, rotation[:, 2]) < 1


def test_a_survey_of_a_hill_and_a_single_object_stay_as_they_are(room):
    rng = np.random.default_rng(0)
    ground = rng.uniform([0, 0, 0], [60, 60, 0.01], (6000, 3))
    trees = np.repeat(ground[:40], 50, axis=0) + rng.uniform(0, [0.2, 0.2, 8], (2000, 3))
    hill = np.r_[ground, trees]
    hill[:, 2] += 0.3 * hill[:, 0]
    for xyz in (hill, hill - hill.mean(0) - [0, 0, 2], room @ Y_UP.T + [4e5, 4e6, 0], room / 5 + 9):
        assert Axes().levelling(Cloud(xyz)) is None


def test_where_the_points_cannot_tell_the_option_is_named_and_settles_it():
    rng = np.random.default_rng(0)
    front = rng.uniform([0, 4, 0], [60, 4, 12], (6000, 3))
    cloud = Cloud(np.r_[front, rng.uniform([0, 0, 0], [60, 4, 0], (2000, 3))] + 99)
    with pytest.raises(InputError, match="`up` z or `up` -y"):
        Axes().levelling(cloud)
    assert Axes("z").levelling(cloud) is None


def test_a_wall_or_a_steep_bank_is_no_floor_and_the_last_floor_is_kept():
    rng = np.random.default_rng(0)
    wall = np.c_[rng.uniform(-1, 1, (900, 2)), rng.normal(2, 0.003, 900)]
    leveller = Leveller()
    assert str(leveller.level(wall)) == "taking -y as up"

    floor = np.c_[rng.uniform(-1, 1, 900), np.ones(900), rng.uniform(2, 4, 900)]
    pitch = turn("x", 25)[:3, :3]
    leveller.level(floor @ pitch.T)
    for view in (wall, floor @ turn("x", 55)[:3, :3].T):
        assert degrees_between(leveller.level(view).direction, -pitch[:, 1]) < 0.1


@pytest.mark.parametrize(
    "xyz", [np.zeros((0, 3)), np.ones((1, 3)), np.full((999, 3), np.nan), np.full((999, 3), -1.0)]
)
def test_a_cloud_with_no_floor_is_taken_as_it_is(xyz):
    assert Leveller().level(sample(Cloud(xyz))).pose is None
    assert Axes().levelling(Cloud(xyz)) is None


@pytest.mark.parametrize("wrong", ["nothing", "world", "mount"])
def test_stated_poses_are_levelled_through_a_turn(street, wrong):
    mount, check = turn("y", 20), PoseCheck()
    seen = street @ mount[:3, :3]
    for yaw in range(0, 180, 15):
        true = turn("z", yaw) @ mount
        stated = {"nothing": true, "world": mount.T @ true, "mount": true @ mount.T}[wrong]
        assert degrees_between(check.level(seen, stated)[2, :3], true[2, :3]) < 3
    assert check.changes == {"nothing": 0, "world": 1, "mount": 2}[wrong]
    assert ("mount" in check.finding) == (wrong == "mount")


def test_visual_odometrys_world_is_levelled():
    cloud = next(drive(build_world("warehouse", 0), DepthCamera(160, 120), 1)).cloud
    pose = PoseCheck().level(sample(cloud, SAMPLE), np.eye(4))
    assert degrees_between(pose[2, :3], cloud.pose[2, :3]) < 1.5


@pytest.mark.parametrize("degrees", [8, 20])
def test_a_real_hill_is_no_tilt(street, degrees):
    hill, pose = street.copy(), np.eye(4)
    hill[:, 2] += np.tan(np.radians(degrees)) * hill[:, 0]
    assert PoseCheck().level(hill, pose) is pose


def test_upright_is_a_rotation_that_takes_up_to_z():
    for up in [*np.eye(3), *-np.eye(3), *Rotation.random(20, 0).apply([0, 0, 1])]:
        np.testing.assert_allclose(upright(up) @ up, [0, 0, 1], atol=1e-12)
        assert np.linalg.det(upright(up)) == pytest.approx(1)


def test_real_level_scans_are_left_alone(shared_data):
    for folder in [*shared_data.glob("kitti/train/*/"), *shared_data.glob("nuscenes/train/*/")]:
        assert Axes().levelling(read_cloud(min(folder.glob("*.laz")))) is None, folder


@pytest.mark.parametrize("degrees", [0, 20, 35, 55])
def test_a_lone_carton_shows_how_far_its_camera_looked_down(degrees):
    u, v = np.random.default_rng(0).uniform(0, 1, (2, 1000))
    sides = np.c_[u / 10, -v / 4, u / 12], np.c_[-u / 12, -v / 4, u / 10]
    top = np.c_[u / 10 - v / 12, np.full(1000, -0.25), u / 12 + v / 10][:400]
    turn = Rotation.from_euler("x", degrees, degrees=True)
    found = lone_object_up(turn.apply(np.concatenate([*sides, top])) + np.array([0, 0, 0.8]))
    assert found.direction @ turn.apply([0, -1, 0]) > np.cos(np.radians(3))


@pytest.mark.parametrize("up", ["-y", None])
def test_a_lone_book_is_levelled_by_its_top(up):
    top = np.random.default_rng(0).uniform(-0.1, 0.1, (1500, 3)) * [1, 0.01, 1.4]
    turn = Rotation.from_euler("x", 45, degrees=True)
    pose = Axes(up).stood_up(Cloud(turn.apply(top) + np.array([0, 0, 0.8]))).level_pose
    assert degrees_between(pose[2, :3], turn.apply([0, -1, 0])) < 3


def test_a_lone_spot_has_no_sides_to_go_by():
    assert lone_object_up(np.ones((300, 3))).direction.tolist() == [0, -1, 0]
