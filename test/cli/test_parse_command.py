"""`rlpp parse`, against the Python interface."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rl_pointcloud_parser import Cloud, Parser, read_bag, read_cloud, write_cloud
from rl_pointcloud_parser.io.bags.reader import Bag
from rl_pointcloud_parser.io.pointcloud2 import decode
from rl_pointcloud_parser.simulation.drive import build_world, drive, survey
from rl_pointcloud_parser.simulation.recording import record
from rl_pointcloud_parser.simulation.sensors import DepthCamera


@pytest.fixture(scope="module")
def scan(street_scans):
    return read_cloud(street_scans / "000000.laz")


@pytest.fixture(scope="module")
def scene(scan):
    return Parser.load("street").parse(scan)


@pytest.mark.parametrize("suffix", [".laz", ".pcd", ".ply", ".csv"])
def test_a_file_gives_the_same_points_with_labels(rlpp, street_scans, scan, scene, suffix):
    said = rlpp("parse", street_scans / "000000.laz", "-o", f"out{suffix}")
    out = read_cloud(f"out{suffix}")
    np.testing.assert_allclose(out.xyz, scan.xyz, rtol=0, atol=1e-5)
    assert np.array_equal(out.fields["label"], scene.labels)
    assert np.array_equal(out.fields["instance"], scene.instances)
    np.testing.assert_allclose(out.fields["confidence"], scene.confidence, atol=1e-6)
    assert np.array_equal(out.fields["classification"], scan.fields["classification"])
    assert np.array_equal(out.fields["source_instance"], scan.fields["instance"])
    listing = json.loads(Path("out.objects.json").read_text())
    assert tuple(listing["classes"]) == scene.classes
    assert [each["center"] for each in listing["objects"]] == [
        o.center.tolist() for o in scene.objects
    ]
    assert f"{len(scan):,} points, {len(scene.objects)} objects" in said


def test_up_and_scale_change_the_labels_frame_and_not_the_file(rlpp, scan, scene):
    stored = scan.xyz[:, [0, 2, 1]] * [1000, -1000, 1000]
    write_cloud("in.ply", replace(scan, xyz=stored))
    rlpp("parse", "in.ply", "-o", "out.ply", "--up", "-y", "--scale", "0.001", "--picture", "a.png")
    out = read_cloud("out.ply")
    assert np.array_equal(out.xyz, stored)
    assert np.mean(out.fields["label"] == scene.labels) > 0.99
    assert len(Image.open("a.png").getcolors(1 << 24)) > 100


def test_classification_is_set_when_asked_and_the_old_one_kept(rlpp, street_scans, scan, scene):
    rlpp("parse", street_scans / "000000.laz", "-o", ".", "--classification")
    fields = read_cloud("000000.laz").fields
    assert np.array_equal(
        fields["classification"] == 11, scene.labels == scene.classes.index("road")
    )
    assert np.array_equal(fields["source_classification"], scan.fields["classification"])


@pytest.mark.parametrize("xyz", [np.empty((0, 3)), np.full((3, 3), np.nan), [[1.0, 2, 3]]])
def test_a_cloud_with_nothing_in_it(rlpp, xyz):
    write_cloud("in.pcd", Cloud(xyz))
    rlpp("parse", "in.pcd", "-o", "out.las", "--picture", "a.png")
    assert np.array_equal(read_cloud("out.las").fields["label"] != 255, Cloud(xyz).valid())
    assert json.loads(Path("out.objects.json").read_text())["objects"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.pcd -o out.pcd", "gone.pcd: no such file"),
        ("in.pcd", "give -o"),
        ("in.pcd -o in.pcd", "never written over"),
        ("in.pcd -o link.pcd", "never written over"),
        ("in.pcd -o .", "never written over"),
        (". -o .", "never written over"),
        ("in.pcd -o out.bin", "suffix must be"),
        ("in.pcd -o out.pcd --format laz", "--format laz"),
        ("in.pcd -o out.pcd --picture a.gif", ".png"),
        ("in.pcd -o out.pcd --model forest", "unknown model 'forest'"),
        ("in.pcd -o out.pcd --device cuda:99", "'cuda:99' is not there"),
        ("in.pcd -o out.pcd --method best", "fast or paper"),
        ("in.pcd -o out.pcd --steps 9", "for --method paper"),
        ("in.pcd -o out.pcd --method paper --model street", "unknown model 'street'"),
        ("in.pcd -o out.pcd --up north", "--up must be"),
        ("in.pcd -o out.pcd --scale 0", "--scale must be"),
        ("in.pcd -o out.pcd --sensor-height -1", "sensor_height"),
        ("in.pcd -o out.pcd --topic /points", "are for a bag"),
        (". -o out.mcap", "a part of"),
        (". -o out --poses still --set speed=1", "naming one of"),
        (". -o out.laz --poses still", "--format laz"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(rlpp, arguments, cause):
    write_cloud("in.pcd", Cloud([[1.0, 2, 3]]))
    Path("link.pcd").symlink_to("in.pcd")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    line = rlpp("parse", *arguments.split(), fails=True)
    assert cause in line
    assert "\n" not in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_folder_of_files_outlives_a_bad_one_and_resumes(rlpp, scan, caplog):
    write_cloud("in/a.pcd", scan)
    write_cloud("in/a.ply", scan)
    Path("in/b.las").write_text("not a cloud")
    assert "2 parsed, 1 failed" in rlpp("parse", "in", "-o", "out", "--format", "laz", fails=True)
    assert "b.las" in caplog.text
    assert sorted(path.name for path in Path("out").glob("*.laz")) == ["a_pcd.laz", "a_ply.laz"]
    write_cloud("in/b.las", scan)
    assert "2 done before, 1 parsed" in rlpp("parse", "in", "-o", "out", "--format", "laz")
    assert "3 parsed" in rlpp("parse", "in", "-o", "out", "--format", "laz", "--sensor-height", 2)


def test_scans_become_a_bag_of_the_nodes_topics_and_that_bag_parses_alike(rlpp, street_scans, scan):
    assert "poses.tsv" in rlpp("parse", street_scans, "-o", "first", "--embeddings")
    counts = {channel.topic: count for channel, count in Bag("first").counts.items()}
    each_scan = ["labeled_points", "obstacle_points", "tracks", "detections", "markers", "tf"]
    each_scan += ["ground_points", "embeddings", "match_markers"]
    assert counts == {f"/{topic}": 4 for topic in each_scan} | {
        "/label_info": 1,
        "/moving_classes": 1,
        "/parser_model": 1,
    }

    said = rlpp("parse", "first", "--topic", "labeled_points", "-o", "2.mcap", "--picture", "a.png")
    assert "from TF" in said
    first, second = (list(read_bag(bag, "/labeled_points")) for bag in ("first", "2.mcap"))
    assert np.array_equal(second[0].xyz, scan.xyz.astype("f4"))
    for one, other in zip(first, second, strict=True):
        np.testing.assert_allclose(one.pose, other.pose, atol=1e-9)
        assert np.mean(one.fields["label"] == other.fields["label"]) > 0.99
    assert Path("a.png").exists()
    assert "exists" in rlpp("parse", street_scans, "-o", "first", fails=True)


def test_ros_reads_every_message_of_the_bag(rlpp, street_scans):
    serialization = pytest.importorskip("rclpy.serialization", reason="ROS 2 is not installed")
    from rl_pointcloud_parser.ros.convert import message_class

    rlpp("parse", street_scans, "-o", "out.mcap", "--duration", 0.05)
    bag = Bag("out.mcap")
    heard = {
        channel.topic: serialization.deserialize_message(data, message_class(channel.type))
        for channel, _, data in bag.records([channel.topic for channel in bag.counts])
    }
    instances = decode(heard["/labeled_points"]).fields["instance"]
    ids = {int(each.id) for each in heard["/detections"].detections}
    assert ids == set(instances[instances > 0]) != set()
    assert len(heard["/markers"].markers) == 1 + 2 * len(ids)
    assert heard["/label_info"].class_map[0].class_name == "road"


def test_scans_can_become_files_under_their_own_names(rlpp, street_scans):
    shutil.copytree(street_scans, "in")
    rlpp("parse", "in", "-o", "out", "--format", "pcd", "--start", 0.15, "--set", "max_range=10")
    assert sorted(path.name for path in Path("out").glob("*.pcd")) == ["000002.pcd", "000003.pcd"]
    out = read_cloud("out/000003.pcd")
    assert (out.fields["label"][np.linalg.norm(out.xyz, axis=1) > 10] == 255).all()
    assert np.array_equal(
        out.fields["source_instance"], read_cloud("in/000003.laz").fields["instance"]
    )


def test_a_depth_camera_is_parsed_in_its_map_as_in_rlpp_map(rlpp):
    record(Path("in"), drive(build_world("room", 7), DepthCamera(80, 60), 4))
    rlpp("parse", "in", "--model", "indoor", "-o", "parsed.mcap")
    rlpp("parse", "in", "--model", "indoor", "-o", "alone.mcap", "--set", "context=never")
    rlpp("map", "in", "--model", "indoor", "--bag", "mapped.mcap")
    parsed, alone, mapped = (
        list(read_bag(f"{name}.mcap", "/labeled_points"))[-1].fields["confidence"]
        for name in ("parsed", "alone", "mapped")
    )
    assert np.array_equal(parsed, mapped)
    assert not np.array_equal(parsed, alone)


def test_a_real_bag_becomes_a_picture(rlpp, shared_data):
    bag = shared_data / "files/bags/rgbd_table.bag"
    assert "1 scan" in rlpp("parse", bag, "--picture", "table.png", "--model", "indoor")
    assert len(Image.open("table.png").getcolors(1 << 24)) > 100


def test_with_no_model_a_room_gets_indoor_all_through_the_chain(rlpp, caplog):
    record(Path("in"), drive(build_world("room", 7), DepthCamera(80, 60), 2))
    assert "with indoor" in rlpp("parse", "in", "-o", "out.mcap", "--embeddings")
    assert caplog.text.count("choose indoor") == 1
    rlpp("map", "in", "-o", "map", "--embeddings")
    assert "loaded" in rlpp("map", "in", "-o", "map", "--embeddings", "--resume")
    assert "remembered" in rlpp("match", "--gallery", "map")


def test_the_papers_method_labels_a_room(rlpp):
    write_cloud("room.ply", survey(build_world("room", 7), 20_000).cloud)
    rlpp("parse", "room.ply", "-o", "out.ply", "--method", "paper", "--steps", 2)
    listing = json.loads(Path("out.objects.json").read_text())
    assert listing["made_with"]["method"] == "paper"
    assert listing["classes"].index("floor") in read_cloud("out.ply").fields["label"]
