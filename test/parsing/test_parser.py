from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation

from rl_pointcloud_parser import Cloud, InputError, Parser, read_cloud
from rl_pointcloud_parser.models.files import find_model
from rl_pointcloud_parser.simulation.drive import build_world, survey
from rl_pointcloud_parser.sparse.dispatch import torch_kernels


def agreement(a, b):
    return (a.labels == b.labels).mean()


def test_a_street_is_labelled_and_its_cars_are_found(street, frame, scene):
    assert agreement(scene, frame.truth) > 0.8
    cars = frame.truth.instances[frame.truth.labels == street.classes.index("car")]
    plain = [number for number in np.unique(cars) if (cars == number).sum() > 100]
    assert plain
    for number in plain:
        own = frame.truth.instances == number
        said = scene.instances == np.bincount(scene.instances[own]).argmax()
        assert (own & said).sum() / (own | said).sum() > 0.5


def test_a_room_is_labelled_alike_at_any_density():
    indoor, world = Parser.load("indoor", device="cpu"), build_world("room", seed=9001)
    dense = survey(world, points=600_000)
    labels = indoor.parse(dense.cloud).labels
    sparse = indoor.parse(Cloud(dense.cloud.xyz[::10], dense.cloud.rgb[::10])).labels
    assert (labels == dense.truth.labels).mean() > 0.75
    assert (labels[::10] == sparse).mean() > 0.85


def test_each_object_boxes_the_points_of_its_instance(street, scan, scene):
    assert [thing.id for thing in scene.objects] == np.unique(scene.instances)[1:].tolist()
    for thing in scene.objects:
        own = scene.instances == thing.id
        assert set(scene.labels[own]) == {street.classes.index(thing.label)}
        assert thing.label in street.object_classes
        assert thing.locked == (thing.score >= 0.9)
        local = Rotation.from_euler("z", -thing.yaw).apply(scan.xyz[own] - thing.center)
        assert (np.abs(local) <= thing.size / 2 + 1e-3).all()
    assert {thing.locked for thing in scene.objects} == {True, False}


def test_objects_under_the_least_score_are_left_out_but_keep_their_labels(scan):
    every, sure = (Parser.load("street", "cpu", least).parse(scan) for least in (0, 0.6))
    kept = [thing.id for thing in every.objects if thing.score >= 0.6]
    assert 0 < len(kept) < len(every.objects)
    assert [thing.id for thing in sure.objects] == kept
    np.testing.assert_array_equal(sure.instances, every.instances * np.isin(every.instances, kept))
    np.testing.assert_array_equal(sure.labels, every.labels)


def test_a_parse_repeats_and_changes_nothing(street, scan, scene):
    before, state = scan.xyz.copy(), torch.get_rng_state()
    again = Parser.load("street", device="cpu").parse(scan)
    for name in ("labels", "instances", "confidence"):
        np.testing.assert_array_equal(getattr(again, name), getattr(scene, name))
    np.testing.assert_array_equal(scan.xyz, before)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("dtype", [torch.float32, torch.half])
def test_the_gpus_code_agrees_with_the_cpus(scan, scene, dtype):
    parser = Parser.load("street", device="cpu")
    parser.cnn.to(dtype)
    parser.rnn.to(dtype)
    with torch_kernels():
        other = parser.parse(scan)
    assert agreement(other, scene) >= 0.995
    assert ((other.instances > 0) == (scene.instances > 0)).mean() >= 0.995


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_cuda_agrees_with_the_cpu(scan, scene):
    assert agreement(Parser.load("street", device="cuda").parse(scan), scene) >= 0.995


def test_running_out_of_gpu_memory_is_a_clear_error(street, scan, monkeypatch):
    monkeypatch.setattr(street.cnn, "forward", Mock(side_effect=torch.cuda.OutOfMemoryError))
    with pytest.raises(InputError, match="do not fit the GPU's memory"):
        street.parse(scan)


def test_origin_order_and_intensity_scale_do_not_matter(street, scan, scene):
    shift, order = [388096.0, 3948996.0, 412.3], np.random.default_rng(0).permutation(len(scan))
    moved = street.parse(
        Cloud(scan.xyz[order] + shift, intensity=scan.intensity[order] * 257.0 - 9)
    )
    assert (moved.labels == scene.labels[order]).mean() > 0.999
    centres = np.array([thing.center for thing in moved.objects]) - shift
    assert np.linalg.norm(centres - scene.objects[0].center, axis=1).min() < 0.01


@pytest.mark.parametrize("codes", [[-9999.0], [-3.4e38, 3.4e38]])
def test_a_code_for_no_intensity_does_not_set_the_scale(street, scan, scene, codes):
    intensity = scan.intensity.astype(np.float32)
    intensity[: len(codes)] = codes
    coded = street.parse(replace(scan, intensity=intensity))
    assert agreement(coded, scene) > 0.999
    assert np.isfinite(coded.confidence).all()


def test_a_pose_levels_the_cloud(street, scan, scene):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xy", [3, 0.5]).as_matrix(), [5, 6, 7]
    tilted = replace(scan, xyz=(scan.xyz - pose[:3, 3]) @ pose[:3, :3], pose=pose)
    assert agreement(street.parse(tilted), scene) > 0.999


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 0.0, 1e30, -1e300])
def test_a_bad_point_keeps_its_row_and_changes_no_other(street, scan, scene, bad):
    xyz = np.insert(scan.xyz, [0, 500], [bad, 0, 0], axis=0)
    parsed = street.parse(Cloud(xyz, intensity=np.insert(scan.intensity * 1.0, [0, 500], 1e9)))
    assert parsed.labels[[0, 501]].tolist() == [255, 255]
    assert not parsed.instances[[0, 501]].any()
    np.testing.assert_array_equal(np.delete(parsed.labels, [0, 501]), scene.labels)


def test_context_informs_labels_but_gets_none(street, scan, scene):
    own = np.arange(len(scan)) % 25 == 0
    alone, whole = Cloud(scan.xyz[own]), street.parse(Cloud(scan.xyz)).labels[own]
    helped = street.parse(alone, context=Cloud(scan.xyz[~own] - 3, pose=translation(3)))
    assert len(helped.labels) == own.sum()
    assert (helped.labels == whole).mean() > (street.parse(alone).labels == whole).mean()
    assert [thing.id for thing in helped.objects] == np.unique(helped.instances)[1:].tolist()


def translation(distance):
    pose = np.eye(4)
    pose[:3, 3] = distance
    return pose


FLAT = np.mgrid[1:6:0.1, 1:6:0.1, 0:1].reshape(3, -1).T
ODD_CLOUDS = {
    "empty": np.empty((0, 3)),
    "one point": [[1, 2, 3]],
    "one point often": np.ones((500, 3), np.float32),
    "all NaN": np.full((9, 3), np.nan),
    "flat": FLAT,
    "upright": FLAT[:, ::-1],
    "two far apart": [[1, 0, 0], [2e4, 2e4, 2e4]],
    "huge": np.full((3, 3), 1e38, np.float32),
}


@pytest.mark.parametrize("model", ["street", "indoor"])
@pytest.mark.parametrize("name", ODD_CLOUDS)
def test_an_odd_cloud_gives_a_valid_scene(model, name):
    parser = Parser.load(model, device="cpu")
    count = len(ODD_CLOUDS[name])
    scene = parser.parse(Cloud(ODD_CLOUDS[name], intensity=np.full(count, np.nan)))
    assert scene.labels.shape == scene.instances.shape == (count,)
    assert (scene.labels == 255 if name == "all NaN" else scene.labels < len(parser.classes)).all()
    assert ((scene.confidence >= 0) & (scene.confidence <= 1)).all()
    assert all(np.isfinite([*thing.center, *thing.size]).all() for thing in scene.objects)


def test_a_cloud_past_the_limit_is_refused(street, scan):
    with pytest.raises(InputError, match=r"105 km.*in metres"):
        street.parse(Cloud(scan.xyz * 1e5))


def test_a_saved_parser_loads_unchanged(street, scan, scene, tmp_path):
    street.save(tmp_path / "copy.safetensors")
    assert agreement(Parser.load(tmp_path / "copy.safetensors", "cpu").parse(scan), scene) == 1


def test_a_bad_model_or_device_is_named(tmp_path):
    cut, newer = tmp_path / "cut", tmp_path / "newer"
    cut.write_bytes(find_model("parser", "street").read_bytes()[:100_000])
    save_file({}, newer, {"kind": "parser", "version": "99"})
    for model, device, cause in [
        ("forest", "cpu", "unknown model 'forest': give indoor, indoor-open, street"),
        (cut, "cpu", "cut off"),
        (newer, "cpu", "format 99"),
        (find_model("descriptor", "street"), "cpu", "holds a descriptor"),
        ("street", "gpu", "unknown device"),
        ("street", "cuda:64", "CUDA GPUs"),
    ]:
        with pytest.raises(InputError, match=cause):
            Parser.load(model, device)


def test_the_road_of_a_real_scan_is_found(street, shared_data):
    cloud = read_cloud(shared_data / "kitti/train/06/000000.laz")
    scene, road = street.parse(cloud), cloud.fields["classification"] == 9
    assert (scene.labels[road] == street.classes.index("road")).mean() > 0.85
    assert np.quantile(np.abs(scene.height[road]), 0.95) < 0.15


@pytest.mark.parametrize(
    ("model", "change", "remedy"),
    [
        ("street", lambda xyz: xyz, None),
        ("street", lambda xyz: xyz * 1000, "`scale` 0.001"),
        ("street", lambda xyz: xyz[:, [0, 2, 1]], "`up` y"),
        ("street", lambda xyz: xyz / 20, "model indoor"),
        ("indoor", lambda xyz: xyz / 20, None),
        ("indoor", lambda xyz: xyz * 2, "model street"),
    ],
)
def test_a_cloud_that_does_not_suit_the_model_is_named_once(scan, model, change, remedy, caplog):
    parser, cloud = Parser.load(model, device="cpu"), Cloud(change(scan.xyz[::8]))
    parser.parse(cloud)
    parser.parse(cloud)
    assert [remedy in message for message in caplog.messages] == [True] * bool(remedy)
