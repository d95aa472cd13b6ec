"""The PointCloud2 codec. It reads attributes only, so rclpy's and rosbags' messages both serve."""

from array import array
from collections.abc import Iterator, Mapping

import numpy as np

from ..cloud import Cloud, Table
from ..errors import InputError
from .columns import from_records, pack_rgb, to_cloud
from .limits import MAX_MESSAGE_BYTES, MAX_MESSAGE_POINTS
from .messages import PointCloud2
from .point_times import point_times
from .transforms import frame_name, stamp_of

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"

# PointField's datatypes. Releases after Kilted add the last three, so they are only read.
_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "u1"), 1))
_CODES = {kind: code for code, kind in _TYPES.items() if code <= 8}
_LABELLED = {"rgb", "label", "instance", "confidence"}  # the fields of `labeled_points`


def decode(message: PointCloud2) -> Cloud:
    """Every row of a message, in order, whatever its layout. Only x, y and z are required.

    `is_dense` is not trusted: ask `Cloud.valid`. The cloud's `fields` are views of the message.

    Raises:
        InputError: The message contradicts itself, lacks x, y or z, or is past the limits.
    """
    shape = int(message.height), int(message.width)
    table = Table(from_records(_records(message, *shape)), "pointcloud2", shape=shape)
    cloud = to_cloud(table)
    cloud.stamp = stamp_of(message.header.stamp)
    cloud.frame = frame_name(message.header.frame_id)
    cloud.times = point_times(cloud)
    if table.columns.keys() >= _LABELLED and "sensor_rgb" not in table.columns:
        cloud.rgb, cloud.fields["rgb"] = None, table.columns["rgb"]  # the colours of the classes
    if cloud.intensity is not None and cloud.intensity.dtype == np.float32:
        # With a grey texture, RealSense declares a float and writes only its first byte.
        bits = cloud.intensity.view(np.uint32)
        if bits.max() < 256:
            cloud.intensity = bits.astype(np.uint8)
    return cloud


def encode(
    columns: Mapping[str, np.ndarray], shape: tuple[int, int] | None = None
) -> dict[str, object]:
    """Every field of a PointCloud2 but its header, laid out as RViz and PCL need it.

    Args:
        columns: (N,) or (N, k) arrays. `xyz` becomes x, y and z in float32, and an (N, 3) column
            named `rgb` or `*_rgb` is packed. 64-bit integers become float64.
        shape: Height and width of an organised cloud; one row if not given.
    """
    parts = dict(_parts(columns))
    count = len(next(iter(parts.values()))[0])
    height, width = shape or (1, count)
    if {height * width, *(len(values) for values, _ in parts.values())} != {count}:
        raise InputError(f"every column must have {height} x {width} rows")
    # Aligned fields are twice as quick to read, and C++ consumers on ARM may require them.
    layout = np.dtype([(name, kind, a.shape[1:]) for name, (a, kind) in parts.items()], align=True)
    # rclpy checks any other container byte by byte, so the points are written straight into this.
    data = array("B", [0]) * (count * layout.itemsize)
    records = np.frombuffer(data, layout)
    with np.errstate(over="ignore"):
        for name, (values, _) in parts.items():
            records[name] = values
    fields = [
        {
            "name": name,
            "offset": layout.fields[name][1],  # type: ignore[index]
            "datatype": _CODES[kind[1:]],
            "count": layout[name].itemsize // layout[name].base.itemsize,
        }
        for name, (_, kind) in parts.items()
    ]
    return {
        "height": int(height),
        "width": int(width),
        "fields": fields,
        "is_bigendian": False,
        "point_step": layout.itemsize,
        "row_step": int(width) * layout.itemsize,
        "data": data,
        "is_dense": False,  # true would promise that no point is invalid
    }


def _parts(columns: Mapping[str, np.ndarray]) -> Iterator[tuple[str, tuple[np.ndarray, str]]]:
    """Each field's name, values and type on the wire."""
    for name, values in columns.items():
        values = np.asarray(values)
        if name == "xyz":
            yield from ((axis, (a, "<f4")) for axis, a in zip("xyz", values.T, strict=True))
        elif name.split("_")[-1] == "rgb" and values.shape[1:] == (3,):
            yield name, (pack_rgb(values), "<f4")
        elif values.dtype.kind in "fiub":
            kind = values.dtype.str[1:].replace("b", "u")
            yield name, (values, f"<{kind if kind in _CODES else 'f8'}")
        else:
            raise InputError(f"field {name!r} holds {values.dtype}, and a cloud holds only numbers")


def _records(message: PointCloud2, height: int, width: int) -> np.ndarray:
    count, step, size = height * width, int(message.point_step), len(message.data)
    if count > MAX_MESSAGE_POINTS or size > MAX_MESSAGE_BYTES:
        raise InputError(
            f"a cloud of {count:,} points in {size:,} bytes is over the limit of "
            f"{MAX_MESSAGE_POINTS:,} points and {MAX_MESSAGE_BYTES:,} bytes"
        )
    if count == 0 and size == 0:
        try:
            return np.empty(0, _layout(message))
        except InputError:  # a sensor that is starting up sends no fields at all
            return np.empty(0, [(axis, "f4") for axis in "xyz"])
    data = np.frombuffer(message.data, np.uint8)
    # Several drivers get row_step wrong, so it counts only when the rows are really padded.
    if size != count * step:
        row = int(message.row_step)
        if count == 0 or row < width * step or size != height * row:
            raise InputError(
                f"the cloud has {size:,} bytes of data, but {height} x {width} points of {step} "
                f"bytes need {count * step:,} (row_step is {row})"
            )
        data = data.reshape(height, row)[:, : width * step].reshape(-1)
    records = np.frombuffer(np.ascontiguousarray(data), _layout(message))
    return records.astype(records.dtype.newbyteorder("=")) if message.is_bigendian else records


def _layout(message: PointCloud2) -> np.dtype:
    """The type of one point. A field that cannot be read is left out, unless it is x, y or z."""
    order, step = ">" if message.is_bigendian else "<", int(message.point_step)
    if step > MAX_MESSAGE_BYTES:
        raise InputError(f"point_step is {step:,} bytes, which no message can hold")
    fields: dict[str, tuple[np.dtype, int]] = {}
    for field in message.fields:
        kind, count = _TYPES.get(field.datatype), max(int(field.count), 1)
        if kind and field.offset + int(kind[1]) * count <= step:
            if field.name.strip("_"):  # PCL names its padding "_"
                shape = (count,) if count > 1 else ()
                fields.setdefault(field.name, (np.dtype((order + kind, shape)), int(field.offset)))
        elif field.name.lower() in ("x", "y", "z"):
            raise InputError(
                f"field {field.name} (datatype {field.datatype} at offset {field.offset}) "
                f"cannot be read from a point of {step} bytes"
            )
    if not {name.lower() for name in fields} >= set("xyz"):
        raise InputError(
            f"the cloud needs fields x, y and z, and has {', '.join(fields) or 'none'}"
        )
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": step})
