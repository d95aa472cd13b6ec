"""Between a `Cloud` and the named columns that every file and message is made of."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..cloud import Cloud, Table
from ..errors import InputError

Columns = dict[str, np.ndarray]

DEGREES = (
    "x and y are longitude and latitude, not lengths: reproject the cloud to a CRS in metres, "
    "such as its UTM zone (pdal translate IN OUT reprojection "
    "--filters.reprojection.out_srs=EPSG:326xx)"
)
UNIT = re.compile(r"[(\[](.+)[)\]]|[_ ](mm|cm|m|ft)$")  # as in "x (mm)" and "x_mm"
# Each role's spellings, as `plain_name` gives them, in order of preference.
_AXES = (
    ("x", "easting", "east", "pointx", "posx", "xcoord", "points0"),
    ("y", "northing", "north", "pointy", "posy", "ycoord", "points1"),
    ("z", "elevation", "elev", "height", "altitude", "pointz", "posz", "zcoord", "points2"),
)
_CHANNELS = (
    ("red", "r", "diffusered", "rf"),
    ("green", "g", "diffusegreen", "gf"),
    ("blue", "b", "diffuseblue", "bf"),
)
# In a labelled cloud `rgb` shows the class, and the sensor's own colour moves aside.
_PACKED = ("sensorrgb", "rgb", "rgba")
_INTENSITY = ("intensity", "intensities", "i", "reflectance", "remission")

logger = logging.getLogger(__name__)


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """A column's name without case, punctuation, a unit or CloudCompare's prefix."""
    return re.sub(r"^scalar_|[\W_]", "", UNIT.sub("", name.strip().lower()))


def find(names: Iterable[str], spellings: Iterable[str]) -> str | None:
    """The name that matches the earliest of these spellings; None if none does."""
    plain = {plain_name(name): name for name in reversed(list(names))}
    return next((plain[spelling] for spelling in spellings if spelling in plain), None)


def names_axes(names: list[str]) -> bool:
    """Whether a row of words names at least two coordinates, as a header does and a title not."""
    spellings = (*_AXES, ("latitude", "lat"), ("longitude", "lon", "long"))
    return sum(find(names, each) is not None for each in spellings) >= 2


def axis_names(names: Iterable[str]) -> list[str]:
    """The names of the x, y and z columns."""
    names = list(names)
    found = [find(names, spellings) for spellings in _AXES]
    if None in found[:2] and find(names, ("latitude", "lat")):
        raise InputError(DEGREES)
    if missing := [axis for axis, name in zip("xyz", found, strict=True) if name is None]:
        raise InputError(f"no field {' or '.join(missing)} among {', '.join(names) or 'none'}")
    return [name for name in found if name]


def pack_rgb(rgb: np.ndarray) -> np.ndarray:
    """(N, 3) uint8 as the (N,) float32 whose bits are 0x00RRGGBB, which PCL and RViz read."""
    packed = np.zeros((len(rgb), 4), np.uint8)
    for channel in range(3):
        packed[:, 2 - channel] = rgb[:, channel]
    return packed.view("<f4")[:, 0]


def unpack_rgb(packed: np.ndarray) -> np.ndarray:
    """(N, 3) uint8 from four-byte colours. Only bits move: as floats, many colours are NaN."""
    bits = packed.view(packed.dtype.str[0] + "u4").astype("<u4").view(np.uint8).reshape(-1, 4)
    return np.stack([bits[:, 2], bits[:, 1], bits[:, 0]], axis=1)


def to_cloud(table: Table) -> Cloud:
    """Pick position, colour and intensity out of a table; the other columns become fields."""
    fields = dict(table.columns)
    axes = [fields.pop(name) for name in axis_names(fields)]
    if any(axis.ndim != 1 or axis.dtype.kind not in "fiu" for axis in axes):
        raise InputError("x, y and z must each be one number a point")
    single = table.metres == (1, 1, 1) and all(axis.dtype.str[1:] == "f4" for axis in axes)
    xyz = np.empty((len(table), 3), np.float32 if single else np.float64)
    for index, axis in enumerate(axes):
        xyz[:, index] = axis
    if table.metres != (1, 1, 1):
        xyz *= table.metres
    rgb, intensity = take_colour(fields), _take(fields, _INTENSITY)
    if intensity is not None:
        intensity = intensity.astype(intensity.dtype.newbyteorder("="))
    # Formats with fixed fields, and sensors that lack one, fill it with zeros.
    return Cloud(
        xyz,
        rgb=rgb if rgb is not None and rgb.any() else None,
        intensity=intensity if intensity is not None and intensity.any() else None,
        fields=fields,
        source=table,
    )


def to_table(cloud: Cloud, format: str, added: Mapping[str, np.ndarray]) -> Table:
    """The columns that save a cloud in a format, as they were stored if it came from that format.

    A column whose name is in `added` is kept as `source_<name>`.
    """
    source = cloud.source
    if source is None or source.format != format:
        if source is not None and source.metres != (1, 1, 1):
            logger.warning("a change of format drops the input's unit, so the output is in metres")
        source = Table({}, format)
    columns = _stored_columns(cloud, source) or _fresh_columns(cloud, source)
    for name, values in added.items():
        if len(values) != len(cloud):
            raise InputError(f"field {name!r} has {len(values)} rows, but xyz has {len(cloud)}")
        if name in columns:
            aside = free_name(name, columns)
            columns = {aside if key == name else key: old for key, old in columns.items()}
        columns[name] = values
    columns = {name: np.asarray(values) for name, values in columns.items()}
    for name, values in columns.items():
        if values.dtype in (np.bool_, np.float16):  # which no format has
            columns[name] = values.astype(np.uint8 if values.dtype == np.bool_ else np.float32)
    return replace(source, columns=columns)


def free_name(name: str, taken: Iterable[str]) -> str:
    """`name`, with `source_` put before it until it is not among `taken`."""
    taken = set(taken)
    while name in taken:
        name = f"source_{name}"
    return name


def numeric_name(name: str, values: np.ndarray) -> str:
    """A column's name as one ASCII word, for a binary format. A column of text is refused."""
    if values.dtype.kind not in "fiu":
        raise InputError(f"field {name!r} holds text, which only a .csv file can keep")
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)


def to_records(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Numeric columns as one packed little-endian record array."""
    layout: dict[str, tuple[np.dtype, tuple[int, ...]]] = {}
    for name, values in columns.items():
        word = free_name(numeric_name(name, values), layout)
        layout[word] = values.dtype.newbyteorder("<"), values.shape[1:]
    records = np.empty(len(values), [(word, *kind) for word, kind in layout.items()])
    for word, values in zip(layout, columns.values(), strict=True):
        records[word] = values
    return records


def from_records(records: np.ndarray) -> Columns:
    """Views of a record array's fields."""
    return {name: records[name] for name in records.dtype.names or ()}


def flattened(columns: Columns) -> Columns:
    """Split each (N, k) column into `name_0`, `name_1`, ..., for formats that have only scalars."""
    flat = {}
    for name, values in columns.items():
        if values.ndim == 1:
            flat[name] = values
        else:
            flat.update({f"{name}_{index}": part for index, part in enumerate(values.T)})
    return flat


def name_columns(arrays: list[np.ndarray], intensity_first: bool = False) -> Columns:
    """Name columns that have no header: x y z, then intensity and colour where their values tell.

    `intensity_first` says that the format puts intensity before colour, as PTS does.
    """
    if len(arrays) < 3:
        raise InputError(f"a point needs x, y and z, but rows have {len(arrays)} columns")
    names = ["x", "y", "z", *(f"column_{index + 1}" for index in range(3, len(arrays)))]
    starts = [start for start in (3, 4) if _is_colour(arrays[start : start + 3])]
    if len(starts) == 2 and not intensity_first:
        logger.warning("colour may begin in column 4 or 5, so it is not used: add a header row")
    elif starts:
        names[starts[-1] : starts[-1] + 3] = "red", "green", "blue"
    if len(arrays) in (4, 5) or names[4:5] == ["red"]:
        names[3] = "intensity"
    return dict(zip(names, arrays, strict=True))


def _is_colour(arrays: list[np.ndarray]) -> bool:
    if len(arrays) < 3 or any(array.dtype.kind not in "fiu" for array in arrays):
        return False
    values = np.stack(arrays, axis=1)
    if not ((values >= 0) & (values <= 65535)).all():
        return False
    if (values <= 1).all():
        return not np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01)  # normals
    return bool((values % 1 == 0).all())


def _numeric(fields: Columns, spellings: Iterable[str]) -> str | None:
    scalars = (name for name, a in fields.items() if a.ndim == 1 and a.dtype.kind in "fiu")
    return find(scalars, spellings)


def _take(fields: Columns, spellings: Iterable[str]) -> np.ndarray | None:
    name = _numeric(fields, spellings)
    return None if name is None else fields.pop(name)


def take_colour(fields: Columns) -> np.ndarray | None:
    """Remove the colour columns, and give them as (N, 3) uint8."""
    if (name := _numeric(fields, _PACKED)) and fields[name].itemsize == 4:
        return unpack_rgb(fields.pop(name))
    names = [name for spellings in _CHANNELS if (name := _numeric(fields, spellings))]
    if len(names) < 3:
        return None
    rgb = np.nan_to_num(np.stack([fields.pop(name) for name in names], axis=1))
    # The type does not give the depth: many LAS files keep 8-bit colour in 16-bit fields.
    top = rgb.max(initial=0)
    if top > 255:
        rgb = rgb // 256
    elif rgb.dtype.kind == "f" and top <= 1:
        rgb = np.rint(rgb * 255)
    return rgb.clip(0, 255).astype(np.uint8)


def _stored_columns(cloud: Cloud, source: Table) -> Columns | None:
    """The source's own columns, bit for bit, unless the points have been changed since."""
    if not source.columns:
        return None
    stored = to_cloud(source)
    pairs = (cloud.xyz, stored.xyz), (cloud.rgb, stored.rgb), (cloud.intensity, stored.intensity)
    for now, then in pairs:
        if now is not then and (
            now is None or then is None or not np.array_equal(now, then, equal_nan=True)
        ):
            return None
    dropped = stored.fields.keys() - cloud.fields.keys()
    return {name: a for name, a in source.columns.items() if name not in dropped} | cloud.fields


def _fresh_columns(cloud: Cloud, source: Table) -> Columns:
    # Only a LAS header still states the unit once the columns are renamed.
    xyz = cloud.xyz / source.metres if source.format == "las" else cloud.xyz
    columns = dict(zip("xyz", xyz.T, strict=True))
    if cloud.rgb is not None:
        if source.format in ("pcd", "pointcloud2"):
            columns["sensor_rgb" if "rgb" in cloud.fields else "rgb"] = pack_rgb(cloud.rgb)
        else:
            rgb = cloud.rgb.astype(np.uint16) * 257 if source.format == "las" else cloud.rgb
            columns.update(zip(("red", "green", "blue"), rgb.T, strict=True))
    if cloud.intensity is not None:
        columns["intensity"] = cloud.intensity
    return columns | {free_name(name, columns): a for name, a in cloud.fields.items()}
