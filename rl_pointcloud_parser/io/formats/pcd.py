"""PCL's PCD, in all three encodings, through pypcd4."""

import logging
import re
import struct
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Literal

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from ...cloud import Table
from ...errors import InputError
from ..columns import Columns, from_records, to_records
from ..hints import Hints
from ..limits import check_count

_TYPES: dict[str, Literal["F", "U", "I"]] = {"f": "F", "u": "U", "i": "I"}
_PADDING = "#$%&~~"  # how pypcd4 begins its name for a field called "_"
_DATA_LINE = re.compile(rb"(?i)[\r\n][ \t]*DATA[ \t]+\w+[ \t]*(\r\n|\n|\r|$)")
_LZF_RATIO = 88  # the most that LZF can shrink data: 264 bytes to 3
_TOLERANCE = 0.0005  # metres that a coordinate may move, in float32

logger = logging.getLogger(__name__)


def read(path: Path, _: Hints) -> Table:
    """Every field but padding. A field with a COUNT of k is one (N, k) column."""
    header, body = _split(path.read_bytes())
    records = _read_points(header, body)
    parts = iter(from_records(records).values())
    columns = {}
    for name, count in zip(header.fields, header.count, strict=True):
        group = [next(parts) for _part in range(count)]
        if name.startswith(_PADDING):
            continue
        if count == 1:
            columns[name] = group[0]
        elif header.data == Encoding.BINARY_COMPRESSED:
            # PCL keeps a point's k values together, where pypcd4 cuts the block into k columns.
            columns[name] = np.concatenate(group).reshape(-1, count)
        else:
            columns[name] = np.stack(group, axis=1)
    return Table(columns, "pcd", header, shape=(header.height, header.width))


def write(path: Path, table: Table) -> None:
    """Save as binary, with the rows, columns and viewpoint that the cloud came with."""
    own = isinstance(table.header, MetaData)
    records = to_records(table.columns if own else _as_pcl_reads(table.columns))
    columns = from_records(records)
    organised = table.shape and table.shape[0] * table.shape[1] == len(records)
    height, width = table.shape if table.shape and organised else (1, len(records))
    header = MetaData(
        fields=tuple(columns),
        size=tuple(values.itemsize for values in columns.values()),
        type=tuple(_TYPES[values.dtype.kind] for values in columns.values()),
        count=tuple(int(np.prod(values.shape[1:])) for values in columns.values()),
        points=len(records),
        width=width,
        height=height,
    )
    if isinstance(table.header, MetaData):
        header.viewpoint = table.header.viewpoint
    PointCloud(header, records).save(path, Encoding.BINARY)


def _as_pcl_reads(columns: Columns) -> Columns:
    """PCL matches x, y, z and intensity only as float32, and Open3D reads no 8-byte number."""
    narrow = dict(columns)
    with np.errstate(all="ignore"):  # what does not fit is found by comparing
        for name, values in columns.items():
            if values.dtype.kind in "iu" and values.itemsize == 8:
                narrow[name] = (
                    values.astype("i4") if (values.astype("i4") == values).all() else values
                )
        if "intensity" in columns and columns["intensity"].dtype.kind in "fiu":
            narrow["intensity"] = columns["intensity"].astype(np.float32)
        single = {axis: columns[axis].astype(np.float32) for axis in "xyz"}
        if not any((np.abs(single[axis] - columns[axis]) > _TOLERANCE).any() for axis in "xyz"):
            return narrow | single
    logger.warning(
        "points this far from the origin need 8-byte coordinates, which PCL and Open3D do not "
        "read from a PCD file: for those, write PLY"
    )
    return narrow


def _split(data: bytes) -> tuple[MetaData, bytes]:
    """The header, and the points after it."""
    last = _DATA_LINE.search(data, endpos=1 << 20)
    end = last.end() if last else 1 << 10
    lines = (line.split() for line in data[:end].decode("utf-8-sig", "replace").splitlines())
    entries = {words[0].upper(): " ".join(words[1:]) for words in lines if words}
    if missing := [key for key in ("FIELDS", "SIZE", "TYPE", "DATA") if not entries.get(key)]:
        raise InputError(f"its header has no {' or '.join(missing)} line, as a PCD file does")
    # Files older than version 0.7 are the same but for lines that they leave out.
    entries.update(VERSION="0.7", DATA=entries["DATA"].lower(), TYPE=entries["TYPE"].upper())
    entries.setdefault("COUNT", "1 " * len(entries["FIELDS"].split()))
    entries.setdefault("WIDTH", entries.get("POINTS", "0"))
    entries.setdefault("POINTS", str(int(entries["WIDTH"]) * int(entries.get("HEIGHT", 1))))
    header = MetaData.parse_header([f"{key} {words}" for key, words in entries.items()])
    if not len(header.fields) == len(header.size) == len(header.type) == len(header.count):
        raise InputError("its header's FIELDS, SIZE, TYPE and COUNT differ in length")
    if sum(header.count) > 1 << 16:
        raise InputError(f"its header claims {sum(header.count):,} values a point")
    return header, data[end:]


def _read_points(header: MetaData, body: bytes) -> np.ndarray:
    dtype = header.build_dtype()
    if header.data == Encoding.ASCII:
        rows = [row for row in body.replace(b",", b" ").splitlines() if row.strip()]
        check_count(header.points, len(rows), len(rows))
        return np.loadtxt(rows, dtype, ndmin=1) if rows else np.empty(0, dtype)
    if header.data == Encoding.BINARY:
        # PCL's writer leaves up to a page of zeros after the last point.
        filled = len(body) if len(body) - header.points * dtype.itemsize > 1 << 16 else None
        least = (filled or len(body.rstrip(b"\0\r\n"))) // dtype.itemsize
        check_count(header.points, least, len(body) // dtype.itemsize)
    elif header.points:
        packed, unpacked = struct.unpack_from("<II", body.ljust(8, b"\xff"))
        if packed > len(body) - 8 or unpacked > packed * _LZF_RATIO:
            raise InputError("its compressed block is shorter than it claims: the file is cut off")
        check_count(header.points, unpacked // dtype.itemsize, unpacked // dtype.itemsize)
    return PointCloud.from_fileobj(
        BufferedReader(BytesIO(header.compose_header().encode() + body))
    ).pc_data
