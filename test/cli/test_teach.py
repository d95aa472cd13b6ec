"""`rlpp teach`, on a made-up yard with two kinds of crate."""

from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from rl_pointcloud_parser import Cloud, Parser, read_cloud, write_cloud
from rl_pointcloud_parser.descriptor.descriptor import Descriptor
from rl_pointcloud_parser.offline.teach.likeness import Examples, Likeness
from rl_pointcloud_parser.offline.teach.things import Parse, Thing, View, gather_things
from rl_pointcloud_parser.parsing.assemble import blank_scene
from rl_pointcloud_parser.simulation.drive import drive
from rl_pointcloud_parser.simulation.recording import record
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.simulation.shapes import Dice, about, box
from rl_pointcloud_parser.simulation.vehicles import car
from rl_pointcloud_parser.simulation.world import Body, World
from rl_pointcloud_parser.training.dataset import Dataset
from rl_pointcloud_parser.training.recipe import Recipe, read_recipe

MODEL = ("--model", "street-open")
SKIP = (1.6, 1.2, 1.3)  # metres


def yard(seed, scans):
    """Three skips, whose instances are 2 to 4, and two cars."""
    dice = Dice(seed)
    skip = box(about(SKIP[0]), about(SKIP[1]), (0, SKIP[2]), dice.paint())
    bodies = [Body("road", box(about(50), about(50), (-1, 0), dice.paint()))]
    bodies += [
        Body("clutter", skip, x, y, yaw=dice.within(3)) for x, y in ((8, 4), (-2, -7), (3, 8))
    ]
    bodies += [Body("car", car(dice), x, y) for x, y in ((9, -5), (-8, 5))]
    return list(
        drive(World("street", bodies, [], lambda t: (3 * t, 0, 0), []), Lidar(64, 512), scans)
    )


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    record(folder := tmp_path_factory.mktemp("yard"), yard(0, 5))
    return folder


def test_two_named_objects_teach_a_class_and_the_old_ones_stay(rlpp, recording):
    assert "Drew" in rlpp("teach", recording, "-o", "lesson", *MODEL)
    assert len(Image.open("lesson/objects.png").getcolors(1 << 24)) > 100
    rlpp("parse", recording, "-o", "seen", "--format", "pcd", *MODEL)  # which has the same ids
    fields = read_cloud("seen/000002.pcd").fields
    ids = [np.bincount(fields["instance"][fields["source_instance"] == k]).argmax() for k in (2, 3)]

    words = "--name", "skip", "--ids", f"{ids[0]}, {ids[1]}", "--moves", "--steps", 60
    said = rlpp("teach", recording, "-o", "lesson", *words, *MODEL)
    assert "before" in said
    assert Path("lesson/views.png").exists()
    taught, first = Parser.load("lesson/model.safetensors"), Parser.load(MODEL[1])
    assert taught.classes == (*first.classes, "skip")
    assert taught.settings.speeds.keys() == {*first.settings.speeds, "skip"}
    cloud = yard(1, 1)[0].cloud
    scene, is_skip = taught.parse(cloud), np.isin(cloud.fields["instance"], (2, 3, 4))
    assert (scene.labels[is_skip] == len(first.classes)).mean() > 0.7
    assert (scene.labels == first.parse(cloud).labels)[~is_skip].mean() > 0.95
    assert "never written over" in rlpp(
        "teach", recording, "-o", "lesson", *words, *MODEL, fails=True
    )


def test_a_mesh_or_a_file_is_an_example_with_no_recording(rlpp):
    mesh = trimesh.creation.box(SKIP)
    mesh.export("skip.stl")
    write_cloud("skip.pcd", Cloud(mesh.sample(500)))
    examples = "--example", "skip.stl", "--example", "skip.pcd"
    said = rlpp("teach", "-o", "lesson", "--name", "skip", *examples, "--steps", 2, *MODEL)
    assert "of 2 objects" in said
    boxes = np.loadtxt("lesson/training/colourless/boxes.tsv", usecols=(5, 6, 7), skiprows=1)
    assert len(boxes) > 30
    assert read_cloud("lesson/training/coloured/000000.pcd").rgb is not None
    np.testing.assert_allclose(boxes, np.tile(SKIP, (len(boxes), 1)), atol=0.06)

    trimesh.creation.cylinder(0.4, 1.0).export("drum.stl")
    second = "--name", "drum", "--example", "drum.stl", "--model", "lesson/model.safetensors"
    rlpp("teach", "-o", "second", *second, "--steps", 2)
    folder = Path("second/training")
    dataset = Dataset(read_recipe(folder / "recipe.yaml", Recipe), folder, Path("cache"))
    assert {"skip", "drum"} <= set(dataset.objects)  # so the first lesson is rehearsed


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--name skip --ids 999", "has no object 999"),
        ("--name Car --ids 1", "has a class Car already"),
        ("--name crumb --example crumb.pcd", "too small to learn from"),
        ("--name skip --ids one", "--ids takes ids"),
        ("--name skip --ids 1 --without 1", "in both"),
        ("--ids 1", "give --name"),
        ("--name skip", "--ids or --example"),
    ],
)
def test_bad_input_is_refused_before_training(rlpp, recording, words, cause):
    write_cloud("crumb.pcd", Cloud(np.random.default_rng(0).uniform(1, 1.1, (200, 3))))
    words = *words.split(), "--steps", 1, *MODEL
    assert cause in rlpp("teach", recording, "-o", "lesson", *words, fails=True)
    assert not Path("lesson").exists()


def test_a_folder_of_other_files_is_not_worked_in(rlpp, recording):
    assert "holds other files" in rlpp("teach", recording, "-o", recording, *MODEL, fails=True)


def view_of(id_, place, size=SKIP, label="clutter", seed=0):
    xyz = np.random.default_rng(seed).uniform(-0.5, 0.5, (400, 3)) * size + (*place, size[2] / 2)
    scene = blank_scene(len(xyz), Parser.load(MODEL[1]).settings)
    scene.height[:] = xyz[:, 2]
    vector = Descriptor.load(MODEL[1]).embed([xyz])[0]
    whole = np.r_[place, size[2] / 2, size, 0]
    return View(
        Parse(Cloud(xyz), scene, fixed=True), id_, label, np.arange(len(xyz)), whole, vector
    )


def test_a_later_track_in_the_same_place_is_the_same_thing():
    views = [view_of(1, (5, 5)), view_of(2, (9, 5)), view_of(3, (5, 5), seed=1)]
    things = gather_things(views, [3], 0.2)
    assert [sorted(view.id for view in thing.views) for thing in things] == [[1, 3], [2]]
    np.testing.assert_allclose(things[0].box[:6], [5, 5, 0.65, *SKIP], atol=0.1)


def test_an_unnamed_thing_that_might_be_an_example_is_no_counterexample():
    def thing(**how):
        return Thing(1, [view := view_of(1, (0, 0), **how)], view.box)

    examples = Examples([thing()], least_score=0.6)
    assert examples.likeness(thing(seed=1)) == Likeness.ALIKE
    assert examples.likeness(thing(size=(1.6, 1.2, 0.3))) == Likeness.DOUBTFUL
    assert examples.likeness(thing(size=(4, 1.8, 1.3))) == Likeness.UNLIKE
    assert examples.likeness(thing(label="person")) == Likeness.UNLIKE
