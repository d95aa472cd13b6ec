import itertools
from contextlib import nullcontext

import numpy as np
import pytest
import trimesh
import yaml
from safetensors.numpy import load_file

from rl_pointcloud_parser import Cloud, Descriptor, InputError, write_cloud
from rl_pointcloud_parser.training.descriptor import batches, metrics, trainer
from rl_pointcloud_parser.training.descriptor.commands import evaluate, train
from rl_pointcloud_parser.training.descriptor.objects import gather
from rl_pointcloud_parser.training.descriptor.recipe import DescriptorRecipe
from rl_pointcloud_parser.training.descriptor.scanning import SHAPES as SCANNED
from rl_pointcloud_parser.training.descriptor.sightings import Collection, Sighting
from rl_pointcloud_parser.training.descriptor.views import FEWEST, random_views

SHAPES = ("cone", "funnel", "tube")
ARCHIVE = {"file": "toys.npz", "train": [0], "test": [1], "labels": {n: n for n in SHAPES}}


def toy(name, rng):
    """All three kinds have the same extents."""
    angle, z = rng.uniform(0, 7, 150), rng.random(150)
    radius = {"cone": 1 - z, "funnel": z, "tube": 1}[name]
    return np.c_[radius * np.cos(angle), radius * np.sin(angle), 2 * z] * rng.uniform(0.7, 1.3)


def write_recipe(folder, **changes):
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    points = np.concatenate([toy(SHAPES[label], rng) for label in labels])
    columns = {"offsets": np.arange(91) * 150, "label": labels, "split": np.arange(90) // 45}
    np.savez(folder / "toys.npz", points=points, classes=SHAPES, **columns)
    recipe = {"kind": "descriptor", "archives": {"toys": ARCHIVE}, "pairs": 12} | changes
    (folder / "toys.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "toys.yaml"


def test_it_learns_shapes_that_extents_cannot_tell_apart(tmp_path):
    recipe = write_recipe(tmp_path)
    model = train(recipe, tmp_path, tmp_path / "run", None, 100, "cpu")
    figures = evaluate(recipe, tmp_path, str(model), "cpu")
    assert figures["toys search by extents"] < 40
    assert figures["toys search"] > 90 and figures["toys pairs"] > 90


@pytest.mark.parametrize("float32", [False, True])
def test_a_seed_repeats(tmp_path, monkeypatch, float32):
    if float32:  # as on most processors; bfloat16 rounds small differences away
        monkeypatch.setattr(trainer, "mixed_precision", lambda _: nullcontext())

    def fingerprint(run, seed):
        model = train(write_recipe(tmp_path, seed=seed), tmp_path, tmp_path / run, None, 2, "cpu")
        return Descriptor.load(model).fingerprint

    assert fingerprint("a", 0) == fingerprint("b", 0) != fingerprint("c", 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"archives": {"toys": ARCHIVE | {"test": [0]}}}, "both training and testing"),
        ({"archives": {"toys": ARCHIVE | {"labels": {"cube": "cube"}}}}, "no object of class cube"),
        ({"archives": {"toys": ARCHIVE | {"labels": {"cone": "cone"}}}}, "two classes"),
        ({"archives": {"toys": ARCHIVE | {"file": "toys.yaml"}}}, "cannot read"),
        ({"families": [["cone", "cube"]]}, "no object of cube"),
        ({"pears": 3}, "pears"),
        ({"scanned": [{"shapes": {"ufo": "ufo"}, "count": 1}]}, "no shape .'ufo'"),
        ({"scanned": [{"meshes": {"*.obj": None}, "count": 1}]}, r"no file matches \*.obj"),
        ({"scanned": [{"meshes": {"toys.yaml": None}, "count": 1}]}, "cannot read the mesh"),
        ({"scanned": [{"count": 1}]}, "needs `shapes` or `meshes`"),
        ({"start": "street", "width": 0.5}, "cannot start from street"),
    ],
)
def test_a_bad_recipe_is_named_before_training(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        train(write_recipe(tmp_path, **changes), tmp_path, tmp_path / "run", None, 1, "cpu")
    assert not (tmp_path / "run").exists()


def test_objects_are_cut_by_instance_or_else_by_gaps(tmp_path):
    rng = np.random.default_rng(0)
    xyz = np.concatenate([rng.random((100, 3)) * 0.5 + [x, 0, 0] for x in (0, 5, 10, 10.5)])
    fields = {"kind": np.repeat([1, 1, 2, 2], 100), "instance": np.repeat([0, 0, 4, 5], 100)}
    for name in ("0.pcd", "1.pcd"):
        write_cloud(tmp_path / name, Cloud(xyz), {k: v.astype(np.uint8) for k, v in fields.items()})
    source = {"train": ["*.pcd"], "labels": {"kind": {1: "tree", 2: "car"}}, "revisit": 1}
    recipe = DescriptorRecipe(kind="descriptor", sources={"own": source})
    sightings = gather(recipe, tmp_path, "train")["own"].sightings
    assert [len(each.xyz) for each in sightings] == [100] * 8
    assert len({each.track for each in sightings if each.meaning == ("car",)}) == 2
    assert len({each.track for each in sightings if each.meaning == ("tree",)}) == 4


def test_training_goes_on_from_another_model(tmp_path):
    first = train(write_recipe(tmp_path), tmp_path, tmp_path / "a", None, 1, "cpu")
    recipe = write_recipe(tmp_path, start=str(first), seed=1, learning_rate=1e-9)
    second = train(recipe, tmp_path, tmp_path / "b", None, 1, "cpu")
    a, b = (load_file(path)["encoder.trunk.0.weight"] for path in (first, second))
    np.testing.assert_allclose(a, b, atol=1e-4)


@pytest.mark.parametrize("camera", [0, 1])
def test_a_mesh_is_scanned_from_many_sides(tmp_path, camera):
    trimesh.creation.box((1, 1, 1)).apply_translation((50, 0, 7)).export(tmp_path / "crate.ply")
    entry = {"meshes": {"*.ply": None}, "count": 6, "scans": 10, "distance": (4, 6)}
    recipe = DescriptorRecipe(kind="descriptor", scanned=[entry | {"camera": camera}])
    sightings = gather(recipe, tmp_path, "train")["scanned 0"].sightings
    assert {each.meaning for each in sightings} == {("crate",)}
    assert len(sightings) == 60 and len({each.track for each in sightings}) == 6
    assert all(each.rgb.any() == camera for each in sightings)
    sizes = np.array([np.ptp(each.cloud().xyz, axis=0) for each in sightings])
    assert 0.8 < np.median(sizes) < 1.1 and sizes.max() < 1.5
    assert all(len(each.xyz) > each.own for each in sightings if each.frame)


def test_every_shape_can_be_scanned(tmp_path):
    entry = {"shapes": dict.fromkeys(SCANNED), "count": 3 * len(SCANNED), "scans": 1}
    recipe = DescriptorRecipe(kind="descriptor", scanned=[entry | {"distance": (5, 6)}])
    sightings = gather(recipe, tmp_path, "train")["scanned 0"].sightings
    assert len({each.meaning for each in sightings}) >= len(SCANNED) - 2  # thin ones may be missed


def test_two_views_of_a_track_never_share_accumulated_points(monkeypatch):
    def sighting(name, frame):
        """Its x is the number of the scan that each point came from."""
        xyz = np.float32([[scan, 0, 0] for scan in range(frame, frame - 4, -1)])
        stamp = frame * 500_000_000
        return Sighting(xyz, np.zeros((4, 3), np.uint8), 1, (name,), (name,), frame, stamp)

    def unchanged(xyz, rgb, spans, *_):
        return [set(xyz[start:stop, 0]) for start, stop in spans], None

    monkeypatch.setattr(batches, "random_views", unchanged)
    collection = Collection([sighting(name, frame) for name in "ab" for frame in range(12)])
    views = batches.Batches([collection], {}).draw(np.random.default_rng(0), 300).points
    pairs = list(zip(views[:300], views[300:], strict=True))
    assert any(len(a) == len(b) == 4 for a, b in pairs)
    assert all(not a & b or b == {max(a)} for a, b in pairs)


def test_views_vary_widely_but_stay_on_the_object():
    xyz = np.random.default_rng(0).uniform(-1, 1, (500, 3)).astype(np.float32)
    spans, whole = np.tile([0, 500], (200, 1)), np.ones(200, bool)
    rgb = np.tile(np.array([200, 100, 20], np.uint8), (500, 1))
    views, offsets = random_views(xyz, rgb, spans, np.ones((200, 3)), whole, 0.7, 0.35, 0)
    assert FEWEST <= np.diff(offsets).min() < 40 and np.diff(offsets).max() > 300
    assert np.abs(views[:, :3]).max() < 2
    red, green, blue = views[offsets[:-1], 3:].T
    assert 0.2 < (red == 0).mean() < 0.5 and (red >= green).all() and (green >= blue).all()


def test_search_accuracy_is_the_mean_over_every_draw():
    vectors, labels = np.random.default_rng(0).random((14, 2)), np.r_[0, 0, 0, 1:12]
    wins = []
    for query, own in itertools.permutations(range(3), 2):
        distances = np.linalg.norm(vectors - vectors[query], axis=1)
        wins += [distances[own] < min(nine) for nine in itertools.combinations(distances[3:], 9)]
    assert np.mean(wins) > 0
    assert metrics.search_accuracy(vectors, labels) == pytest.approx(100 * np.mean(wins))
    assert metrics.search_accuracy(np.zeros((14, 2)), labels) == 0


def test_a_later_sighting_competes_only_with_other_objects_of_its_class():
    vectors = np.r_[0, 1, 0.1, 0.1, 0.5, 2:11][:, None]
    labels, tracks = np.r_[0, 0, 0, 1, [0] * 10], np.r_[0, 0, 0, 1:12]
    later = np.r_[1, [-1] * 13]
    # One of the ten rivals is nearer, and it is left out of one draw in ten.
    assert metrics.recall_accuracy(vectors, labels, tracks, later) == pytest.approx(10)
