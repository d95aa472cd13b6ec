import csv

import numpy as np
import pytest
from typer.testing import CliRunner

from rl_pointcloud_parser.cli import app
from rl_pointcloud_parser.io.files import cloud_files, read_cloud
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar


def simulate(folder, words):
    return CliRunner().invoke(app, ["simulate", "-o", str(folder), *words.split()])


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize("suffix", ["laz", "pcd", "ply"])
def test_the_folder_holds_the_drive(tmp_path, suffix):
    assert (
        simulate(tmp_path, f"street --scans 2 --beams 16 --seed 3 --format {suffix}").exit_code == 0
    )
    *_, frame = drive(build_world("street", 3), Lidar(16), 2)
    cloud = read_cloud(tmp_path / f"000001.{suffix}")
    np.testing.assert_allclose(cloud.xyz, frame.cloud.xyz, atol=1e-3)
    np.testing.assert_array_equal(cloud.fields["instance"], frame.truth.instances)
    names = np.array([row["name"] for row in table(tmp_path / "classes.tsv")])
    expected = np.array(frame.truth.classes)[frame.truth.labels]
    np.testing.assert_array_equal(names[cloud.fields["classification"]], expected)

    name, time, *pose = table(tmp_path / "poses.tsv")[1].values()
    assert (name, float(time)) == ("000001", 0.1)
    np.testing.assert_allclose(np.array(pose, float), frame.cloud.pose[:3].ravel(), atol=1e-6)
    boxes = [row for row in table(tmp_path / "boxes.tsv") if row["frame"] == name]
    assert [int(row["instance"]) for row in boxes] == [thing.id for thing in frame.truth.objects]
    assert sum(int(row["points"]) for row in boxes) == np.count_nonzero(frame.truth.instances)


@pytest.mark.parametrize(
    ("words", "coloured"),
    [
        ("room --scans 1", True),
        ("room --sensor survey", True),
        ("tabletop --scans 1", True),
        ("warehouse --sensor livox --scans 1", False),
    ],
)
def test_each_sensor_writes_its_own_kind_of_cloud(tmp_path, words, coloured):
    assert simulate(tmp_path, words).exit_code == 0
    (path,) = cloud_files(tmp_path)
    cloud = read_cloud(path)
    assert len(cloud) > 10_000
    assert (cloud.rgb is not None, cloud.intensity is None) == (coloured, coloured)


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "poses.tsv").write_text("mine")
    assert "already in use" in str(simulate(tmp_path, "room --scans 1").exception)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("moon", "unknown place"),
        ("room --rate 0", "--rate"),
        ("room --height 7", "height"),
        ("street --beams 0", "beams=0"),
        ("street --scans 100000", "300 s"),
        ("room --sensor camera --beams 16", "--beams"),
        ("room --sensor survey --scans 3", "one cloud"),
    ],
)
def test_bad_options_are_named_and_nothing_is_written(tmp_path, words, cause):
    assert cause in str(simulate(tmp_path / "out", words).exception)
    assert not (tmp_path / "out").exists()
