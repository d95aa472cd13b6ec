"""Surveys in tiles, folders of bags, and a Dask cluster."""

import shutil
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest

from rl_pointcloud_parser import Parser, read_bag, read_cloud
from rl_pointcloud_parser.io import files
from rl_pointcloud_parser.io.bags.reader import separate_bags
from rl_pointcloud_parser.io.objects import read_objects
from rl_pointcloud_parser.simulation.drive import build_world, survey


@pytest.fixture(scope="module")
def survey_file(tmp_path_factory):
    """A street in feet, as LAZ with a CRS."""
    cloud = survey(build_world("street", seed=9002), points=150_000).cloud
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.add_crs(pyproj.CRS.from_epsg(2992))
    header.offsets, header.scales = [6e5, 8e5, 0], [0.01] * 3
    las = laspy.LasData(header)
    las.xyz = cloud.xyz / 0.3048 + header.offsets
    las.gps_time, las.classification = np.arange(len(cloud)), np.full(len(cloud), 12)
    las.write(path := tmp_path_factory.mktemp("survey") / "street.laz")
    return path


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr("rl_pointcloud_parser.offline.files.TILE_POINTS", 60_000)
    monkeypatch.setattr(files.read_parts, "__defaults__", (files.NO_HINTS, 40_000))


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        yield cluster.scheduler_address


def test_a_survey_goes_from_disk_to_disk_and_keeps_all_it_had(
    rlpp, survey_file, small_tiles, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.delattr(files, "read_cloud")
        rlpp("parse", survey_file, "-o", "out/street.laz", "--classification", "--picture", "a.png")
    assert sorted(p.name for p in Path("out").iterdir()) == ["street.laz", "street.objects.json"]
    before, after = laspy.read(survey_file), laspy.read("out/street.laz")
    for name in ("X", "Y", "Z", "gps_time"):
        assert np.array_equal(before[name], after[name])
    assert after.header.parse_crs().to_epsg() == 2992
    assert (after.source_classification == 12).all()
    assert np.array_equal(np.asarray(after.classification) == 11, after.label == 0)
    assert (
        after.label == Parser.load("street").parse(read_cloud(survey_file)).labels
    ).mean() > 0.99
    ids = [each["id"] for each in read_objects(Path("out/street.objects.json")).objects]
    assert ids == np.unique(after.instance)[1:].tolist()


def test_a_cluster_gives_what_one_process_does(rlpp, survey_file, small_tiles, scheduler):
    rlpp("parse", survey_file, "-o", "alone.pcd")
    rlpp("parse", survey_file, "-o", "shared.pcd", "--scheduler", scheduler)
    alone, shared = (read_cloud(name).fields for name in ("alone.pcd", "shared.pcd"))
    for name in ("label", "instance"):
        np.testing.assert_array_equal(alone[name], shared[name])


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_folder_of_bags_outlives_a_bad_one_and_resumes(
    rlpp, street_scans, request, on_cluster, caplog
):
    options = ["--topic", "labeled_points"]
    options += ["--scheduler", request.getfixturevalue("scheduler")] if on_cluster else []
    rlpp("parse", street_scans, "-o", "in/monday", "--duration", 0.15)
    rlpp("parse", street_scans, "-o", "in/tuesday.mcap", "--duration", 0.05)
    Path("in/wednesday.mcap").write_text("not a bag")
    assert "2 parsed, 1 failed" in rlpp("parse", "in", "-o", "out", *options, fails=True)
    assert "wednesday.mcap" in caplog.text
    Path("in/README.txt").write_text("Three drives")
    shutil.copy("in/tuesday.mcap", "in/wednesday.mcap")
    assert "2 done before, 1 passed over, 1 parsed" in rlpp("parse", "in", "-o", "out", *options)
    counts = {p.name: len(list(read_bag(p, "/labeled_points"))) for p in Path("out").glob("*.mcap")}
    assert counts == {"monday.mcap": 2, "tuesday.mcap": 1, "wednesday.mcap": 1}
    assert "3 failed" in rlpp("parse", "in", "-o", "out", *options, "--start", 0.1, fails=True)
    assert "other input, weights or settings" in caplog.text


@pytest.mark.parametrize(
    ("names", "separate"),
    [
        (["run_0.mcap", "run_1.mcap"], 0),
        (["2024-01-02-10-00-00_0.bag", "2024-01-02-10-05-00_1.bag.active"], 0),
        (["2024-01-02-10-00-00.bag", "2024-01-03-10-00-00.bag"], 2),
        (["run_1.bag", "run_2.bag"], 2),
        (["a.bag", "b.laz"], 1),
        (["a/a_0.db3"], 1),
        (["a.mcap", "b.mcap", "metadata.yaml"], 0),
    ],
)
def test_the_parts_of_one_bag_are_told_from_separate_bags(tmp_path, names, separate):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert len(separate_bags(tmp_path)) == separate


def test_headers_that_lie_are_refused_under_a_cap_on_memory(tmp_path, survey_file):
    count = 150_000_000
    data = bytearray(survey_file.read_bytes())
    data[247:255] = count.to_bytes(8, "little")
    (tmp_path / "a.laz").write_bytes(data)
    (tmp_path / "a.pcd").write_text(
        f"FIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nPOINTS {count}\nDATA binary\n"
    )
    axes = "".join(f"property double {axis}\n" for axis in "xyz")
    (tmp_path / "a.ply").write_text(
        f"ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{axes}end_header\n"
    )
    with (tmp_path / "a.xyz").open("wb") as sparse:
        sparse.truncate(17 << 30)
    program = """
import pathlib, resource, sys
from rl_pointcloud_parser import InputError, read_cloud
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2)
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        read_cloud(path)
    except InputError as error:
        print(error)
"""
    said = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path], text=True
    ).splitlines()
    assert ["claims 150,000,000 points" in line for line in said] == [True, True, True, False]
    assert "over the limit" in said[3]
