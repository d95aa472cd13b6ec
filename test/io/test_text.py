"""Text clouds as people and spreadsheets save them."""

import numpy as np
import pytest

from rl_pointcloud_parser import InputError, read_cloud, write_cloud

POINTS = [[1234.5, -2.25, 3], [4, 5.5, 0.125]]
SAME = {
    "bare": "1234.5 -2.25 3\n4 5.5 0.125",
    "aligned, with exponents": "   1.2345e+03  -2.25E0   3 \n\t4\t+5.5 .125\n",
    "reordered, quoted, any case": '"Z",n,"x",Y\r\n3,"a, b",1234.5,-2.25\r\n"0.125",c,4,5.5\r\n',
    "old Mac line ends, with a BOM": "\ufeffx,y,z\r1234.5,-2.25,3\r4,5.5,0.125\r",
    "titles": "Site 4, floor 2\n2024 05 17\nsecond pass\n\nx,y,z\n1234.5,-2.25,3\n4,5.5,0.125",
    "empty rows": ",,\nx,y,z\n\n1234.5,-2.25,3\n,,\n4,5.5,0.125\n,,",
    "a title and no header": "Scan of room 2\n\n1234.5 -2.25 3\n4 5.5 0.125",
    "CloudCompare": "//X,Y,Z\n2\n1234.5,-2.25,3\n4,5.5,0.125",
    "comments": "# made by a script\n# x y z\n1234.5, -2.25, 3\n# pause\n4, 5.5, 0.125",
    "decimal commas": "sep=;\nx;y;z\n1234,5;-2,25;3\n4;5,5;0,125",
    "decimal commas and spaces": "1234,5 -2,25 3\n4 5,5 0,125",
    "thousands": 'x,y,z\n"1,234.50",-2.25,3\n4,5.5,0.125',
    "thousands, in German": "x;y;z\n1.234,5;-2,25;3\n4;5,5;0,125",
    "thousands, in French": "x\ty\tz\n1\u202f234,5\t\u22122,25\t3\n4\t5,5\t0,125",
    "empty columns": ",x,y,z,,\n,1234.5,-2.25,3,,\n,4,5.5,0.125,,",
    "pipes": "x | y | z\n1234.5 | -2.25 | 3\n4 | 5.5 | 0.125",
    "two files joined": "x y z\n1234.5 -2.25 3\nx y z\n4 5.5 0.125",
    "a surveyor's": "Point,Northing,Easting,Elevation\n1,-2.25,1234.5,3\n2,5.5,4,0.125",
    "millimetres": "X (mm),Y (mm),Z (mm)\n1234500,-2250,3000\n4000,5500,125",
    "a row of units": "x,y,z\ncm,cm,m\n123450,-225,3\n400,550,0.125",
    "units after spaced names": "x [m] y [m] z [m]\n1234.5 -2.25 3\n4 5.5 0.125",
}


def read(tmp_path, text, suffix=".csv"):
    (tmp_path / f"in{suffix}").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cloud(tmp_path / f"in{suffix}")


@pytest.mark.parametrize("name", SAME)
def test_every_spelling_gives_the_same_points_and_is_written_back(tmp_path, name):
    cloud = read(tmp_path, SAME[name])
    np.testing.assert_allclose(cloud.xyz, POINTS, rtol=1e-15)
    for suffix in (".csv", ".xyz"):
        write_cloud(tmp_path / f"out{suffix}", cloud, {"label": np.array([7, 8], "u1")})
        back = read_cloud(tmp_path / f"out{suffix}")
        assert np.array_equal(back.xyz, cloud.xyz)
        assert back.fields["label"].tolist() == [7, 8]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line holds three numbers"),
        ("x,y,z\n1,2,3\n\n4,five,6\n7,8,9", "line 4, column 2: 'five' is not a number"),
        ("x,y,z\n#DIV/0!,2,3\n4,5,6\n#REF!,8,9", "line 2, column 1: '#DIV/0!'"),
        ("id,x,y,z\n#1,1,2,3", "every row begins as a comment"),
        ("1 2 oops\n4 5 6\n7 8 9", "line 1, column 3: 'oops'"),
        ("1 2 3 9\n4 5 6\n7 8 9 9", "line 2 has 3 cells, where 4"),
        ("x,y,z\n1,5,2,5,3,5", "line 2 has 6 cells, where 3"),
        ("x,y,z\n1,2,3\n4,5", "line 3, the last, lacks a coordinate"),
        ("x;y;z\n1,234;2,345;3,456", "may mark decimals or thousands"),
        ("x;y;z\n1,5;2.5;3", "more than one way"),
        ("a,b,c\n1,2,3", "no field x or y or z among a, b, c"),
        ("x,y,range\n1,2,3", "no field z among x, y, range"),
        ("x,y,z,X\n1,2,3,4", "more than one column is named x"),
        ("lon,lat,alt\n8.5,47.3,400", "longitude and latitude"),
        ("x (yd),y,z\n1,2,3", "unknown unit"),
        ("\n".join(f"{n},5.5,6.5,7.5" for n in range(1, 6)), "column 1 counts the rows"),
        ("x,y,z\n1,2,3".encode("utf-16"), "UTF-16"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_pts_has_counts_and_intensity_before_colour(tmp_path):
    text = "1\n1 2 3 200 10 20 30\n1\n4 5 6 100 40 50 60\n"
    cloud = read(tmp_path, text, ".pts")
    assert (cloud.intensity.tolist(), cloud.rgb[1].tolist()) == ([200, 100], [40, 50, 60])
    with pytest.raises(InputError, match="claims 10 points, but the data holds 2"):
        read(tmp_path, "9" + text[1:], ".pts")


def test_colour_that_could_be_in_two_places_is_left_alone(tmp_path, caplog):
    cloud = read(tmp_path, "1.5 2 3 200 10 20 30\n", ".xyz")
    assert (cloud.rgb, len(cloud.fields)) == (None, 4)
    assert "add a header row" in caplog.text


def test_text_stays_text(tmp_path):
    cloud = read(tmp_path, b"x,y,z,code,note\n1,2,3,007,=1+1\n4,5,6,010,caf\xe9\n7,8,9,1,NA\n")
    write_cloud(tmp_path / "out.csv", cloud)
    rows = (tmp_path / "out.csv").read_bytes().splitlines()
    assert rows[1:] == [b"1,2,3,007,'=1+1", b"4,5,6,010,caf\xe9", b"7,8,9,1,NA"]
    with pytest.raises(InputError, match="'code' holds text"):
        write_cloud(tmp_path / "out.ply", cloud)
