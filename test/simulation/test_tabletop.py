from functools import cache
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

from rl_pointcloud_parser.errors import InputError
from rl_pointcloud_parser.geometry.transforms import moved
from rl_pointcloud_parser.simulation.drive import build_world, drive, sensor_pose, survey
from rl_pointcloud_parser.simulation.samples import classes_of, training_sample, training_world
from rl_pointcloud_parser.simulation.shapes import Dice, Material, about, bounds, box, rotation
from rl_pointcloud_parser.simulation.tabletop_camera import CloseCamera
from rl_pointcloud_parser.simulation.tabletop_meshes import training_things
from rl_pointcloud_parser.simulation.tabletop_pile import Pile
from rl_pointcloud_parser.simulation.tabletop_prints import printed
from rl_pointcloud_parser.simulation.varied.meshes import MeshLibrary, is_held_out
from rl_pointcloud_parser.simulation.world import Body, Snapshot, World

GREY = Material(0.5, 0.5, 0.5, 0.5)
BRICK = box(about(0.06), about(0.12), (0, 0.2), GREY)


@cache
def samples():
    return [training_sample("tabletop", seed) for seed in range(10)]


def surface(body):
    """(N, 3) points all over a body, in the world's frame."""
    triangles = np.concatenate([part for part, _ in printed(Dice(0), body.shape, 0.004)])
    return triangles.mean(1) @ rotation(body.yaw).T + (body.x, body.y, body.z)


def test_every_thing_has_an_instance_and_a_box_that_holds_it():
    assert classes_of("tabletop") == ("table", "wall", "object")
    inside = []
    for cloud, boxes in samples():
        labels, instances = cloud.fields["label"], cloud.fields["instance"]
        assert 2000 <= len(cloud) <= 120_000 and cloud.valid().all() and cloud.rgb is not None
        assert np.array_equal(labels == 2, instances > 0)
        assert set(boxes) == set(instances) - {0} and 1 <= len(boxes) <= 20
        for instance, true in boxes.items():
            local = (cloud.xyz[instances == instance] - true[:3]) @ rotation(true[6])
            inside.append((np.abs(local) < true[3:6] / 2 + 0.015).all(1))
    assert np.concatenate(inside).mean() > 0.97


def test_a_seed_repeats():
    cloud, first = training_sample("tabletop", 0)[0], samples()[0][0]
    assert np.array_equal(cloud.xyz, first.xyz) and np.array_equal(cloud.rgb, first.rgb)


@pytest.mark.parametrize("way", ["touching", "row", "leaning", "stacked", "heaped"])
def test_things_touch_and_do_not_pass_through_each_other(way):
    gaps = []
    for seed in range(6):
        pile = Pile(Dice(seed), (1.2, 1.2), 0, 0.5, 0.02)
        first, second = pile.put(BRICK, way), pile.put(BRICK, way)
        points = surface(second)
        gaps.append(cKDTree(surface(first)).query(points, distance_upper_bound=0.05)[0].min())
        low, high = bounds(first.shape)
        local = (points - (first.x, first.y, first.z)) @ rotation(first.yaw)
        assert not ((local > low + 0.004) & (local < high - 0.004)).all(1).any()
        assert points[:, 2].min() > -1e-6 and (second.z > 0) == (way in ("stacked", "heaped"))
    assert max(gaps) < 0.008


def test_a_thing_that_cannot_fit_is_left_out():
    assert Pile(Dice(0), (0.05, 0.05), 0, 0.5, 0.02).put(BRICK, "apart") is None
    assert Pile(Dice(0), (1, 1), 0, 0.05, 0.02).put(BRICK, "apart") is None


def test_a_print_has_several_colours_and_keeps_the_surface():
    shape = printed(Dice(1), BRICK)
    a, b, c = np.concatenate([part for part, _ in shape]).transpose(1, 0, 2)
    assert len({material[:3] for _, material in shape}) > 1
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(0.0864)


def test_the_projector_leaves_a_shadow_on_the_far_side():
    wall = Body("wall", box((1.2, 1.3), about(4), about(4), GREY))
    post = Body("object", box((0.6, 0.61), about(0.1), about(4), GREY))
    world = World("tabletop", [wall, post], [], lambda time: (0, 0, 0), [])
    camera = CloseCamera(160, 120, holes=0)
    pose = sensor_pose(world, camera, (0, 0, 0), 0)
    cloud = camera.scan(Snapshot(world), pose, np.random.default_rng(0), keep_misses=True)
    lost = ~cloud.valid().reshape(120, 160)
    # 133 pixels of focal length, times 0.075 m, times (1 / 0.6 - 1 / 1.2).
    assert lost[:, :80].sum(1).mean() == pytest.approx(8.3, abs=1.5)
    assert lost[:, 80:].sum(1).mean() < 1
    assert 0.3 < (cloud.fields["instance"] > 0).reshape(120, 160).argmax(1).std() < 2


def test_a_drive_looks_at_the_things_and_a_survey_is_refused():
    world = build_world("tabletop", 3)
    for frame in drive(world, CloseCamera(160, 120), scans=2, rate=0.5):
        table = moved(frame.cloud.xyz, frame.cloud.pose)[frame.truth.labels == 0]
        assert frame.truth.objects and (np.abs(table[:, 2]) < 0.01).sum() > 500
    with pytest.raises(InputError, match="tabletop"):
        survey(world)


def test_held_out_meshes_never_reach_training(tmp_path):
    (tmp_path / "small").mkdir()
    for name, height in (("ycb_sugar_box", 0.123), ("ycb_cracker_box", 0.2), ("wardrobe", 2)):
        trimesh.creation.box((0.05, 0.07, height)).export(tmp_path / "small" / f"{name}.ply")
    (thing,) = training_things(MeshLibrary([tmp_path]))
    assert bounds(thing)[1][2] == pytest.approx(0.123)
    bodies = [b for seed in range(4) for b in training_world("tabletop", seed, [tmp_path]).bodies]
    sizes = [np.ptp(bounds(body.shape), axis=0) for body in bodies if body.shape]
    assert any(np.allclose(sorted(size), (0.05, 0.07, 0.123)) for size in sizes)
    assert is_held_out(Path("ycb_large_clamp.ply")) and not is_held_out(Path("ycb_a_cups.ply"))


def test_a_fifth_of_ycb_is_held_out(shared_data):
    held = [is_held_out(path) for path in (shared_data / "meshes" / "small").glob("ycb_*")]
    assert (sum(held), len(held)) == (15, 76)
