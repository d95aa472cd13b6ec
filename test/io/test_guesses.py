"""Columns and names are not guessed at, and other tools can read what is written."""

import numpy as np
import open3d
import pytest

from rl_pointcloud_parser import Cloud, InputError, read_cloud, write_cloud
from rl_pointcloud_parser.io.scans import ScanFolder

XYZ = np.random.default_rng(0).uniform(2, 30, (20, 3)).round(3)
FIRST = {
    "numbers with gaps": 1001 + np.arange(20) + np.arange(20) // 5,
    "shuffled numbers": np.random.default_rng(0).permutation(20),
    "numbers with zeros": [f"{k:04d}" for k in range(1, 21)],
    "names": [f"P{k}" for k in range(20)],
    "Unix times": 1.7e9 + np.arange(20) // 2 / 8,
    "seconds": np.arange(20) / 8,
}


def table(path, first, header="", mark=","):
    rows = (mark.join(map(str, [a, y, x, z])) for a, (x, y, z) in zip(first, XYZ, strict=True))
    path.write_text(header + "\n".join(rows) + "\n")
    return path


@pytest.mark.parametrize("mark", ", ")
@pytest.mark.parametrize("kind", FIRST)
def test_a_first_column_that_is_no_coordinate_must_be_named(tmp_path, kind, mark):
    path = table(tmp_path / "a.txt", FIRST[kind], mark=mark)
    with pytest.raises(InputError, match=r"column 1 .* `columns`"):
        read_cloud(path)
    assert (read_cloud(path, columns="id,y,x,z").xyz == XYZ).all()


@pytest.mark.parametrize(
    ("header", "mark"),
    [
        ("Nr Hochwert Rechtswert Hoehe", " "),
        ("# time px py pz", " "),
        ("a,b,c,d", ","),
        ("//id,lon1,n,e", ","),
    ],
)
def test_a_header_that_does_not_name_the_axes_is_not_passed_over(tmp_path, header, mark):
    path = table(tmp_path / "a.txt", XYZ[::-1, 0], f"{header}\n", mark)
    with pytest.raises(InputError, match=r"header row .* `columns`"):
        read_cloud(path)
    assert (read_cloud(path, columns=["a", "y", "x", "z"]).xyz == XYZ).all()


def test_titles_grids_and_sorted_clouds_are_still_read(tmp_path):
    assert len(read_cloud(table(tmp_path / "a.txt", XYZ[:, 2], "Scan of my yard,,,\n"))) == 20
    grid = np.c_[np.arange(20) // 4, np.arange(20) % 4, XYZ[:, :2]]
    by_x = np.c_[np.sort(XYZ[:, 0]), XYZ[:, 1:], XYZ[:, 0]]
    halves, millimetres = grid * [1, 0.5, 1, 1], np.rint(by_x * 1000)
    for rows in (grid, halves, by_x, millimetres):
        np.save(tmp_path / "a.npy", rows)
        assert (read_cloud(tmp_path / "a.npy").xyz == rows[:, :3]).all()


@pytest.mark.parametrize("columns", ["a,b,c", "x,y,z,x", "id,code,x,y,z"])
def test_columns_that_do_not_fit_are_refused(tmp_path, columns):
    with pytest.raises(InputError, match="`columns`"):
        read_cloud(table(tmp_path / "a.csv", range(20)), columns=columns)


@pytest.mark.parametrize("claimed", [b"(10,", b"(00,", b"(21,"])
def test_an_array_whose_header_disagrees_with_its_size_is_refused(tmp_path, claimed):
    np.save(path := tmp_path / "a.npy", XYZ)
    path.write_bytes(path.read_bytes().replace(b"(20,", claimed, 1))
    with pytest.raises(InputError, match=r"a\.npy"):
        read_cloud(path)


@pytest.mark.parametrize(
    ("names", "milliseconds"),
    [
        (
            ["1700000000.974000000", "1700000001.74000000", "1700000001.174000000"],
            [974, 1074, 1174],
        ),
        (["1700000000.0", "1700000000.5000000", "1700000000.100000000"], [0, 5, 100]),
        (["1700000000.50000", "1700000000.150000"], [50, 150]),
        (["1700000000.05", "1700000000.5", "1700000000.75"], [50, 500, 750]),
        (["0.74000000", "0.174000000"], [74, 174]),
    ],
)
def test_names_of_seconds_and_their_parts_are_times(tmp_path, names, milliseconds):
    for name in names:
        write_cloud(tmp_path / f"{name}.pcd", Cloud(XYZ))
    folder = ScanFolder(tmp_path)
    assert [file.stem for file in folder.files] == names
    assert np.rint(folder.stamps % 10**11 / 1e6).tolist() == milliseconds


def test_open3d_reads_a_pcd_that_was_made_from_doubles(tmp_path, caplog):
    write_cloud(tmp_path / "a.pcd", Cloud(XYZ * 200, intensity=np.arange(20)))
    seen = np.asarray(open3d.io.read_point_cloud(str(tmp_path / "a.pcd")).points)
    assert np.abs(seen - XYZ * 200).max() < 0.0005
    assert b"SIZE 4 4 4 4\nTYPE F F F F" in (tmp_path / "a.pcd").read_bytes()
    write_cloud(tmp_path / "b.pcd", Cloud(XYZ + 6e6))
    assert (read_cloud(tmp_path / "b.pcd").xyz == XYZ + 6e6).all()
    assert "write PLY" in caplog.text


def test_numbers_among_text_stay_numbers_and_formulas_do_not_run(tmp_path):
    cells = ["-0.25", "n.a.", "-1e-3", "+2", "-2+3", "-x"]
    write_cloud(tmp_path / "a.csv", Cloud(XYZ[:6], fields={"dz": np.array(cells, object)}))
    written = [line.split(",")[3] for line in (tmp_path / "a.csv").read_text().splitlines()[1:]]
    assert written == [*cells[:4], "'-2+3", "'-x"]
