"""Every binary format: what goes in comes out, and a file that lies is refused."""

import struct
from dataclasses import replace

import laspy
import lzf
import numpy as np
import pyproj
import pytest
import trimesh
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct
from pypcd4 import Encoding, PointCloud

from rl_pointcloud_parser import Cloud, InputError, read_cloud, write_cloud
from rl_pointcloud_parser.io.files import cloud_files
from rl_pointcloud_parser.io.formats.ply import read_faces

SUFFIXES = [".las", ".laz", ".pcd", ".ply", ".npy", ".csv", ".xyz", ".LAZ"]
UTM = np.array([388096.0, 3948996.0, 400.0])
XYZ = np.random.default_rng(0).uniform(-20, 20, (60, 3)).round(2)
RGB = np.random.default_rng(1).integers(0, 256, (60, 3)).astype("u1")
LABELS = {"label": np.arange(60, dtype="u1"), "confidence": np.linspace(0, 1, 60, dtype="f4")}


def survey(path, version="1.2", point_format=3, crs=None, keys=None, xyz=XYZ + UTM):
    """A LAS file as laspy writes it."""
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = np.full(3, 0.01), xyz[0].round()
    if crs:
        header.add_crs(pyproj.CRS(crs))
    if keys:
        record = GeoKeyDirectoryVlr()
        record.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
        record.geo_keys_header.number_of_keys = len(keys)
        header.vlrs.append(record)
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    las.classification, las.gps_time = np.arange(60) % 7, np.arange(60) + 3e8 + 0.123456
    las.red, las.green, las.blue = RGB.T.astype("u2") * 256 + 77
    las.write(path)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(6))
def test_any_cloud_comes_back(tmp_path, suffix, seed):
    rng = np.random.default_rng(seed)
    count = [0, 1, 2, 60, 60, 60][seed]
    types = ["u1", "i2", "u4", "i8", "f4", "f8", "?"]
    cloud = Cloud(
        XYZ[:count] + UTM if seed % 2 else XYZ[:count].astype("f4"),
        rgb=RGB[:count] if seed in (1, 3, 4) else None,
        intensity=rng.integers(1, 9999, count).astype("f4") if seed in (2, 3) else None,
        fields={f"f{n}": rng.uniform(0, 99, count).astype(kind) for n, kind in enumerate(types)},
    )
    write_cloud(tmp_path / f"cloud{suffix}", cloud)
    back = read_cloud(tmp_path / f"cloud{suffix}")
    np.testing.assert_allclose(back.xyz, cloud.xyz, rtol=0, atol=1e-6)
    assert np.array_equal(back.rgb, cloud.rgb)
    assert np.array_equal(back.intensity, cloud.intensity)
    for name, values in cloud.fields.items():
        assert np.array_equal(back.fields[name].astype(values.dtype), values)
    assert [path.name for path in tmp_path.iterdir()] == [f"cloud{suffix}"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_invalid_points_keep_their_rows(tmp_path, suffix):
    xyz = XYZ.copy()
    xyz[3], xyz[10], xyz[20, 1], xyz[59] = np.nan, 0, np.inf, np.nan
    write_cloud(tmp_path / f"cloud{suffix}", Cloud(xyz), LABELS)
    back = read_cloud(tmp_path / f"cloud{suffix}")
    assert np.flatnonzero(~back.valid()).tolist() == [3, 10, 20, 59]
    assert np.array_equal(back.fields["label"], LABELS["label"])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_field_of_the_same_name_moves_aside_each_time(tmp_path, suffix):
    path = tmp_path / f"cloud{suffix}"
    write_cloud(path, Cloud(XYZ), {"label": np.full(60, 1000, "i4")})
    for value in (2, 3):
        write_cloud(path, read_cloud(path), {"label": np.full(60, value, "u1")})
    fields = read_cloud(path).fields
    assert {name: values[0] for name, values in fields.items() if "label" in name} == {
        "source_label": 1000,
        "source_source_label": 2,
        "label": 3,
    }


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_changes_after_reading_are_written(tmp_path, suffix):
    path = tmp_path / f"cloud{suffix}"
    write_cloud(path, Cloud(XYZ, RGB), LABELS)
    cloud = read_cloud(path)
    cloud.xyz += 5
    del cloud.fields["confidence"]
    write_cloud(path, replace(cloud, rgb=255 - RGB))
    back = read_cloud(path)
    np.testing.assert_allclose(back.xyz, XYZ + 5, atol=1e-6)
    assert np.array_equal(back.rgb, 255 - RGB)
    assert "confidence" not in back.fields


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.3", 5), ("1.4", 7)])
@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_a_survey_in_feet_keeps_every_bit_and_its_crs(tmp_path, version, point_format, suffix):
    source = survey(tmp_path / "in.las", version, point_format, "EPSG:2992")
    cloud = read_cloud(source)
    np.testing.assert_allclose(cloud.xyz, (XYZ + UTM) * 0.3048, rtol=0, atol=1e-6)
    assert np.array_equal(cloud.rgb, RGB)
    assert cloud.intensity is None
    write_cloud(tmp_path / f"out{suffix}", cloud, LABELS)
    before, after = laspy.read(source), laspy.read(tmp_path / f"out{suffix}")
    assert (after.header.version, after.header.parse_crs()) == (version, before.header.parse_crs())
    assert np.array_equal(after.header.scales, before.header.scales)
    assert all(np.array_equal(after[n], before[n]) for n in before.point_format.dimension_names)
    assert np.array_equal(after.confidence, LABELS["confidence"])
    write_cloud(tmp_path / "out.ply", cloud)
    assert np.array_equal(read_cloud(tmp_path / "out.ply").xyz, cloud.xyz)


@pytest.mark.parametrize(
    ("stated", "metres"),
    [
        ({}, (1, 1)),
        ({"crs": "EPSG:26910+6360", "version": "1.4", "point_format": 7}, (1, 1200 / 3937)),
        ({"keys": {1024: 1, 3072: 2903}}, (1200 / 3937,) * 2),
        ({"keys": {1024: 1, 2048: 4269, 3072: 32767, 3076: 9002}}, (0.3048, 0.3048)),
        ({"keys": {1024: 1, 3072: 26910, 4099: 9002}}, (1, 0.3048)),
        ({"keys": {1024: 1, 3072: 2992, 4096: 5703}}, (0.3048, 1)),
    ],
)
def test_units_come_from_the_crs(tmp_path, stated, metres):
    cloud = read_cloud(survey(tmp_path / "in.las", **stated))
    np.testing.assert_allclose(cloud.xyz[0] / (XYZ + UTM)[0], (metres[0], *metres), rtol=1e-9)


@pytest.mark.parametrize("kind", [{}, {"version": "1.4", "point_format": 7}])
def test_degrees_are_refused_with_the_remedy(tmp_path, kind):
    with pytest.raises(InputError, match=r"longitude and latitude.*reproject"):
        read_cloud(survey(tmp_path / "in.las", crs="EPSG:4326", xyz=XYZ, **kind))


def test_las_1_0_can_be_written_back(tmp_path):
    data = bytearray(survey(tmp_path / "in.las").read_bytes())
    data[25], data[104] = 0, 1  # the minor version, and a point format that it has
    (tmp_path / "in.las").write_bytes(data)
    write_cloud(tmp_path / "out.las", read_cloud(tmp_path / "in.las"), LABELS)
    np.testing.assert_allclose(read_cloud(tmp_path / "out.las").xyz, XYZ + UTM, rtol=0, atol=1e-6)


def test_degrees_are_recognised_with_no_crs(tmp_path):
    write_cloud(tmp_path / "in.ply", Cloud(XYZ * [1e-4, 1e-4, 1] + [-94.68, 31.03, 60]))
    with pytest.raises(InputError, match="longitude and latitude"):
        read_cloud(tmp_path / "in.ply")


def test_values_that_a_standard_las_dimension_cannot_hold_are_kept_beside_it(tmp_path):
    fields = {"classification": np.arange(60) + 300, "ReturnNumber": np.full(60, 2)}
    write_cloud(tmp_path / "out.las", Cloud(XYZ, intensity=LABELS["confidence"], fields=fields))
    las = laspy.read(tmp_path / "out.las")
    assert np.array_equal(las.source_classification, fields["classification"])
    assert np.array_equal(las.source_intensity, LABELS["confidence"])
    assert (las.intensity[-1], las.return_number[0]) == (65535, 2)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    write_cloud(tmp_path / "out.laz", Cloud(XYZ))
    with pytest.raises(InputError, match="write PCD or PLY"):
        write_cloud(tmp_path / "out.laz", Cloud([[1, 2, 3], [1e30, 0, 0]]))
    assert len(read_cloud(tmp_path / "out.laz")) == 60
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("encoding", list(Encoding)[:3])
def test_pcd_in_each_encoding_keeps_its_shape_and_viewpoint(tmp_path, encoding):
    packed = (RGB.astype("u4") << [16, 8, 0]).sum(axis=1)
    types = ("f8", "f8", "f8", "u4")
    pcd = PointCloud.from_points([*XYZ.T, packed], ("X", "Y", "Z", "rgba"), types)
    pcd.metadata = pcd.metadata.derive(width=20, height=3, viewpoint=(1, 2, 3, 0, 1, 0, 0))
    pcd.save(tmp_path / "in.pcd", encoding)
    cloud = read_cloud(tmp_path / "in.pcd")
    assert np.array_equal(cloud.xyz, XYZ)
    assert np.array_equal(cloud.rgb, RGB)
    write_cloud(tmp_path / "out.pcd", cloud, LABELS)
    out = PointCloud.from_path(tmp_path / "out.pcd").metadata
    assert out.fields == ("X", "Y", "Z", "rgba", "label", "confidence")
    assert (out.height, out.width, out.viewpoint) == (3, 20, (1, 2, 3, 0, 1, 0, 0))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_old_or_retyped_pcd(tmp_path, end):
    text = "\ufeff# old\nfields z _ y x\nSIZE 4 1 4 4\n\nTYPE f u f f\nPOINTS 2\nDATA ASCII\n"
    (tmp_path / "in.pcd").write_text(f"{text}3\t0  2 1 \n\n6 0 5 4", "utf-8", newline=end)
    cloud = read_cloud(tmp_path / "in.pcd")
    assert (cloud.xyz.tolist(), cloud.fields) == ([[1, 2, 3], [4, 5, 6]], {})


def test_a_compressed_pcd_field_of_several_values(tmp_path):
    histogram = np.tile(np.arange(4, dtype="f4"), (60, 1))
    block = XYZ.astype("f4").T.tobytes() + histogram.tobytes()
    packed = lzf.compress(block)
    header = "FIELDS x y z h\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 4\nPOINTS 60\n"
    sizes = struct.pack("<II", len(packed), len(block))
    (tmp_path / "in.pcd").write_bytes(f"{header}DATA binary_compressed\n".encode() + sizes + packed)
    write_cloud(tmp_path / "out.pcd", read_cloud(tmp_path / "in.pcd"))
    assert np.array_equal(read_cloud(tmp_path / "out.pcd").fields["h"], histogram)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_a_mesh_keeps_its_faces(tmp_path, encoding):
    names, faces = ("x", "y", "z", "red", "green", "blue", "scalar_I"), [(0, 1, 2), (3, 4, 5, 6)]
    vertices, order = np.c_[XYZ, RGB / 255, np.arange(60)], ">" if "big" in encoding else "<"
    header = (
        f"ply\nformat {encoding} 1.0\ncomment TextureFile a.jpg\nelement vertex 60\n"
        + "".join(f"property double {name}\n" for name in names)
        + "element face 2\nproperty list uchar int vertex_indices\nend_header\n"
    )
    if encoding == "ascii":
        rows = [*vertices.tolist(), *((len(face), *face) for face in faces)]
        body = "".join(f"{' '.join(map(str, row))}\n" for row in rows).encode()
    else:
        body = vertices.astype(f"{order}f8").tobytes()
        body += b"".join(struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)
    (tmp_path / "in.ply").write_bytes(header.encode() + body)
    cloud = read_cloud(tmp_path / "in.ply")
    assert np.array_equal(cloud.rgb, RGB)
    assert np.array_equal(cloud.intensity, np.arange(60))
    write_cloud(tmp_path / "out.ply", cloud, LABELS)
    out = read_cloud(tmp_path / "out.ply").source
    assert read_faces(out.header)["vertex_indices"].tolist() == faces
    assert np.array_equal(np.transpose([out.columns[name] for name in names]), vertices)
    assert np.array_equal(out.columns["confidence"], LABELS["confidence"])
    assert b"\ncomment TextureFile a.jpg\n" in (tmp_path / "out.ply").read_bytes()
    out.header.after = out.header.after[:-3]
    with pytest.raises(InputError, match="faces are cut off"):
        read_faces(out.header)
    data = (tmp_path / "in.ply").read_bytes()
    (tmp_path / "in.ply").write_bytes(data.replace(b"vertex 60", b"vertex 61"))
    with pytest.raises(InputError, match="header claims 61 points"):
        read_cloud(tmp_path / "in.ply")


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_trimesh_reads_back_the_mesh_that_it_wrote(tmp_path, encoding):
    ball = trimesh.creation.icosphere(1)
    ball.export(tmp_path / "in.ply", encoding=encoding)
    cloud = read_cloud(tmp_path / "in.ply")
    write_cloud(tmp_path / "out.ply", cloud, {"label": np.zeros(len(cloud), "u1")})
    out = trimesh.load(tmp_path / "out.ply", process=False)
    assert out.vertices == pytest.approx(ball.vertices, abs=1e-6)
    assert np.array_equal(out.faces, ball.faces)


@pytest.mark.parametrize(
    "line", ["property float x", "element vertex -1", "element vertex 0\nproperty half x"]
)
def test_a_bad_line_in_a_ply_header_is_named(tmp_path, line):
    (tmp_path / "a.ply").write_text(f"ply\nformat ascii 1.0\n{line}\nend_header\n")
    with pytest.raises(InputError, match=line.splitlines()[-1]):
        read_cloud(tmp_path / "a.ply")


@pytest.mark.parametrize("width", [4, 5])
def test_kitti_and_nuscenes_are_told_apart_at_a_size_that_fits_both(tmp_path, width):
    np.c_[XYZ, np.linspace(0, 1, 60), np.arange(60) % 32][:, :width].astype("f4").tofile(
        tmp_path / "a.bin"
    )
    cloud = read_cloud(tmp_path / "a.bin")
    assert np.array_equal(cloud.xyz, XYZ.astype("f4"))
    assert list(cloud.fields) == ["ring"] * (width - 4)


def test_a_bin_of_another_layout_is_refused(tmp_path):
    XYZ.astype("f4").tofile(tmp_path / "a.bin")
    with pytest.raises(InputError, match="neither KITTI rows"):
        read_cloud(tmp_path / "a.bin")


def test_npy_columns_are_named_by_their_values(tmp_path):
    normals = np.abs(XYZ) / np.linalg.norm(XYZ, axis=1, keepdims=True)
    for extra, rgb in ((RGB, RGB), (RGB / 255, RGB), (normals, None)):
        np.save(tmp_path / "a.npy", np.c_[XYZ, extra].reshape(6, 10, 6))
        cloud = read_cloud(tmp_path / "a.npy")
        assert np.array_equal(cloud.xyz, XYZ)
        assert np.array_equal(cloud.rgb, rgb)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"xyz": XYZ}]), allow_pickle=True)
    with pytest.raises(InputError, match="Python objects"):
        read_cloud(tmp_path / "a.npy")


@pytest.mark.parametrize("claimed", [0, 30, 400_000_000, 4_000_000_000])
@pytest.mark.parametrize("suffix", [".las", ".laz", ".pcd", ".ply"])
def test_a_header_that_lies_about_its_size_is_refused(tmp_path, suffix, claimed):
    path = tmp_path / f"a{suffix}"
    write_cloud(path, Cloud(XYZ))
    data = bytearray(path.read_bytes())
    if suffix in (".las", ".laz"):
        struct.pack_into("<Q", data, 247, claimed)
    for word in (b"POINTS", b"vertex"):
        data = data.replace(word + b" 60", word + b" %d" % claimed)
    path.write_bytes(data)
    with pytest.raises(InputError, match=f"header claims {claimed:,} points"):
        read_cloud(path)


@pytest.mark.parametrize("suffix", [".las", ".laz", ".pcd", ".ply", ".npy"])
def test_a_file_cut_off_anywhere_is_refused_by_name(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_cloud(path, Cloud(XYZ, RGB))
    data = path.read_bytes()
    for size in range(0, len(data) - 8, len(data) // 25):
        path.write_bytes(data[:size])
        with pytest.raises(InputError, match=f"a{suffix}"):
            read_cloud(path)


@pytest.mark.parametrize(
    ("name", "cause"), [("gone.pcd", "no such file"), ("a.e57", "suffix must be"), ("", "a folder")]
)
def test_a_wrong_path_is_named(tmp_path, name, cause):
    (tmp_path / "a.e57").touch()
    with pytest.raises(InputError, match=cause):
        read_cloud(tmp_path / name)


def test_a_folder_lists_its_scans_in_order_without_its_notes(tmp_path):
    for name in ("scan10.PCD", "scan9.pcd", "poses.txt", ".1234.draft.pcd", "photo.jpg"):
        (tmp_path / name).touch()
    assert [path.name for path in cloud_files(tmp_path)] == ["scan9.pcd", "scan10.PCD"]


def test_real_files_are_written_back_as_they_were_read(shared_data, tmp_path):
    kinds = ("las", "pcd", "ply", "text")
    files = [file for kind in kinds for file in (shared_data / "files" / kind).iterdir()]
    for file in (file for file in files if "degrees" not in file.name):
        cloud, out = read_cloud(file), tmp_path / f"out{file.suffix.replace('pts', 'xyz')}"
        write_cloud(out, cloud, {"label": np.zeros(len(cloud), "u1")})
        back = read_cloud(out).source.columns
        for name, values in cloud.source.columns.items():
            assert back[name].tobytes() == values.tobytes(), (file.name, name)
