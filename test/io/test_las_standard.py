"""What a LAS file says of itself is believed, and what is written follows the standard."""

import struct

import laspy
import numpy as np
import pyproj
import pytest

from rl_pointcloud_parser import Cloud, InputError, Parser, read_cloud, write_cloud
from rl_pointcloud_parser.io.files import read_parts, write_parts

HELSINKI = np.array([385_000, 6_672_000, 20])
XYZ = np.random.default_rng(0).uniform(0, 10, (60, 3))


def save(path, xyz, crs=None, version="1.4", **fields):
    header = laspy.LasHeader(version=version, point_format=7 if version == "1.4" else 3)
    header.offsets, header.scales = np.rint(xyz.mean(0)), [0.001] * 3
    if crs:
        header.add_crs(pyproj.CRS(crs))
    for name in fields.keys() - set(header.point_format.dimension_names):
        header.add_extra_dim(laspy.ExtraBytesParams(name, "f4"))
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    for name, values in fields.items():
        las[name] = values
    las.write(path)
    return path


def first(count, value, rest=0):
    return np.where(np.arange(len(XYZ)) < count, value, rest).astype(np.uint8)


@pytest.mark.parametrize("version", ["1.2", "1.4"])
@pytest.mark.parametrize(
    "marks",
    [
        {"withheld": first(5, 1)},
        {"classification": first(5, 7, 6)},
        {"classification": first(5, 18)},
    ],
)
def test_withheld_and_noise_points_keep_their_place_but_change_no_label(tmp_path, marks, version):
    cloud = read_cloud(save(tmp_path / "a.las", XYZ + HELSINKI, 32635, version, **marks))
    assert np.allclose(cloud.xyz, XYZ + HELSINKI, rtol=0, atol=0.001)
    assert cloud.valid().tolist() == [False] * 5 + [True] * 55
    parser = Parser.load("street")
    labels = parser.parse(cloud).labels
    assert labels.tolist() == [255] * 5 + parser.parse(Cloud(cloud.xyz[5:])).labels.tolist()


def test_a_robots_own_class_7_is_no_noise_but_a_filters_is(tmp_path):
    assert read_cloud(save(tmp_path / "a.las", XYZ, classification=first(5, 7, 13))).valid().all()
    filtered = read_cloud(save(tmp_path / "b.las", XYZ, classification=first(5, 7, 1)))
    assert filtered.valid().sum() == 55


def test_withheld_points_stay_so_in_another_format(tmp_path):
    write_cloud(tmp_path / "b.ply", read_cloud(save(tmp_path / "a.las", XYZ, withheld=first(5, 1))))
    assert read_cloud(tmp_path / "b.ply").valid().sum() == 55


def test_nan_rows_of_a_georeferenced_cloud_come_back_as_nan(tmp_path):
    xyz = XYZ + HELSINKI
    xyz[:5] = np.nan
    write_cloud(tmp_path / "a.laz", Cloud(xyz))
    np.testing.assert_allclose(read_cloud(tmp_path / "a.laz").xyz, xyz, rtol=0, atol=0.001)


@pytest.mark.parametrize("version", ["1.2", "1.4"])
@pytest.mark.parametrize(("crs", "place"), [(3857, (25, 60)), (3395, (10, -45)), (4087, (9, 50))])
def test_a_projection_that_stretches_lengths_is_refused(tmp_path, crs, place, version):
    middle = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(*place)
    with pytest.raises(InputError, match=r"makes lengths there \d.\d\d times .*reproject"):
        read_cloud(save(tmp_path / "a.las", XYZ + np.r_[middle, 0], crs, version))


def test_web_mercator_is_read_where_it_is_true(tmp_path):
    assert len(read_cloud(save(tmp_path / "a.las", XYZ + np.array([11.5e6, 150e3, 0]), 3857))) == 60


@pytest.mark.parametrize("version", ["1.2", "1.4"])
@pytest.mark.parametrize(("given", "code"), [("EPSG:32635", 32635), ("none", None)])
def test_a_wrong_crs_can_be_replaced_and_the_output_states_the_right_one(
    tmp_path, given, code, version
):
    path = save(tmp_path / "a.las", XYZ + HELSINKI, 4326, version)
    with pytest.raises(InputError, match="give `crs`"):
        read_cloud(path)
    write_cloud(tmp_path / "b.las", read_cloud(path, crs=given))
    stated = laspy.read(tmp_path / "b.las").header.parse_crs()
    assert (stated and stated.to_epsg()) == code
    with pytest.raises(InputError, match="such as EPSG:32633"):
        read_cloud(path, crs="Narnia")


def test_reflectance_is_the_intensity_where_that_is_empty(tmp_path):
    decibels = np.linspace(-12, -1, 60, dtype="f4")
    assert (
        read_cloud(save(tmp_path / "a.las", XYZ, Reflectance=decibels)).intensity == decibels
    ).all()
    both = save(tmp_path / "b.las", XYZ, Reflectance=decibels, intensity=first(60, 9))
    assert set(read_cloud(both).intensity) == {9}


@pytest.mark.parametrize(
    ("given", "written"), [(None, [1, 1, 1]), ([0, 1, 0], [1, 1, 1]), ([1, 2, 1], [1, 2, 1])]
)
def test_returns_count_from_one(tmp_path, given, written):
    fields = {} if given is None else {"return_number": np.array(given)}
    write_cloud(tmp_path / "a.las", Cloud(XYZ[:3], fields=fields))
    las = laspy.read(tmp_path / "a.las")
    assert list(las.return_number) == list(las.number_of_returns) == written
    assert sum(las.header.number_of_points_by_return) == 3
    if given not in (None, written):
        assert list(las.source_return_number) == given


def test_extra_bytes_state_no_range(tmp_path):
    parts = read_parts(save(tmp_path / "a.las", XYZ, own=XYZ[:, 0]), size=25)
    write_parts(tmp_path / "b.laz", ((part, {"label": part.xyz[:, 1]}) for part in parts))
    data = (tmp_path / "b.laz").read_bytes()
    for name in (b"own\0", b"label\0"):
        assert struct.unpack_from("B", data, data.index(name) - 1) == (0,)  # the options


def test_a_field_of_several_numbers_is_split_or_refused(tmp_path):
    write_cloud(tmp_path / "a.las", Cloud(XYZ, fields={"intensity": XYZ}))
    assert (read_cloud(tmp_path / "a.las").fields["intensity_2"] == XYZ[:, 2]).all()
    with pytest.raises(InputError, match="up to 341"):
        write_cloud(tmp_path / "b.las", Cloud(XYZ, fields={"shot": np.ones((60, 352), "f4")}))
    assert [path.name for path in tmp_path.iterdir()] == ["a.las"]


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".csv", ".npy"])
@pytest.mark.parametrize("bits", [12, 16])
def test_colour_keeps_its_depth_through_another_format(tmp_path, suffix, bits):
    red = np.linspace(0, 2**bits - 1, 60).astype("u2")
    cloud = read_cloud(save(tmp_path / "a.las", XYZ, red=red, green=red, blue=red[::-1]))
    assert cloud.rgb[:, 0].tolist() == (red >> bits - 8).tolist()
    write_cloud(tmp_path / f"b{suffix}", cloud)
    between = read_cloud(tmp_path / f"b{suffix}")
    assert (between.rgb == cloud.rgb).all()
    write_cloud(tmp_path / "c.las", between)
    assert (laspy.read(tmp_path / "c.las").red == red).all()


def test_parts_of_a_file_agree_with_the_whole_on_what_is_noise(tmp_path):
    path = save(tmp_path / "a.las", XYZ, classification=np.repeat([1, 7, 9], 20).astype("u1"))
    assert all(part.valid().all() for part in read_parts(path, size=30))
