"""`rlpp map`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from rl_pointcloud_parser import read_bag, read_cloud
from rl_pointcloud_parser.io.scans import ScanFolder
from rl_pointcloud_parser.mapping.storage import load_map
from rl_pointcloud_parser.offline import odometry
from rl_pointcloud_parser.viewing.saved import read_saved


def test_a_drive_becomes_a_map_an_export_a_bag_and_a_picture(rlpp, street_scans):
    outputs = ["-o", "map", "--export", "map.laz", "--bag", "run.mcap", "--picture", "map.png"]
    assert "4 scans" in rlpp("map", street_scans, *outputs, "--voxel-size", 0.25, "--embeddings")
    saved, exported = load_map("map"), read_cloud("map.laz")
    *_, published = read_bag("run.mcap", "/semantic_map")
    assert len(saved) == len(exported) == len(published)
    assert (saved.voxel_size, saved.classes[0]) == (0.25, "road")
    assert (exported.fields["label"] < len(saved.classes)).all()
    *_, (*_, last) = ScanFolder(street_scans).clouds()
    distances, _ = KDTree(exported.xyz).query(last.xyz @ last.pose[:3, :3].T + last.pose[:3, 3])
    assert np.quantile(distances, 0.95) < 0.25
    assert all(Path(name).exists() for name in ("map.png", "map/gallery.safetensors"))


def test_a_map_that_is_replaced_takes_its_gallery_with_it(rlpp, street_scans):
    command = ["map", street_scans, "-o", "map", "--duration", 0.05]
    rlpp(*command, "--embeddings")
    assert (gallery := Path("map/gallery.safetensors")).exists()
    rlpp(*command, "--overwrite")
    assert not gallery.exists()


def test_a_map_is_replaced_or_extended_only_when_asked(rlpp, street_scans):
    command = ["map", street_scans, "-o", "map", "--no-labels"]
    rlpp(*command, "--duration", 0.15)
    first = len(load_map("map"))
    assert "map" in rlpp(*command, fails=True)
    assert len(load_map("map")) == first
    rlpp(*command, "--start", 0.15, "--resume")
    assert len(load_map("map")) > first
    rlpp(*command, "--duration", 0.05, "--overwrite")
    assert len(load_map("map")) < first


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in -o map", "a map needs poses"),
        ("in -o map --poses icp", "needs KISS-ICP"),
        ("in/000000.laz -o map", "not an MCAP, SQLite or ROS 1 bag"),
        ("in -o in/000000.laz --overwrite --poses still", "never written over"),
        ("in -o in/000000.laz", "give --overwrite"),
        ("in --bag in", "exists"),
        ("in -o map --voxel-size -1", "voxel_size"),
        ("in -o /dev/null/map --poses still --no-labels", "cannot be written"),
        ("in -o map --export /dev/null/map.yaml --poses still --no-labels", "cannot be written"),
    ],
)
def test_a_mistake_is_named_before_any_work(rlpp, street_scans, monkeypatch, arguments, cause):
    monkeypatch.setattr(odometry, "is_installed", lambda: False)
    shutil.copytree(street_scans, "in", ignore=shutil.ignore_patterns("*.tsv"))
    assert cause in rlpp("map", *arguments.split(), fails=True)
    assert [path.name for path in Path().iterdir()] == ["in"]


def test_an_exported_map_with_no_labels_is_viewed_as_a_plain_cloud(rlpp, street_scans):
    rlpp("map", street_scans, "--no-labels", "-o", "plain.laz")
    assert read_saved(Path("plain.laz"))[1] is None
