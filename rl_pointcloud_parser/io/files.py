"""Read and write a cloud in any of the formats, chosen by the file's suffix."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np

from ..atomic import replacing
from ..cloud import Cloud, Table
from ..errors import InputError
from ..guard import protect
from .columns import DEGREES, to_cloud, to_table
from .hints import NO_HINTS, Hints
from .limits import MAX_FILE_BYTES, TOO_LARGE

# Each format is the module of its name, loaded on use: together their libraries take a second.
_FORMATS = {
    ".las": "las",
    ".laz": "las",
    ".pcd": "pcd",
    ".ply": "ply",
    ".npy": "npy",
    ".bin": "kitti",
    **dict.fromkeys((".csv", ".tsv", ".xyz", ".txt", ".asc", ".pts"), "text"),
}
CLOUD_SUFFIXES = tuple(_FORMATS)
# .bin and .pts have a fixed layout, with no room for a label.
WRITTEN_SUFFIXES = tuple(suffix for suffix in _FORMATS if suffix not in (".bin", ".pts"))
_TABLES = ("poses", "times", "calib", "classes", "boxes")


def read_cloud(
    path: str | Path, columns: str | Sequence[str] | None = None, crs: str | None = None
) -> Cloud:
    """Read every row of a file, in its stored order and frame, in metres.

    Args:
        columns: Names for the columns of a text file or a plain array, such as "id,y,x,z".
        crs: In place of a LAS file's own, such as "EPSG:32633"; or "none" for plain metres.

    Raises:
        InputError: The file is missing, damaged, in degrees, or not a point cloud.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    protect(path)
    read, hints = _function(path, "read", CLOUD_SUFFIXES), Hints.of(columns, crs)
    with _reading(path):
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(
                f"{size:,} bytes are over the limit of {MAX_FILE_BYTES:,}: {TOO_LARGE}"
            )
        return _checked(read(path, hints))


def field_names(path: Path) -> set[str]:
    """Of a file that is looked at, and is no input."""
    with _reading(path):
        if is_las(path):
            return _function(path, "field_names", CLOUD_SUFFIXES)(path)
        return set(_function(path, "read", CLOUD_SUFFIXES)(path, NO_HINTS).columns)


def is_las(path: Path) -> bool:
    """Whether a path names a LAS or LAZ file, which alone can be read and written in parts."""
    return _FORMATS.get(path.suffix.lower()) == "las"


def count_points(path: Path) -> int:
    """Of a LAS or LAZ file, without reading them."""
    with _reading(path):
        return _function(path, "count_points", CLOUD_SUFFIXES)(path)


def read_parts(path: Path, hints: Hints = NO_HINTS, size: int = 1_000_000) -> Iterator[Cloud]:
    """What `read_cloud` gives of a LAS or LAZ file, `size` rows at a time."""
    protect(path)
    with _reading(path):
        yield from map(_checked, _function(path, "read_parts", CLOUD_SUFFIXES)(path, hints, size))


def write_parts(path: Path, parts: Iterable[tuple[Cloud, Mapping[str, np.ndarray]]]) -> None:
    """`write_cloud` for what `read_parts` gave, each with its further fields, into LAS or LAZ."""
    with _writing(path) as draft:
        tables = (to_table(cloud, "las", fields) for cloud, fields in parts)
        _function(path, "write_parts", WRITTEN_SUFFIXES)(draft, tables)


def write_cloud(
    path: str | Path, cloud: Cloud, fields: Mapping[str, np.ndarray] | None = None
) -> None:
    """Write a cloud with all its fields, atomically.

    In the format that it was read from, a cloud keeps its names, types, unit and CRS. In another
    it is written in metres.

    Args:
        path: Its suffix gives the format.
        cloud: Written in its own frame; `pose` is not applied.
        fields: More per-point arrays. A field of the same name is kept as `source_<name>`.

    Raises:
        InputError: The suffix is unknown, or the format cannot hold the cloud.
    """
    path = Path(path).expanduser()
    write = _function(path, "write", WRITTEN_SUFFIXES)
    with _writing(path) as draft:
        write(draft, to_table(cloud, _FORMATS[path.suffix.lower()], fields or {}))


def is_text(path: Path) -> bool:
    """Whether a path has the suffix of a text cloud, which poses and notes have too."""
    return _FORMATS.get(path.suffix.lower()) == "text"


def cloud_files(folder: str | Path, text: bool = True) -> list[Path]:
    """The clouds in a folder, with scan 9 before scan 10.

    Args:
        text: Whether text files count, but for the tables that lie beside scans, such as poses.
    """
    files = [
        path
        for path in Path(folder).iterdir()
        if path.suffix.lower() in _FORMATS and path.is_file() and not path.name.startswith(".")
    ]
    wanted = [f for f in files if not is_text(f) or (text and f.stem.lower() not in _TABLES)]
    return sorted(wanted, key=natural_order)


def natural_order(path: Path) -> list[float | str]:
    """A sort key that reads the numbers in a name as numbers."""
    parts = re.split(r"(\d+(?:\.\d+)?)", path.name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def check_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    """Refuse a file whose suffix is not one of these."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the suffix must be one of {' '.join(suffixes)}")


def _function(path: Path, name: str, suffixes: tuple[str, ...]) -> Callable:
    check_suffix(path, suffixes)
    return getattr(import_module(f".formats.{_FORMATS[path.suffix.lower()]}", __package__), name)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except MemoryError:
        raise
    except Exception as error:  # on damaged data, the libraries raise errors of every kind
        raise InputError(f"{path} cannot be read as {path.suffix}: {_words(error)}") from error


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    with replacing(path) as draft:
        try:
            yield draft
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except (MemoryError, OSError):
            raise
        except Exception as error:  # as they do for a field that they cannot hold, or a full disk
            raise InputError(f"{path} cannot be written: {_words(error)}") from error


def _words(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def _checked(table: Table) -> Cloud:
    cloud = to_cloud(table)
    if _looks_like_degrees(cloud.xyz):
        raise InputError(DEGREES)
    return cloud


def _looks_like_degrees(xyz: np.ndarray) -> bool:
    """Whether x and y are within 180, and span far less than z, as a survey's degrees would."""
    sample = xyz[:: len(xyz) // 1000 + 1]
    sample = sample[np.isfinite(sample).all(axis=1)].astype(np.float64)
    if len(sample) < 50 or not 1 < np.abs(sample[:, :2]).max() <= 180:
        return False
    x, y, z = np.ptp(sample, axis=0)
    return bool(min(x, y) > 0 and max(x, y) < 0.5 and z > 200 * max(x, y))
