import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from rl_pointcloud_parser import Cloud, Descriptor, InputError
from rl_pointcloud_parser.descriptor.descriptor import Thresholds, save_descriptor
from rl_pointcloud_parser.descriptor.network import Architecture, Siamese
from rl_pointcloud_parser.descriptor.objects import cut_objects
from rl_pointcloud_parser.models.files import find_model, write_model
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.training.descriptor.commands import evaluate


def grid(*counts):
    return np.indices(counts).reshape(3, -1).T * 0.1 + 1


@pytest.mark.parametrize("seed", range(5))
def test_a_vector_ignores_order_position_and_heading(street, blobs, seed):
    rng = np.random.default_rng(seed)
    objects = [*blobs, grid(9, 5, 4), grid(6, 6, 6), grid(1, 1, 30), grid(8, 7, 1)]
    turn = Rotation.from_euler("z", rng.uniform(0, 7))
    changed = [
        turn.apply(rng.permutation(xyz)) + np.array([388096, 3948996, 412]) for xyz in objects
    ]
    np.testing.assert_allclose(street.embed(changed), street.embed(objects), atol=1e-4)


def test_a_vector_ignores_its_batch(street, blobs):
    alone = np.concatenate([street.embed([xyz]) for xyz in blobs])
    np.testing.assert_allclose(street.embed(blobs * 30)[-6:], alone, atol=1e-5)


def test_a_clouds_pose_levels_it(street, blobs):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("x", 1.2).as_matrix()
    tilted = Cloud(blobs[-1] @ pose[:3, :3], pose=pose)
    np.testing.assert_allclose(street.embed([tilted]), street.embed(blobs[-1:]), atol=1e-4)


def test_invalid_rows_are_left_out(street, blobs):
    dirty = np.r_[[[np.nan, 1, 1], [0, 0, 0], [1, np.inf, 1]], blobs[-1]]
    np.testing.assert_array_equal(street.embed([dirty]), street.embed(blobs[-1:]))


def test_odd_objects_give_unit_vectors(street):
    million = np.random.default_rng(0).random((1_000_000, 3), np.float32)
    vectors = street.embed(
        [[[1, 2, 3]], np.ones((500, 3)), np.eye(3) * 1e-30, np.eye(3) * 4e3, million]
    )
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_no_objects_give_no_vectors(street):
    vectors = street.embed([])
    assert vectors.shape == (0, 64)
    assert street.same_class(vectors, vectors).shape == (0,)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.empty((0, 3)), "object 1 has no valid point"),
        (np.full((4, 3), np.nan), "object 1 has no valid point"),
        (np.ones((4, 2)), r"object 1: xyz must have shape \(N, 3\)"),
        (np.array([[1, 1, 1], [1e30, 0, 0]]), "object 1 is over 10 km across"),
        (np.array([[1e308, 1, 1], [-1e308, 0, 0]]), "object 1 is over 10 km across"),
    ],
)
def test_a_bad_object_is_named(street, bad, cause):
    with pytest.raises(InputError, match=cause):
        street.embed([np.eye(3), bad])


def test_verdicts_are_symmetric_and_refuse_bad_vectors(street, blobs):
    vectors = street.embed(blobs)
    chances = street.same_class(vectors[0], vectors)
    np.testing.assert_array_equal(chances, street.same_class(vectors, vectors[:1]))
    assert chances[0] > 0.5 and chances.min() >= 0 and chances.max() <= 1
    for bad, cause in [
        (vectors[:2], "6 vectors with 2"),
        (vectors.T, "shape"),
        (vectors * np.nan, "NaN"),
    ]:
        with pytest.raises(InputError, match=cause):
            street.same_class(vectors, bad)


def test_cars_and_people_of_an_unseen_street_are_told_apart(street):
    frame = next(drive(build_world("street", 777_003), Lidar(64), 1))
    objects = cut_objects(
        frame.cloud.xyz, frame.truth.labels, frame.truth.instances, frame.truth.classes, 50
    )
    names, vectors = np.array(objects.names), street.embed(objects.points)
    cars, others = vectors[names == "car"], vectors[np.isin(names, ["person", "pole"])]
    assert len(cars) > 2 and len(others) > 0
    assert street.same_class(cars[:-1], cars[1:]).mean() > 0.7
    assert street.same_class(cars[0], others).max() < 0.5


def test_a_saved_network_gives_the_same_vectors(tmp_path, blobs):
    torch.manual_seed(0)
    network = Siamese(Architecture(0.7, 192, 0.5, spreads=True, colour=True, unit=0.2))
    batch = np.pad(np.concatenate(blobs), ((0, 0), (0, 3))), np.cumsum([0, *map(len, blobs)])
    network.encoder(*batch)  # moves the batch norms off their defaults, so that fusing is tested
    save_descriptor(tmp_path / "own.safetensors", network.eval(), Thresholds(0.5, 0.9, 0.7, 0.8))
    loaded = Descriptor.load(tmp_path / "own.safetensors", "cpu")
    assert loaded.thresholds == Thresholds(0.5, 0.9, 0.7, 0.8)
    np.testing.assert_allclose(loaded.embed(blobs), network.encoder(*batch).detach(), atol=2e-3)


def test_a_model_of_another_shape_is_refused(tmp_path):
    write_model(tmp_path / "odd.safetensors", "descriptor", {}, {"w": torch.ones(1)})
    with pytest.raises(InputError, match="does not fit"):
        Descriptor.load(tmp_path / "odd.safetensors")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_cuda_agrees_with_the_cpu(street, blobs):
    on_gpu = Descriptor.load("street", "cuda").embed(blobs)
    np.testing.assert_allclose(on_gpu, street.embed(blobs), atol=1e-3)


def test_the_shipped_model_beats_plain_extents_on_real_objects(shared_data):
    recipe = find_model("descriptor", "street").with_suffix(".yaml")
    figures = evaluate(recipe, shared_data, "street", "cpu", "validation")
    assert figures["nuscenes search"] > figures["nuscenes search by extents"] + 10
    assert figures["nuscenes seen again"] > figures["nuscenes seen again by extents"]
