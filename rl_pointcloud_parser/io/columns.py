"""Between a `Cloud` and the named columns that every file and message is made of."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np

from ..cloud import Cloud, Table
from ..errors import InputError

Columns = dict[str, np.ndarray]

REPROJECT = (
    "reproject the cloud to a CRS in metres, such as its UTM zone (pdal translate IN OUT "
    "reprojection --filters.reprojection.out_srs=EPSG:326xx)"
)
DEGREES = f"x and y are longitude and latitude, not lengths: {REPROJECT}"
NAME_THEM = "name the columns in order, as `columns` id,y,x,z does, or in a header row"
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
# Readers of PCD and PLY expect 8 bits, so deeper colour lies beside that.
_DEEP = ("red16", "green16", "blue16")
_OTHERS = (  # what else a header may name, in lower case
    *("id", "no", "nr", "num", "number", "pt", "pid", "point", "name", "index", "idx", "code"),
    *("t", "time", "timestamp", "stamp", "gpstime", "n", "e", "h", "el", "px", "py", "pz"),
    *("range", "distance", "azimuth", "ring", "row", "col", "lat", "lon", "long", "alt"),
)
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


def names_columns(words: list[str]) -> bool:
    """Whether a comment, if it has a word for each column, is their header."""
    known = {*chain(*_AXES, *_CHANNELS, _INTENSITY, _OTHERS)}
    return 2 * sum(plain_name(word) in known for word in words) >= len(words)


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
    rgb, intensity, withheld = take_colour(fields), _take_intensity(fields), table.withheld
    if withheld is None and (flag := _numeric(fields, ("withheld",))):  # from a converted LAS
        withheld = fields[flag] == 1
    # Formats with fixed fields, and sensors that lack one, fill it with zeros.
    return Cloud(
        xyz,
        rgb=rgb if rgb is not None and rgb.any() else None,
        intensity=intensity,
        fields=fields,
        source=table,
        withheld=withheld if withheld is not None and withheld.any() else None,
    )


def to_table(cloud: Cloud, format: str, added: Mapping[str, np.ndarray]) -> Table:
    """The columns that save a cloud in a format, as they were stored if it came from that format.

    A column whose name is in `added` is kept as `source_<name>`.
    """
    source = cloud.source
    if source is None or source.format != format:
        if source is not None and source.metres != (1, 1, 1):
            logger.warning("a change of format drops the input's unit, so the output is in metres")
        if source is not None and source.crs:
            logger.warning("only LAS and LAZ hold a CRS, so this cloud's file has none")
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
        held = "text" if values.dtype.kind in "OSU" else values.dtype
        raise InputError(f"field {name!r} holds {held}, which only a .csv file can keep")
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


def _numeric(fields: Columns, spellings: Iterable[str]) -> str | None:
    scalars = (name for name, a in fields.items() if a.ndim == 1 and a.dtype.kind in "fiu")
    return find(scalars, spellings)


def _take_intensity(fields: Columns) -> np.ndarray | None:
    """Remove and give the first such column that is not all zeros, as LAS's own often is."""
    names = [name for spelling in _INTENSITY if (name := _numeric(fields, (spelling,)))]
    for name in names:
        if (values := fields.pop(name)).any():
            return values.astype(values.dtype.newbyteorder("="))
    return None


def take_colour(fields: Columns) -> np.ndarray | None:
    """Remove the colour columns, and give them as (N, 3) uint8."""
    if (rgb := _take_stored_colour(fields)) is None or rgb.dtype == np.uint8:
        return rgb
    # The type does not give the depth: LAS files keep 8, 12 or 16 bits in 16-bit fields.
    top = rgb.max(initial=0)
    if top > 255:
        rgb = rgb // (16 if top < 4096 else 256)
    elif rgb.dtype.kind == "f" and top <= 1:
        rgb = np.rint(rgb * 255)
    return rgb.clip(0, 255).astype(np.uint8)


def _take_stored_colour(fields: Columns) -> np.ndarray | None:
    rgb = None
    if (name := _numeric(fields, _PACKED)) and fields[name].itemsize == 4:
        rgb = unpack_rgb(fields.pop(name))
    for channels in ([] if rgb is not None else _CHANNELS, [(name,) for name in _DEEP]):
        if len(names := [name for each in channels if (name := _numeric(fields, each))]) == 3:
            rgb = np.nan_to_num(np.stack([fields.pop(name) for name in names], axis=1))
    return rgb


def _deep_colour(cloud: Cloud) -> np.ndarray | None:
    """(N, 3) uint16, if the cloud's colour is still its source's and was finer than 8 bits."""
    stored = cloud.source.columns if cloud.source else {}
    if (rgb := _take_stored_colour(dict(stored))) is None or rgb.dtype == np.uint8:
        return None
    if rgb.dtype.kind == "f" and rgb.max(initial=0) <= 1:
        deep = (np.abs(rgb * 255 - np.rint(rgb * 255)) > 0.15).any()  # more than rounded digits
        rgb = np.rint(rgb * 65535.0)
    else:
        deep = rgb.max(initial=0) > 255 and (rgb % 256).any() and (rgb % 257).any()
    same = deep and np.array_equal(take_colour(dict(stored)), cloud.rgb)  # type: ignore[arg-type]
    return rgb.clip(0, 65535).astype(np.uint16) if same else None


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
        columns |= _colour_columns(cloud, cloud.rgb, source.format)
    if cloud.intensity is not None:
        columns["intensity"] = cloud.intensity
    return columns | {free_name(name, columns): a for name, a in cloud.fields.items()}


def _colour_columns(cloud: Cloud, rgb: np.ndarray, format: str) -> Columns:
    deep = None if format == "pointcloud2" else _deep_colour(cloud)
    beside = {} if deep is None else dict(zip(_DEEP, deep.T, strict=True))
    if format in ("pcd", "pointcloud2"):
        return {"sensor_rgb" if "rgb" in cloud.fields else "rgb": pack_rgb(rgb), **beside}
    if deep is not None and format != "ply":
        rgb, beside = deep, {}
    elif format == "las":
        rgb = rgb.astype(np.uint16) * 257
    return dict(zip(("red", "green", "blue"), rgb.T, strict=True)) | beside
