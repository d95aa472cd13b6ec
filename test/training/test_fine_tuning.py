"""Fine-tuning keeps what the first model knew."""

import numpy as np
import pytest

from rl_pointcloud_parser import Cloud, InputError, Parser, write_cloud
from rl_pointcloud_parser.parsing.settings import ModelSettings
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.training.dataset import Dataset
from rl_pointcloud_parser.training.examples import INSTANCE, Example
from rl_pointcloud_parser.training.loop import Budget
from rl_pointcloud_parser.training.parser.adapt import adapt, inherited
from rl_pointcloud_parser.training.parser.commands import train
from rl_pointcloud_parser.training.parser.pasting import paste
from rl_pointcloud_parser.training.recipe import Recipe


@pytest.fixture(scope="module")
def first():
    return Parser.load("street-open", "cpu")


@pytest.fixture(scope="module")
def scan():
    return next(drive(build_world("street", 3), Lidar(32, 1024), 1)).cloud


def with_crates(first):
    old = first.settings
    scale = old.model_dump(include={"voxel_size", "ground_cell"})
    return {"background": old.background[::-1], "objects": ("crate", *old.objects[::-1]), **scale}


def names(scene):
    return np.array(scene.classes)[scene.labels]


def test_other_and_reordered_classes_leave_all_three_networks_their_answers(first, scan):
    settings = inherited(first.settings, ModelSettings(**with_crates(first)))
    assert (settings.vote_cells, settings.min_score) == (first.settings.vote_cells, first.min_score)
    before, after = first.parse(scan), adapt(first, settings, {"crate": "clutter"}).parse(scan)
    assert (names(before) == names(after)).mean() > 0.99
    for old in before.objects[:5]:
        new = min(after.objects, key=lambda each: np.linalg.norm(each.center - old.center))
        assert (new.label, new.score) == (old.label, pytest.approx(old.score, abs=0.1))
    with pytest.raises(InputError, match="which the first model lacks"):
        adapt(first, settings, {"crate": "box"})


def test_classes_that_the_new_data_lacks_are_kept_and_reported(first, scan, tmp_path, capsys):
    rng = np.random.default_rng(0)
    ground = rng.uniform([-6, -6, 0], [6, 6, 0.02], (4000, 3))
    crates = rng.uniform(0, 1, (3, 400, 3)) + rng.uniform(-5, 4, (3, 1, 3)) * [1, 1, 0]
    ids = np.repeat([1, 2], [4000, 1200]).astype("u1")
    upright = np.concatenate([ground, *crates]) - [0, 0, 1.5]
    write_cloud(tmp_path / "a.pcd", Cloud(upright, fields={"classification": ids}))
    labels = {"classification": {1: "road", 2: "crate"}}
    source = {"train": ["a.pcd"], "labels": labels, "up": "auto"}
    recipe = Recipe(model=with_crates(first), sources={"yard": source}, batch_voxels=6000)
    path = train(recipe, tmp_path, tmp_path / "run", Budget(steps=80), "cpu", "street-open")

    tuned = Parser.load(path, "cpu")
    assert (names(tuned.parse(Cloud(upright)))[ids == 2] == "crate").mean() > 0.7
    before, after = names(first.parse(scan)), names(tuned.parse(scan))
    for name in ("car", "building", "vegetation"):
        assert (after[before == name] == name).mean() > 0.85
    report = capsys.readouterr().out
    assert all(word in report for word in ("before", "after", "vegetation"))


def test_a_pasted_example_is_stretched_above_its_foot_and_keeps_its_box(tmp_path):
    rng = np.random.default_rng(0)
    ground = rng.uniform([-9, -9, 0], [9, 9, 0], (4000, 3))
    crate = rng.uniform([0, 0, 0], [1, 1, 2], (600, 3))
    ids = np.repeat([1, 2], [4000, 600]).astype("u1")
    write_cloud(tmp_path / "a.pcd", Cloud(np.r_[ground, crate], fields={"classification": ids}))
    recipe = Recipe(
        model={"background": ["road"], "objects": ["crate"], "voxel_size": 0.2, "ground_cell": 1.6},
        sources={"a": {"train": ["a.pcd"], "labels": {"classification": {1: "road", 2: "crate"}}}},
        augmentation={"paste": {"crate": 30}, "paste_on": ["road"], "stretch": 2},
    )
    dataset = Dataset(recipe, tmp_path, tmp_path / "cache")
    pasted = paste(Example.load(dataset.pools[0].files[0]), dataset, 1.0, rng)
    heights = pasted.boxes[2:, 5]
    assert 0.6 < heights.min() < 1.4 < 2.4 < heights.max() < 3.8
    for number, height in enumerate(heights, 2):
        z = pasted.points[pasted.points[:, INSTANCE] == number, 2]
        assert np.ptp(z) == pytest.approx(height, rel=0.15)
