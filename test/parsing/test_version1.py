import json
from pathlib import Path

import numpy as np
import pytest
import torch

from rl_pointcloud_parser import Cloud, Parser, read_cloud
from rl_pointcloud_parser.models.files import read_versioned_model
from rl_pointcloud_parser.parsing.version1 import migrate

RELEASED = Path(__file__).parents[1] / "released"  # a simulated scan, as release 0.1 parsed it
MODEL = RELEASED / "own.parser.safetensors"


@pytest.fixture(scope="module")
def before():
    return read_cloud(RELEASED / "labelled.laz")


def parsed(model, cloud):
    return Parser.load(model, "cpu").parse(Cloud(cloud.xyz, intensity=cloud.intensity))


def test_a_model_of_format_1_gives_the_labels_boxes_and_scores_that_it_did(before):
    scene, listed = parsed(MODEL, before), (RELEASED / "labelled.objects.json").read_text()
    assert (scene.labels == before.fields["label"]).mean() > 0.9
    sure = [each for each in json.loads(listed)["objects"] if each["score"] > 0.8]
    assert len(sure) >= 3
    for old in sure:
        new = min(scene.objects, key=lambda each: np.linalg.norm(each.center - old["center"]))
        assert new.label == old["label"]
        assert new.score > 0.6
        # From above. Where a far thing's foot is depends on the ground, which is found anew.
        np.testing.assert_allclose(
            new.box[[0, 1, 3, 4]], old["center"][:2] + old["size"][:2], atol=0.4
        )
        assert abs(new.center[2] + new.size[2] / 2 - old["center"][2] - old["size"][2] / 2) < 0.4


def test_it_is_saved_in_format_2_with_the_same_results(before, tmp_path):
    Parser.load(MODEL, "cpu").save(copy := tmp_path / "copy.safetensors")
    assert [read_versioned_model("parser", each)[0] for each in (MODEL, copy)] == [1, 2]
    first, second = parsed(MODEL, before), parsed(copy, before)
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(*([each.box for each in s.objects] for s in (first, second)))


def test_a_head_with_no_room_for_boxes_is_widened():
    _, settings, weights = read_versioned_model("parser", MODEL)
    settings["background"] += [f"more_{number}" for number in range(12)]
    model, grown = migrate(settings, weights)
    Parser(model).load_state_dict(grown)
    old, new = weights["rnn.out.weight"], grown["rnn.out.weight"]
    assert new.shape[1] == 64
    assert torch.equal(new[:, :31], old[:, :31])
    assert torch.equal(new[:, -1], old[:, -1])  # whether a voxel belongs to its window
