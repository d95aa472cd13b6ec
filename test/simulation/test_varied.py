from dataclasses import replace

import numpy as np
import pytest
import trimesh

from rl_pointcloud_parser.errors import InputError
from rl_pointcloud_parser.simulation.drive import sensor_pose
from rl_pointcloud_parser.simulation.samples import training_sample, training_world
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.simulation.shapes import Dice, about, bounds, box, moved, stretched
from rl_pointcloud_parser.simulation.varied import faults, groups
from rl_pointcloud_parser.simulation.varied.beams import UnevenLidar
from rl_pointcloud_parser.simulation.varied.meshes import MeshLibrary
from rl_pointcloud_parser.simulation.world import Body, Snapshot, World

PAINT = Dice(0).paint(reflectivity=0.5)
CHAIR = box(about(0.5), about(0.5), (0, 0.45), PAINT) + box(
    about(0.5), (-0.25, -0.2), (0.45, 0.9), PAINT
)


def write(folder, kind, shape, name="one"):
    corners = np.concatenate([triangles for triangles, _ in shape]).reshape(-1, 3)
    (folder / kind).mkdir(exist_ok=True)
    mesh = trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)
    mesh.export(folder / kind / f"{name}.ply")


def scan_of_a_post():
    """A post 4 m from the sensor, 1 m before a wall, under a ceiling at 3 m."""
    bodies = [
        Body("floor", box(about(40), about(40), (-0.1, 0), PAINT)),
        Body("ceiling", box(about(40), about(40), (3, 3.1), PAINT)),
        Body("wall", box((5, 5.2), about(40), (0, 3), PAINT)),
        Body("clutter", box((4, 4.01), about(0.4), (0, 2), PAINT)),
    ]
    world = World("indoor", bodies, [], lambda _: (0, 0, 0), [(0, 0, 0)])
    snapshot, sensor = Snapshot(world), Lidar(32, 1024, noise=0, dropout=0)
    pose = sensor_pose(world, sensor, (0, 0, 0), 1.0)
    return snapshot, sensor, pose, sensor.scan(snapshot, pose, np.random.default_rng(0))


@pytest.mark.parametrize("quarters", range(4))
def test_a_chair_is_centred_and_turned_to_face_y(tmp_path, quarters):
    write(tmp_path, "chair", moved(CHAIR, 3, 1, 2, quarters * np.pi / 2))
    mesh = MeshLibrary([tmp_path]).pick(Dice(0), "chair")
    np.testing.assert_allclose(mesh.min((0, 1)), (-0.25, -0.25, 0), atol=1e-5)
    assert mesh[mesh[..., 2] > 0.8][:, 1].max() < -0.19


def test_a_vehicle_lies_along_x_and_its_size_decides_its_class(tmp_path):
    write(tmp_path, "vehicle", box(about(1.8), about(4.4), (0, 1.5), PAINT), "a")
    write(tmp_path, "vehicle", box(about(11), about(2.5), (0, 3.2), PAINT), "b")
    library = MeshLibrary([tmp_path])
    for kind, length in (("car", 4.4), ("large_vehicle", 11)):
        assert np.ptp(library.pick(Dice(0), kind)[..., 0]) == pytest.approx(length)


def test_oversized_meshes_from_two_folders_stand_in_for_about_half(tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        folder.mkdir()
    write(folders[0], "chair", stretched(CHAIR, (1.3, 1.3, 1.3)))
    write(folders[1], "person", box(about(0.5), about(0.8), (0, 3), PAINT))
    bodies = [body for seed in range(24) for body in training_world("hall", seed, folders).bodies]
    for label, tallest in (("chair", 1.3), ("person", 2.1)):
        shapes = [b.shape for b in bodies if b.label == label and b.kind != "person_seated"]
        assert 0.3 < np.mean([len(shape[0][0]) <= 24 for shape in shapes]) < 0.7
        assert max(bounds(shape)[1][2] for shape in shapes) < tallest


def test_bad_folders_of_meshes_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"no folder of meshes at .*nowhere"):
        training_sample("room", 0, [tmp_path / "nowhere"])
    with pytest.raises(InputError, match="holds no meshes"):
        training_sample("room", 0, [tmp_path])
    (tmp_path / "chair").mkdir()
    (tmp_path / "chair" / "torn.ply").write_text("not a mesh")
    with pytest.raises(InputError, match=r"torn\.ply"):
        MeshLibrary([tmp_path]).pick(Dice(0), "chair")


def test_a_shiny_floor_shows_the_room_upside_down():
    snapshot, sensor, pose, _ = scan_of_a_post()
    images = faults.mirror_images(Dice(0), snapshot, sensor, pose, shiny_ground=True)
    x, _, z = images.xyz.T
    on_wall, on_post, on_ceiling = abs(x - 5) < 0.15, abs(x - 4) < 0.15, abs(z + 4) < 0.15
    assert len(images) > 500 and z.max() < -0.95 and (on_wall | on_post | on_ceiling).all()
    assert (images.fields["label"] == 255).all() and not images.fields["instance"].any()
    assert not len(faults.mirror_images(Dice(0), snapshot, sensor, pose, shiny_ground=False))


def test_strays_hang_between_an_edge_and_what_is_behind_it():
    *_, scan = scan_of_a_post()
    faults.add_strays(Dice(0), scan)
    x, y, z = scan.xyz.T
    between = (x > 4.05) & (x < 4.95) & (abs(y) < 0.3) & (z > -0.9)
    assert between.sum() > 10 and (scan.fields["label"][between] == 255).all()


def test_uneven_beams_keep_their_angles_and_each_has_its_own_error():
    snapshot, _, pose, _ = scan_of_a_post()
    exact = UnevenLidar(3, 100, angles=(-20, -22, -40), noise=0, dropout=0)
    first, second = (
        sensor.scan(snapshot, pose, np.random.default_rng(0)).xyz.reshape(3, 100, 3)
        for sensor in (exact, replace(exact, bias=0.02))
    )
    ranges = np.linalg.norm(first, axis=2)
    np.testing.assert_allclose(ranges.mean(1), 1 / np.sin(np.radians([20, 22, 40])), rtol=1e-3)
    errors = np.linalg.norm(second, axis=2) - ranges
    assert errors.std(1).max() < 1e-4 < errors.mean(1).std()


def test_crowds_are_close_but_nobody_stands_inside_another():
    gaps = []
    for seed in range(30):
        spots = np.array([(body.x, body.y) for body in groups.crowd(Dice(seed))])
        apart = np.linalg.norm(spots - spots[:, None], axis=2)
        gaps.append(apart[apart > 0].min())
    assert min(gaps) > 0.3 and np.median(gaps) < 0.75
