"""No command writes over a user's file, skips one in silence, or fails untidily."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest

from rl_pointcloud_parser import Cloud, Parser, read_cloud, write_cloud
from rl_pointcloud_parser.io.objects import read_objects

XYZ = np.random.default_rng(0).uniform(1, 9, (3000, 3)) * [1, 1, 0.2]
STREET = ("--model", "street", "--up", "z")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        "parse scan.laz -o new/../scan.laz --overwrite",
        "parse link.laz -o scan.laz --overwrite",
        "parse scan.laz -o hard.laz --overwrite",
        "parse scan.laz -o drive/000000.laz",
        "parse scan.laz -o drive/poses.tsv",
        "parse drive -o new/../drive --format laz",
        "map drive --no-labels --export drive/poses.tsv --overwrite",
        "map drive --no-labels --export new/../drive/000001.laz --overwrite",
        "map drive --no-labels -o map --resume --export scan.laz",
        "map drive --no-labels --export new/../scan.laz",
    ],
)
def test_an_output_never_replaces_a_users_file(rlpp, street_scans, words):
    shutil.copytree(street_scans, "drive")
    write_cloud("scan.laz", Cloud(XYZ))
    Path("link.laz").symlink_to("scan.laz")
    os.link("scan.laz", "hard.laz")
    before = contents()
    said = rlpp(*words.split(), *STREET[:2], fails=True)
    assert "never written over" in said or "--overwrite" in said
    assert contents() == before
    assert not Path("new").exists()


def test_a_result_is_replaced_and_so_is_anything_else_if_that_is_asked_for(rlpp):
    write_cloud("a.pcd", Cloud(XYZ))
    write_cloud("b.pcd", Cloud(XYZ[:100]))
    rlpp("parse", "a.pcd", "-o", "b.pcd", "--overwrite", *STREET)
    rlpp("parse", "a.pcd", "-o", "b.pcd", *STREET)
    assert len(read_cloud("b.pcd")) == len(XYZ)


def test_a_result_that_was_corrected_by_hand_is_kept_and_so_is_an_exported_map(rlpp, street_scans):
    write_cloud("a.pcd", Cloud(XYZ))
    rlpp("parse", "a.pcd", "-o", "corrected.pcd", *STREET)
    result = read_cloud("corrected.pcd")
    result.fields["label"] = result.fields["label"] ^ 1
    write_cloud("corrected.pcd", result)
    rlpp("map", street_scans, "--export", "map.pcd", "--duration", 0.05)
    before = contents()
    for name in ("corrected.pcd", "map.pcd"):
        assert "--overwrite" in rlpp("parse", "a.pcd", "-o", name, *STREET, fails=True)
    assert contents() == before


def test_a_bag_is_not_done_once_its_model_has_changed(rlpp, street_scans):
    rlpp("parse", street_scans, "-o", "in/monday.mcap", "--duration", 0.05)
    shutil.copy("in/monday.mcap", "in/tuesday.mcap")
    command = "parse", "in", "-o", "out", "--topic", "labeled_points", "--model", "own.safetensors"
    Parser.load("street").save(Path("own.safetensors"))
    assert "2 parsed" in rlpp(*command)
    assert "2 done before" in rlpp(*command)
    Parser.load("street-open").save(Path("own.safetensors"))
    assert "2 failed" in rlpp(*command, fails=True)


def test_a_batch_leaves_a_raw_scan_in_its_output_folder_alone(rlpp, caplog):
    for name in ("in/a.pcd", "in/b.pcd", "out/a.pcd"):
        write_cloud(name, Cloud(XYZ))
    assert "1 failed, 1 parsed" in rlpp("parse", "in", "-o", "out", *STREET, fails=True)
    assert "not an untouched result" in caplog.text
    assert "label" not in read_cloud("out/a.pcd").fields


def test_a_batch_parses_or_names_every_file(rlpp, caplog):
    for name in ("a.laz", "b.xyz", "c.csv", "times.laz"):
        write_cloud(f"in/{name}", Cloud(XYZ))
    for name in ("README.txt", "d.e57", "classes.tsv"):
        Path("in", name).write_text("Scans of the yard\n")
    assert "4 parsed" in rlpp("parse", "in", "-o", "out", *STREET)
    assert all(name in caplog.text for name in ("README.txt", "d.e57", "classes.tsv"))


def test_a_batch_goes_by_contents_and_not_by_dates(rlpp):
    write_cloud("in/a.pcd", Cloud(XYZ))
    rlpp("parse", "in", "-o", "out", *STREET)
    Path("in/a.pcd").touch()
    assert "1 done before" in rlpp("parse", "in", "-o", "out", *STREET)
    write_cloud("in/a.pcd", Cloud(XYZ + 5))
    os.utime("in/a.pcd", (0, 0))
    assert "1 parsed" in rlpp("parse", "in", "-o", "out", *STREET)
    assert np.allclose(read_cloud("out/a.pcd").xyz, XYZ + 5)


def test_a_survey_keeps_its_noise_codes_and_its_crs(rlpp):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.offsets = [985_000, 200_000, 0]
    header.add_crs(pyproj.CRS(2263))  # in US feet
    las = laspy.LasData(header)
    las.x, las.y, las.z = (XYZ * 3 + header.offsets).T
    las.classification = np.r_[7, 18, np.ones(len(XYZ) - 2)].astype("u1")
    las.write("in.las")
    rlpp("parse", "in.las", "-o", "out.csv", "--classification", *STREET)
    out, listing = read_cloud("out.csv"), read_objects(Path("out.objects.json"))
    assert out.fields["classification"][:2].tolist() == [7, 18]
    assert np.flatnonzero(out.fields["label"] == 255).tolist() == [0, 1]
    assert pyproj.CRS(listing.crs).to_epsg() == 2263
    assert np.allclose(out.xyz / listing.units, las.xyz, rtol=0, atol=0.01)


def test_columns_can_be_named(rlpp):
    np.savetxt("survey.txt", np.c_[np.arange(len(XYZ)), XYZ[:, [1, 0, 2]]])
    assert "--columns" in rlpp("parse", "survey.txt", "-o", "out.ply", fails=True)
    rlpp("parse", "survey.txt", "-o", "out.ply", "--columns", "id,y,x,z", *STREET)
    assert np.allclose(read_cloud("out.ply").xyz, XYZ)


@pytest.mark.parametrize("output", ["out.laz", "out.pcd", "out.csv", "bag", "bag.mcap"])
def test_a_full_disk_gives_one_line_and_leaves_nothing(rlpp, street_scans, output):
    source = street_scans if "bag" in output else street_scans / "000000.laz"
    rlpp("parse", source, "-o", f"warm/{output}")  # so that the kernels' cache is written
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        said = rlpp("parse", source, "-o", output, fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert output in said
    assert list(Path().iterdir()) == [Path("warm")]


def test_too_little_memory_gives_one_line(rlpp, monkeypatch):
    import torch

    write_cloud("a.pcd", Cloud(XYZ))
    for allocate in (np.empty, torch.empty):
        monkeypatch.setattr(Parser, "parse", lambda *_, allocate=allocate: allocate(2**55))
        assert "too little memory" in rlpp("parse", "a.pcd", "-o", "b.pcd", *STREET, fails=True)


def test_sigterm_leaves_no_draft(tmp_path, street_scans):
    for number in range(200):
        (tmp_path / f"{number}.laz").symlink_to(street_scans / "000000.laz")
    out, start = tmp_path / "out", "from rl_pointcloud_parser.cli import main; main()"
    words = "parse", tmp_path, "--poses", "still", "-o", out / "run.mcap"
    with subprocess.Popen([sys.executable, "-c", start, *words]) as process:
        while process.poll() is None and not any(f.stat().st_size for f in out.rglob("*.mcap")):
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert not any(out.iterdir())


def test_another_formats_object_list_vouches_for_no_file(rlpp):
    np.savetxt("survey.csv", np.c_[np.arange(len(XYZ)), XYZ], delimiter=",")
    rlpp("parse", "survey.csv", "-o", "survey.ply", "--columns", "id,x,y,z", *STREET)
    assert "not an untouched result" in rlpp(
        "parse", "survey.ply", "-o", "survey.csv", *STREET, fails=True
    )
    for kind, count in (("pcd", 3000), ("ply", 2000), ("pcd", 2000)):
        write_cloud("in/a.pcd", Cloud(XYZ[:count]))
        assert "1 parsed" in rlpp("parse", "in", "-o", "out", "--format", kind, *STREET)
