import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from rl_pointcloud_parser import Cloud, InputError, write_cloud
from rl_pointcloud_parser.cli import app
from rl_pointcloud_parser.descriptor.gallery import maker_of
from rl_pointcloud_parser.io.objects import ObjectList, objects_path, read_objects, write_objects
from rl_pointcloud_parser.mapping.storage import save_map
from rl_pointcloud_parser.mapping.voxel_map import VoxelMap
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar


def street(seed):
    return list(drive(build_world("street", seed, duration=1), Lidar(32, 1024), 2, rate=1))


@pytest.fixture(scope="module")
def frames():
    """Of the first street in which three cars are in good view."""
    for seed in range(777_003, 777_050):
        truth = (found := street(seed))[0].truth
        if (
            np.bincount(truth.instances[truth.labels == truth.classes.index("car")]) > 150
        ).sum() > 2:
            return found


def save_result(name, frame):
    write_cloud(Path(name), Cloud(frame.cloud.xyz), frame.cloud.fields)
    objects = [asdict(each) for each in frame.truth.objects]
    listing = ObjectList(frame.truth.classes, objects, 1, frame.cloud.pose)
    write_objects(objects_path(Path(name)), listing)


@pytest.fixture
def car(frames, tmp_path, monkeypatch):
    """The id of the car in car.ply, in a working folder with the two scans as a.pcd and b.pcd."""
    monkeypatch.chdir(tmp_path)
    save_result("a.pcd", frames[0])
    save_result("b.pcd", frames[1])
    truth = frames[0].truth
    id_ = np.bincount(truth.instances[truth.labels == truth.classes.index("car")]).argmax()
    write_cloud(Path("car.ply"), Cloud(frames[0].cloud.xyz[truth.instances == id_]))
    return id_


def match(words):
    return CliRunner().invoke(app, ["match", *words.split()], catch_exceptions=False).stdout


def report(words):
    return json.loads(match(f"{words} --json"))


def test_two_scans_give_the_transform_between_their_files(car, frames):
    found = report("a.pcd b.pcd")
    truth = np.linalg.solve(frames[0].cloud.pose, frames[1].cloud.pose)
    np.testing.assert_allclose(found["transform"], truth, atol=0.1)
    assert np.mean([pair["first"]["id"] == pair["second"]["id"] for pair in found["paired"]]) > 0.9
    assert match("a.pcd b.pcd").startswith(f"match: {len(found['paired'])} objects paired")


def test_another_street_is_no_match(car):
    save_result("c.pcd", street(777_002)[0])
    assert match("a.pcd c.pcd").startswith("no match: ")


def test_a_scan_is_found_in_a_map(car, frames):
    voxel_map, cloud = VoxelMap(0.2), frames[0].cloud
    voxel_map.classes = frames[0].truth.classes
    voxel_map.add(cloud)
    save_map(voxel_map, "map")
    np.testing.assert_allclose(report("map b.pcd")["transform"], frames[1].cloud.pose, atol=0.1)
    assert report("map --like car.ply")["objects"][0]["label"] == "car"


def test_a_search_gives_the_example_first_and_then_its_kind(car):
    for words in ("a.pcd --like car.ply", f"a.pcd --id {car}", f"a.pcd --like a.pcd --id {car}"):
        found = report(words)["objects"]
        assert found[0]["id"] == car and [row["label"] for row in found[:3]] == ["car"] * 3
        assert len(found) < len(report("a.pcd")["objects"])


def test_examples_are_added_recognised_rebuilt_and_removed(car):
    added = match("car.ply --gallery g --add taxi --model street")
    assert added == "examples: 1 taxi\nremembered: none\n"
    rows = report("a.pcd --gallery g")["objects"]
    assert next(row["name"] for row in rows if row["id"] == car) == "taxi"
    assert {row["name"] for row in rows if row["label"] == "pole"} == {None}
    assert "unknown  pole" in match("a.pcd --gallery g")
    assert "taxi  car" in match("a.pcd --gallery g --model indoor")
    for change in ("--remove taxi", "car.ply --add cab"):
        with pytest.raises(InputError, match="was made by street"):
            match(f"{change} --gallery g --model indoor")
    match("--gallery g --rebuild --model indoor")
    assert "taxi  car" in match("a.pcd --gallery g --model indoor")
    assert report("--gallery g --remove taxi --model indoor")["examples"] == {}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give one of"),
        ("a.pcd b.pcd --add x", "give one of"),
        ("a.pcd gone.pcd", "gone.pcd: no such file"),
        ("a.pcd --id 999999", "no object 999999"),
        ("a.pcd --gallery g --add scan", "too much for one object"),
        ("car.ply --gallery g --add unknown", "cannot be a name"),
        ("car.ply --gallery g --add taxi", "give `model`"),
        ("a.pcd --gallery g", "no gallery"),
        ("--gallery a.pcd", "takes the folder"),
    ],
)
def test_a_bad_request_names_its_cause(car, words, cause):
    with pytest.raises(InputError, match=cause):
        match(words)
    assert not Path("g").exists()


def test_colour_tells_two_things_of_one_shape_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, colours = np.random.default_rng(0), {"carton": (40, 70, 190), "box": (170, 120, 60)}

    def crate(colour, x=0):
        xyz = rng.random((400, 3))
        xyz[np.arange(400), np.arange(400) % 3] = 1
        return xyz * [0.3, 0.4, 0.5] + [x, 0, 0], np.tile(colour, (400, 1))

    for name, colour in colours.items():
        write_cloud(Path(f"{name}.ply"), Cloud(*crate(colour)))
        match(f"{name}.ply --gallery g --add {name} --descriptor street-open")
    names = list(colours) * 5
    crates = (crate(np.array(colours[name]) * 9 // 10, x) for x, name in enumerate(names))
    ids = np.arange(1, 11, dtype=np.uint8).repeat(400)
    shelf = Cloud(*map(np.concatenate, zip(*crates, strict=True)))
    write_cloud(Path("shelf.pcd"), shelf, {"label": ids * 0, "instance": ids})
    assert [row["name"] for row in report("shelf.pcd --gallery g")["objects"]] == names


@pytest.mark.parametrize(
    ("made_with", "descriptor"), [({"model": "street"}, "street"), ({}, "street-open")]
)
def test_a_result_gets_a_descriptor_with_its_parsers_terms(car, made_with, descriptor):
    listing = read_objects(path := objects_path(Path("a.pcd")))
    write_objects(path, replace(listing, made_with=made_with))
    match(f"a.pcd --id {car} --gallery g --add taxi")
    assert maker_of(Path("g/examples.safetensors")) == descriptor
