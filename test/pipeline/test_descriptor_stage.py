import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rl_pointcloud_parser import Cloud, Descriptor, InputError
from rl_pointcloud_parser.config import DescriptorConfig
from rl_pointcloud_parser.descriptor.gallery import EXAMPLES_FILE, Gallery
from rl_pointcloud_parser.pipeline.descriptor import DescriptorStage
from rl_pointcloud_parser.pipeline.saving import Placement
from rl_pointcloud_parser.preprocessing.scan import Scan
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar


@pytest.fixture(scope="module")
def frame():
    return next(drive(build_world("street", 777_001), Lidar(32, 1024), 1))


@pytest.fixture
def stage(tmp_path):
    return DescriptorStage(DescriptorConfig(map_path=str(tmp_path), device="cpu"))


def watch(stage, frame, start, renumbered=0):
    """The result of a second's look at a still scene, whose ids are raised by `renumbered`."""
    ids = frame.truth.instances
    fields = {"label": frame.truth.labels, "instance": ids + np.uint32(renumbered) * (ids > 0)}
    for seconds in (start, start + 1):
        cloud = replace(frame.cloud, stamp=seconds * 10**9, fields=fields)
        result = stage.process(Scan(cloud, classes=frame.truth.classes))
    return result


def table(stage, result):
    message = stage.messages(result)["embeddings"]
    kinds, fields = {2: "u1", 6: "<u4", 7: "<f4"}, [SimpleNamespace(**f) for f in message["fields"]]
    layout = {
        "names": [f.name for f in fields],
        "formats": [
            (kinds[f.datatype], f.count) if f.count > 1 else kinds[f.datatype] for f in fields
        ],
        "offsets": [f.offset for f in fields],
        "itemsize": message["point_step"],
    }
    return np.frombuffer(message["data"], np.dtype(layout))


def test_the_table_has_a_row_for_each_object_in_the_sensors_frame(stage, frame):
    rows, ids = table(stage, watch(stage, frame, 0)), frame.truth.instances
    assert rows["instance"].tolist() == np.unique(ids[ids > 0]).tolist()
    row = rows[(rows["points"] * (rows["points"] < 2000)).argmax()]  # large, but not thinned
    own = ids == row["instance"]
    xyz = frame.cloud.xyz[own]
    np.testing.assert_allclose([row[a] for a in "xyz"], (xyz.min(0) + xyz.max(0)) / 2, atol=0.3)
    assert (row["label"], row["points"], row["match"]) == (frame.truth.labels[own][0], own.sum(), 0)
    alone = stage.descriptor.embed([Cloud(xyz, pose=frame.cloud.pose)])[0]
    assert alone @ row["embedding"] > 0.999


def test_a_depth_cameras_dense_object_is_thinned_without_changing_its_vector(stage):
    xyz = np.random.default_rng(0).random((50_000, 3)) * [4, 0.1, 2]
    fields = {"label": np.zeros(50_000, np.uint8), "instance": np.full(50_000, 2**31, np.uint32)}
    row = table(stage, stage.process(Scan(Cloud(xyz, fields=fields))))[0]
    assert (row["instance"], row["points"]) == (2**31, 50_000)
    assert stage.descriptor.embed([xyz])[0] @ row["embedding"] > 0.98


def test_objects_are_known_again_after_a_restart(stage, frame):
    watch(stage, frame, 0)
    stage.save()
    restarted = DescriptorStage(stage.config)
    with pytest.raises(InputError, match="another writer"):
        restarted.save()
    restarted.load()
    result = watch(restarted, frame, 100, renumbered=5000)
    rows = table(restarted, result)
    full = rows[rows["points"] >= 20]
    assert len(full) > 5 and (full["match"] == full["instance"] - 5000).all()
    markers = restarted.messages(result)["match_markers"]["markers"]
    assert len(next(m for m in markers if m.get("ns") == "again")["points"]) == 2 * len(full)
    assert f"was_{full['match'][0]}" in [marker.get("text") for marker in markers]
    restarted.reset()
    assert not watch(restarted, frame, 200, renumbered=9000).matches.earlier.any()


def test_a_loaded_gallery_waits_for_the_map_and_moves_with_it(stage, frame):
    watch(stage, frame, 0)
    stage.save()
    restarted, away = DescriptorStage(stage.config), np.eye(4)
    away[:2, 3] = 300, -200
    frame = replace(frame, cloud=replace(frame.cloud, pose=away @ frame.cloud.pose))
    restarted.placement = Placement(None)
    restarted.load()
    assert not watch(restarted, frame, 100, renumbered=5000).matches.earlier.any()
    restarted.placement = Placement(away)
    result = watch(restarted, frame, 102, renumbered=5000)
    full = result.objects.counts >= 20
    assert (result.matches.earlier == result.objects.ids - 5000)[full].all()
    assert np.abs(result.matches.earlier_centers - result.objects.centers)[full].max() < 0.01


def test_an_example_added_while_it_runs_names_objects(stage, frame, tmp_path):
    result = watch(stage, frame, 0)
    assert not any(result.names)
    row, examples = result.objects.counts.argmax(), Gallery(stage.descriptor)
    examples.add(result.vectors[row], result.objects.points[row], "Müllwagen")
    examples.save(tmp_path / EXAMPLES_FILE)
    names = [bytes(n).rstrip(b"\0").decode() for n in table(stage, watch(stage, frame, 2))["name"]]
    assert names[row] == "Müllwagen" and "" in names


def test_a_scan_with_no_objects_gives_an_empty_table_and_clears_the_markers(stage):
    fields = {"label": np.zeros(1, np.uint8), "instance": np.zeros(1, np.uint32)}
    result = stage.process(Scan(Cloud(np.ones((1, 3)), fields=fields)))
    assert table(stage, result)["embedding"].shape == (0, 64)
    assert len(stage.messages(result)["match_markers"]["markers"]) == 1


def test_with_no_fixed_frame_the_markers_hold_no_nan(stage, frame):
    for _ in range(2):
        result = stage.process(Scan(frame.cloud, fixed=False))
    assert result.matches.nearest.any()
    json.dumps(stage.messages(result)["match_markers"], allow_nan=False)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "no label or no instance"),
        ({"label": np.zeros(3000), "instance": np.ones(3000)}, "one integer"),
        ({"label": np.zeros(3000, int), "instance": np.arange(3000)}, "limit is 2,000"),
    ],
)
def test_a_bad_scan_is_refused(stage, fields, cause):
    with pytest.raises(InputError, match=cause):
        stage.process(Scan(Cloud(np.ones((3000, 3)), fields=fields)))


def labelled_as(name, model=""):
    fields = {"label": np.zeros(9, np.uint8), "instance": np.zeros(9, np.uint32)}
    return Scan(Cloud(np.ones((9, 3)), fields=fields), classes=(name,), model=model)


def test_scans_of_the_other_model_are_pointed_out():
    with pytest.raises(InputError, match="set model to indoor"):
        DescriptorStage(DescriptorConfig(model="street")).process(labelled_as("floor"))


@pytest.mark.parametrize(
    ("label", "parser", "descriptor"),
    [
        ("road", "street", "street"),
        ("road", "street-open", "street-open"),
        ("floor", "/home/robot/own.safetensors", "indoor-open"),
        ("floor", "", "indoor-open"),
        ("wall", "tabletop", "tabletop"),
        ("table", "", "tabletop"),
    ],
)
def test_the_descriptor_never_narrows_the_parsers_terms(stage, label, parser, descriptor):
    stage.process(labelled_as(label, parser))
    assert stage.descriptor.name == descriptor


def test_two_sensors_with_the_same_ids_are_kept_apart(stage, frame):
    ids = frame.truth.instances
    others = np.where(ids > 0, ids.max() + 1 - ids, 0).astype(np.uint32)
    results = []
    for tenths in range(6):
        sensor, own = (("front", ids), ("rear", others))[tenths % 2]
        fields = {"label": frame.truth.labels, "instance": own}
        cloud = replace(frame.cloud, stamp=tenths * 10**8, frame=sensor, fields=fields)
        results.append(stage.process(Scan(cloud, classes=frame.truth.classes)))
    assert not any(result.matches.earlier.any() for result in results)
    full = results[0].objects.counts >= 20
    assert len(stage.reidentifier.gallery) == 2 * full.sum()
    assert (results[4].vectors * results[5].vectors[::-1]).sum(1).min() > 0.99


def test_with_no_model_named_the_first_scans_or_a_saved_gallery_settle_it(tmp_path):
    first, second = (DescriptorStage(DescriptorConfig(map_path=str(tmp_path))) for _ in range(2))
    for name in ["road"] + ["floor"] * 10 + ["road"]:
        first.process(labelled_as(name, {"road": "street", "floor": "indoor"}[name]))
    first.save()
    second.load()
    second.process(labelled_as("road"))
    assert second.descriptor.fingerprint == Descriptor.load("indoor").fingerprint


def test_a_track_is_embedded_with_its_earlier_points_until_the_tracker_restarts(stage):
    xyz = np.random.default_rng(0).random((200, 3)) * [4, 2, 1.5]

    def seen(rows, tenths, epoch=0):
        ones = np.ones(len(xyz[rows]), np.uint8)
        cloud = Cloud(xyz[rows], stamp=tenths * 10**8, fields={"label": ones, "instance": ones})
        return stage.process(Scan(cloud, epoch=epoch))

    half = xyz[:, 0] < 2
    whole, hidden = seen(slice(None), 0), seen(half, 5)
    assert (hidden.objects.counts[0], len(hidden.objects.points[0])) == (
        half.sum(),
        half.sum() + 200,
    )
    alone = seen(half, 10, epoch=1)
    assert len(alone.objects.points[0]) == half.sum()
    assert hidden.vectors[0] @ whole.vectors[0] > alone.vectors[0] @ whole.vectors[0]


def test_the_sensors_colours_reach_the_gallery(stage):
    xyz, ones = np.random.default_rng(0).random((99, 3)), np.ones(99, np.uint8)
    stage.process(
        Scan(Cloud(xyz, np.tile([9, 80, 200], (99, 1)), fields={"label": ones, "instance": ones}))
    )
    assert (stage.reidentifier.gallery.shape(0).rgb == [9, 80, 200]).all()
