"""What release 0.1 stored, in version 1 of each format, opens whole.

The files are of a simulated street. The map is cut down to every twentieth voxel. The parser has
its tests in parsing/test_version1.py.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from rl_pointcloud_parser import Cloud, Descriptor, read_cloud
from rl_pointcloud_parser.descriptor.gallery import Gallery
from rl_pointcloud_parser.descriptor.naming import Namer
from rl_pointcloud_parser.io.objects import read_objects
from rl_pointcloud_parser.mapping.storage import load_map, save_map
from rl_pointcloud_parser.stored import saved_header
from rl_pointcloud_parser.viewing.saved import read_saved

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(scope="module")
def objects():
    cloud = read_cloud(RELEASED / "labelled.laz")
    return {id_: cloud.xyz[cloud.fields["instance"] == id_] for id_ in (1, 2, 3)}


def test_the_files_are_in_version_1():
    assert {saved_header(path)["version"] for path in RELEASED.rglob("*.safetensors")} == {"1"}
    assert json.loads((RELEASED / "labelled.objects.json").read_text())["version"] == 1


def test_a_map_loses_nothing_on_its_way_to_the_present_format(tmp_path):
    voxel_map = load_map(RELEASED / "map")
    assert (voxel_map.voxel_size, voxel_map.frame, voxel_map.classes[7]) == (0.2, "odom", "car")
    old, new = load_file(RELEASED / "map/map.safetensors"), load_file(save_map(voxel_map, tmp_path))
    assert len(voxel_map.cloud()) == len(old["keys"]) == 1293
    for name, values in old.items():
        assert np.array_equal(values[old["keys"].argsort()], new[name][new["keys"].argsort()]), name


def test_a_gallery_and_its_examples_open_with_todays_weights(objects):
    descriptor = Descriptor.load("street")
    assert len(Gallery.load(RELEASED / "map/gallery.safetensors", descriptor)) == 9
    examples = Gallery.load(RELEASED / "map/examples.safetensors", descriptor)
    clouds = list(map(Cloud, objects.values()))
    names, _ = Namer(examples, descriptor)(clouds, descriptor.embed(clouds))
    assert names[:2] == ["", "blue_van"]


def test_a_descriptor_gives_the_vectors_that_it_did(objects):
    vectors = Descriptor.load(RELEASED / "own.descriptor.safetensors").embed(objects.values())
    assert vectors[1] @ vectors[2] == pytest.approx(0.954, abs=0.01)


def test_an_object_list_opens_with_its_cloud():
    listed = json.loads((RELEASED / "labelled.objects.json").read_text())["objects"]
    _, scene, _ = read_saved(RELEASED / "labelled.laz")
    assert Counter(each.label for each in scene.objects) == Counter(row["label"] for row in listed)
    assert [each.center.tolist() for each in scene.objects] == [row["center"] for row in listed]
    assert read_objects(RELEASED / "labelled.objects.json").crs == ""
