import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from typer.testing import CliRunner

from rl_pointcloud_parser import Cloud, InputError, Parser, write_cloud
from rl_pointcloud_parser.cli import app
from rl_pointcloud_parser.geometry.boxes import within
from rl_pointcloud_parser.models.files import shipped_models
from rl_pointcloud_parser.parsing.paper.parser import PaperParser
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.recording import record
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.training.dataset import Dataset
from rl_pointcloud_parser.training.loop import Budget, fit
from rl_pointcloud_parser.training.parser.batches import draw_batch
from rl_pointcloud_parser.training.parser.commands import train
from rl_pointcloud_parser.training.parser.evaluation import evaluate
from rl_pointcloud_parser.training.parser.losses import label_loss
from rl_pointcloud_parser.training.recipe import Recipe, find_recipe, read_recipe
from rl_pointcloud_parser.training.truth import read_truth

SCALE = {"voxel_size": 0.2, "ground_cell": 1.6, "ground_slope": 0.17}
SMALL = {"widths": [32] * 3, "hidden": [32] * 3, "depths": [1] * 3}


def yard(seed):
    """Flat ground (id 1) with crates (2) and masts (3)."""
    rng = np.random.default_rng(seed)
    ground = rng.uniform([-4, -4, 0], [4, 4, 0.02], (1500, 3))
    spots = rng.permutation([[-2.5, -2.5, 0], [-2.5, 2, 0], [2, -2.5, 0], [2, 2, 0]])[:, None]
    crates = spots[:2] + rng.uniform([0, 0, 0.25], [1, 1, 1], (2, 300, 3))
    masts = spots[2:] + rng.uniform([0, 0, 0.25], [0.1, 0.1, 4], (2, 300, 3))
    ids = np.repeat([1, 2, 3], [1500, 600, 600]).astype(np.uint8)
    return Cloud(np.concatenate([ground, *crates, *masts]), fields={"classification": ids})


@pytest.fixture
def data(tmp_path):
    for seed, name in enumerate(["a0", "a1", "a2", "b"]):
        write_cloud(tmp_path / f"{name}.laz", yard(seed))
    return tmp_path


def settings(model=SMALL, **source):
    labels = {"classification": {1: "road", 2: "crate", 3: "pole"}}
    files = {"train": ["a*.laz"], "validation": ["a2.laz"], "test": ["b.laz"]}
    return {
        "model": {"background": ["road"], "objects": ["crate", "pole"], **SCALE, **model},
        "sources": {"yard": {**files, "labels": labels, **source}},
        "augmentation": {"paste": {"pole": 0.5}, "paste_on": ["road"], "mix": 0.1},
        "shares": {"cnn": 0.3, "localizer": 0.4, "rnn": 0.3},
        "batch_voxels": 1000,
    }


def test_the_command_trains_all_three_networks_from_scratch(data):
    (recipe := data / "yard.yaml").write_text(yaml.safe_dump(settings()))
    common, model = [str(recipe), "--data", str(data)], data / "run/model.safetensors"
    done = CliRunner().invoke(app, ["train", *common, "-o", str(model.parent), "--steps", "200"])
    assert done.exit_code == 0, done.exception

    scores = evaluate(Parser.load(model), read_recipe(recipe, Recipe), data, "test")["yard"]
    assert scores.summary()["mIoU"] > 90
    assert scores.summary()["object F1"] > 70
    assert scores.summary()["box mAP"] > 30
    options = ["--model", str(model), "--picture", str(data / "confusion.png")]
    shown = CliRunner().invoke(app, ["evaluate", *common, *options]).stdout
    assert len(Image.open(data / "confusion.png").getcolors(1 << 24)) > 20
    assert f"mIoU {scores.summary()['mIoU']:.3g}" in shown


def test_a_recipe_trains_the_papers_networks(data):
    plan = {**settings(), "kind": "paper", "shares": {"cnn": 0.3, "rnn": 0.6, "localizer": 0.1}}
    path = train(recipe := Recipe(**plan), data, data / "run", Budget(steps=100), "cpu")
    parser = PaperParser.load(path, "cpu")
    parser.steps = 2
    assert evaluate(parser, recipe, data, "test")["yard"].by_class()["road"]["recall"] > 80
    assert parser.cnn.shapes[0, 2] < 7  # crates are lower than the shape that it starts from


def test_fine_tuning_learns_a_new_class_and_a_seed_repeats(data):
    def tuned(name, seed):
        recipe = Recipe(**settings(model={}), seed=seed)
        path = train(recipe, data, data / name, Budget(steps=40), "cpu", start="street")
        return recipe, Parser.load(path, "cpu")

    (recipe, first), (_, again), (_, other) = (
        tuned("first", 0),
        tuned("again", 0),
        tuned("other", 1),
    )
    assert evaluate(first, recipe, data, "test")["yard"].by_class()["crate"]["IoU"] > 70
    torch.testing.assert_close(first.state_dict(), again.state_dict(), atol=0, rtol=0)
    assert not torch.equal(first.cnn.head.weight, other.cnn.head.weight)


def test_two_processes_train_one_model_under_torchrun(data):
    (recipe := data / "yard.yaml").write_text(yaml.safe_dump(settings(model={})))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    meet = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    rlpp = [sys.executable, "-c", "from rl_pointcloud_parser.cli import main; main()"]
    job = [
        "train",
        recipe,
        "--data",
        data,
        "-o",
        data,
        "--steps=20",
        "--from=street",
        "--device=cpu",
    ]
    loopback = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [sys.executable, *launch, *meet, *rlpp, *job], env=loopback, check=True, timeout=280
    )
    assert Parser.load(data / "model.safetensors").classes == ("road", "crate", "pole")


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr("rl_pointcloud_parser.training.loop._CHECKPOINT_SECONDS", -1)

    def run(name, allowed):
        torch.manual_seed(0)
        model, calls = torch.nn.Linear(32, 32), iter(range(allowed))

        def loss(rng):
            next(calls)
            return (model(torch.randn(4, 32)) - rng.random()).square().mean()

        fit(model, loss, Budget(steps=9), tmp_path / name, seed=3, learning_rate=0.1, muon=True)
        return model.state_dict()

    with pytest.raises(StopIteration):
        run("broken", allowed=5)
    torch.testing.assert_close(run("broken", allowed=4), run("whole", allowed=9), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"labels": {"classification": {1: "road", 2: "crate"}}}, r"classification \[3\]"),
        ({"labels": {"classification": {1: "road", 2: None, 3: "pole"}}}, "no point of crate"),
        ({"labels": {"classification": {1: "road", 2: "box", 3: "pole"}}}, r"\['box'\]"),
        ({"labels": {"label": {1: "road"}}}, "no field 'label'"),
        ({"test": ["a0.laz"]}, "a0.laz is both"),
        ({"train": ["c*.laz"]}, r"no file matches c\*.laz"),
        ({"validation": ["torn.laz"]}, "torn.laz"),
    ],
)
def test_a_fault_in_the_data_is_named_before_training(data, source, cause):
    (data / "torn.laz").write_bytes(b"LASF")
    with pytest.raises(InputError, match=cause):
        train(Recipe(**settings(**source)), data, data / "run", Budget(steps=1), "cpu")
    assert not list(data.glob("run/*.safetensors"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_misspelt_key_is_named_however_the_recipe_was_saved(tmp_path, encoding):
    text = yaml.safe_dump({**settings(), "minuts": 3}).replace("\n", "\r\n")
    (tmp_path / "r.yaml").write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match=r"r\.yaml: minuts: Extra"):
        read_recipe(tmp_path / "r.yaml", Recipe)


@pytest.mark.parametrize("name", sorted(set(shipped_models("parser")) - {"street", "indoor"}))
def test_a_shipped_model_has_its_recipes_settings(name):
    recipe, shipped = read_recipe(find_recipe(name), Recipe), Parser.load(name).settings
    assert recipe.model == shipped.model_copy(update={"temperature": 1.0, "calibration_bias": 0.0})


@pytest.mark.parametrize("name", ["street", "indoor"])
def test_a_simulated_recipe_gives_the_same_classes_from_no_real_data(name):
    recipe, real = (read_recipe(find_recipe(each), Recipe) for each in (f"{name}-simulated", name))
    assert (recipe.model.classes, recipe.sources, recipe.libraries) == (real.model.classes, {}, ())


@pytest.mark.parametrize("name", ["street-open", "indoor-open"])
def test_an_open_recipe_takes_only_data_that_allows_commercial_use(name):
    recipe = read_recipe(find_recipe(name), Recipe)
    patterns = [p for s in recipe.sources.values() for p in (*s.train, *s.validation)]
    allowed = ("people/", "outdoor/train/ika/", "outdoor/train/pandaset")
    assert patterns
    assert all(pattern.startswith(allowed) for pattern in patterns)
    assert (recipe.start, recipe.libraries) == (None, ())


def test_a_recipe_extends_another_key_by_key(tmp_path):
    (tmp_path / "base.yaml").write_text(yaml.safe_dump(settings()))
    own = {"extends": "base.yaml", "augmentation": {"mix": 0.5, "paste": None}, "seed": 4}
    (tmp_path / "own.yaml").write_text(yaml.safe_dump(own))
    recipe = read_recipe(tmp_path / "own.yaml", Recipe)
    change = recipe.augmentation
    assert (recipe.seed, recipe.batch_voxels) == (4, 1000)
    assert (change.mix, change.paste, change.paste_on) == (0.5, {}, ("road",))
    (tmp_path / "base.yaml").write_text("extends: own.yaml")
    with pytest.raises(InputError, match="extends it in turn"):
        read_recipe(tmp_path / "own.yaml", Recipe)


def test_a_recipe_of_the_first_release_keeps_its_meaning():
    model = Recipe(**settings({"handicaps": {"road": 1.5}, "caution": 0.2})).model
    assert (model.logit_bias, model.calibration_bias) == ({"road": -1.5}, -0.2)


def test_boxes_stay_on_their_objects_through_every_augmentation(data):
    plan = settings()
    plan["augmentation"] |= {"mix": 0.5, "warp": 0.3, "paste": {"crate": 2}, "crop_voxels": 900}
    dataset, checked = Dataset(Recipe(**plan), data, data / "examples"), 0
    for seed in range(6):
        batch = draw_batch(dataset, np.random.default_rng(seed), natural=False)
        for number in batch.instances.unique()[1:]:
            xyz = batch.grid.xyz[batch.instances == number].numpy()
            assert within(xyz, batch.boxes[number].numpy(), margin=1.2).all()
            assert batch.boxes[number, 3:5].max() < 8  # voxels; a crate is 5
            checked += 1
    assert checked > 20


def test_a_table_gives_objects_their_whole_boxes(data):
    cloud = yard(0)
    x, y, _ = cloud.xyz[1500:1800].mean(0)
    rows = ["frame class x y z l w h yaw", f"a0 box {x} {y} 0.5 1.8 1.6 1.1 0.1"]
    (data / "boxes.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    recipe = Recipe(**settings(boxes={"box": "crate"}))
    truth = read_truth(recipe, recipe.sources["yard"], data / "a0.laz")
    tabled, untabled, mast = truth.boxes[truth.instances[[1500, 1800, 2100]]]
    np.testing.assert_allclose(tabled, [x, y, 0.5, 1.8, 1.6, 1.1, 0.1], atol=1e-6)
    assert np.isnan(untabled).all()
    assert mast[5] == pytest.approx(3.75, abs=0.1)


def test_workers_prepare_the_batches_that_one_process_would(data):
    recipe = Recipe(**{**settings(), "shares": {"cnn": 1, "localizer": 0, "rnn": 0}})
    alone, helped = (
        train(recipe, data, data / f"run{n}", Budget(steps=3), "cpu", workers=n) for n in (0, 1)
    )
    weights = [Parser.load(path, "cpu").state_dict() for path in (alone, helped)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_a_run_ends_with_the_weights_that_validated_best(tmp_path):
    model, seen = torch.nn.Linear(1, 1), []

    def validate():
        seen.append(model.weight.item())
        return [50, 60, 70, 69.5, 60][min(len(seen), 5) - 1]

    def run():
        options = {"seed": 0, "learning_rate": 0.1, "validate": validate}
        fit(model, lambda _: model(torch.ones(1))[0], Budget(steps=10), tmp_path / "c", **options)
        return model.weight.item()

    assert run() == seen[3] != seen[-1]
    assert run() == seen[3]  # also from the finished run's checkpoint


def test_a_label_that_stands_for_two_classes_accepts_either():
    def loss(said):
        either, one = torch.tensor([[1.0, 1, 0]]), torch.ones(1)
        return label_loss(20 * torch.eye(3)[[said]], torch.tensor([0]), one, either)

    assert max(loss(0), loss(1)) < 1e-3
    assert loss(2) > 10


def test_the_simulators_boxes_are_taken_though_they_are_in_the_worlds_frame(tmp_path):
    (frame,) = drive(build_world("street", 3), Lidar(32, 512), 1)
    record(tmp_path / "drive", [frame])
    classes, model = frame.truth.classes, read_recipe(find_recipe("street-open"), Recipe).model
    source = {
        "labels": {"classification": dict(enumerate([None, *classes]))},
        "boxes": {name: name if name == "car" else None for name in model.objects},
    }
    recipe = Recipe(model=model, sources={"drive": source})
    truth = read_truth(recipe, recipe.sources["drive"], tmp_path / "drive/000000.laz")
    cars = truth.targets == classes.index("car")
    assert cars.sum() > 100
    assert np.isfinite(truth.boxes[truth.instances[cars]]).all(1).mean() > 0.9
