"""LAS and LAZ 1.2 to 1.4, through laspy."""

import copy
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy.header import Version

from ...cloud import Table, is_valid
from ...errors import InputError
from ..columns import Columns, flattened, free_name, numeric_name, plain_name
from ..hints import Hints
from ..limits import MAX_FILE_POINTS, MAX_STREAMED_POINTS, check_count
from .crs import Reference, reference_of, replace_crs

_MOST_STEPS = 2**31 - 2  # steps from the offset that a stored coordinate can hold
_NAME_LENGTH, _MOST_EXTRA = 32, 341
_VLR_BYTES, _EVLR_BYTES = 54, 60  # the size of each kind of record's own header
_NOISE = (7, 18)  # the codes of low and high noise
_SORTED_ONLY = (0, 1, 2, *_NOISE)  # what a filter for ground and noise leaves
_PROJECTED = 1e4  # coordinates beyond this are a map's
_RETURNS = ("return_number", "number_of_returns")  # which count from 1
_STATES_RANGE = 0b110  # an extra dimension's flags for its minimum and maximum


def read(path: Path, hints: Hints) -> Table:
    """Every dimension under laspy's name for it, with x, y and z scaled to the file's unit."""
    with _opened(path, MAX_FILE_POINTS) as reader:
        points = reader.read_points(-1)
        return _table(points, *_believed(reader.header, hints), lambda: True)


def read_parts(path: Path, hints: Hints, size: int) -> Iterator[Table]:
    """The same, `size` points at a time."""
    with _opened(path, MAX_STREAMED_POINTS) as reader:
        header, reference = _believed(reader.header, hints)
        all_sorted = cache(partial(_only_sorted, path, size))
        for points in reader.chunk_iterator(size):
            yield _table(points, header, reference, all_sorted)


def count_points(path: Path) -> int:
    """The header's count, once the data bears it out."""
    with _opened(path, MAX_STREAMED_POINTS) as reader:
        return reader.header.point_count


def field_names(path: Path) -> set[str]:
    """From the header alone."""
    with _opened(path, MAX_STREAMED_POINTS) as reader:
        return set(reader.header.point_format.dimension_names)


def write(path: Path, table: Table) -> None:
    """Save under the table's own header if it has one, else as LAS 1.4."""
    write_parts(path, [table])


def write_parts(path: Path, tables: Iterable[Table]) -> None:
    """Save the parts of one file, which have the same header and columns."""
    parts = map(_to_las, tables)
    first = next(parts)
    compress = path.suffix.lower() == ".laz"
    with laspy.open(path, "w", header=first.header, do_compress=compress) as writer:
        for part in chain([first], parts):
            writer.write_points(part.points)
        # laspy's ranges of the extra dimensions are not those of all the points.
        for record in writer.header.vlrs.get("ExtraBytesVlr"):
            for dimension in record.extra_bytes_structs:
                if dimension.data_type:  # for plain bytes, the same field is their count
                    dimension.options &= ~_STATES_RANGE
        if first.header.version.minor >= 4 and first.header.evlrs:
            writer.write_evlrs(first.header.evlrs)


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[laspy.LasReader]:
    _check_records(path)
    with laspy.open(path) as reader:
        check_count(reader.header.point_count, *_points_held(path, reader.header), limit)
        yield reader


def _believed(header: laspy.LasHeader, hints: Hints) -> tuple[laspy.LasHeader, Reference]:
    if hints.crs is not None:
        replace_crs(header := copy.deepcopy(header), hints.crs)
    return header, reference_of(header)


def _only_sorted(path: Path, size: int) -> bool:
    with laspy.open(path) as reader:
        parts = reader.chunk_iterator(size)
        return all(np.isin(np.asarray(part.classification), _SORTED_ONLY).all() for part in parts)


def _table(
    points: laspy.ScaleAwarePointRecord,
    header: laspy.LasHeader,
    reference: Reference,
    all_sorted: Callable[[], bool],
) -> Table:
    """`all_sorted` says whether the file's other points have only the codes `_SORTED_ONLY`."""
    names = ["x", "y", "z", *list(points.point_format.dimension_names)[3:]]
    columns = {name: np.asarray(points[name]) for name in names}
    withheld, codes = columns["withheld"] > 0, columns["classification"]
    if withheld.any() and header.offsets.any():  # where `_fit_grid` puts a row that was NaN
        lost = withheld & (points.X == 0) & (points.Y == 0) & (points.Z == 0)
        columns |= {axis: np.where(lost, np.nan, columns[axis]) for axis in "xyz"}
    if (noise := np.isin(codes, _NOISE)).any():
        # Robots' data sets keep their own class ids in this field; a survey keeps the standard's.
        is_survey = reference.wkt or np.abs(header.mins + header.maxs).max() / 2 > _PROJECTED
        if is_survey or (np.isin(codes, _SORTED_ONLY).all() and all_sorted()):
            withheld |= noise
    return Table(columns, "las", header, reference.metres, crs=reference.wkt, withheld=withheld)


def _to_las(table: Table) -> laspy.LasData:
    columns = dict(table.columns)
    xyz = np.array([columns.pop(axis) for axis in "xyz"], np.float64).T  # by column, for speed
    source = table.header if isinstance(table.header, laspy.LasHeader) else None
    header = _header(source, coloured="red" in columns)
    held = _fit_grid(header, xyz, keep_grid=source is not None)
    columns = _declare(header, columns, fresh=source is None)
    if source is None:
        numbers = columns.setdefault("return_number", np.ones(len(xyz), np.uint8))
        columns.setdefault("number_of_returns", numbers)
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header))
    las.X, las.Y, las.Z = np.rint((xyz - header.offsets) / header.scales).astype(np.int32).T
    if len(xyz):
        for name, values in columns.items():
            las[name] = values
    if not held.all():
        las.withheld = np.asarray(las.withheld) | ~held
    return las


def _check_records(path: Path) -> None:
    """Refuse counts of variable-length records that laspy would spend hours looking for."""
    with path.open("rb") as file:
        head = file.read(247).ljust(247, b"\0")
    if head[:4] != b"LASF":
        raise InputError("it does not begin with LASF, as a LAS file does")
    start, records = struct.unpack_from("<II", head, 96)
    extended = struct.unpack_from("<I", head, 243)[0] if head[25] >= 4 else 0
    if records * _VLR_BYTES > start or start + extended * _EVLR_BYTES > path.stat().st_size:
        raise InputError("its header lists more records than the file holds: it is cut off")


def _points_held(path: Path, header: laspy.LasHeader) -> tuple[int, int]:
    """The fewest and the most points that the data can hold, whatever the header says."""
    if not header.are_points_compressed:
        ends = [header.start_of_first_evlr, header.start_of_waveform_data_packet_record]
        start, size = header.offset_to_point_data, path.stat().st_size
        end = min([size, *(end for end in ends if end >= start)])
        return (end - start) // header.point_format.size, (size - start) // header.point_format.size
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        layout = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
        try:
            chunks = lazrs.read_chunk_table(file, layout)
        except lazrs.LazrsError as error:
            raise InputError(
                "it has no table of chunks: it is cut off, or from LASzip 1 (convert it by laszip)"
            ) from error
        size = header.point_format.size
        if not (chunks := [(count, length) for count, length in chunks if length >= size]):
            return 0, 0
        before = sum(count for count, _ in chunks[:-1])
        if header.point_format.id < 6:  # the table gives the last chunk as a full one
            return before + 1, before + chunks[-1][0]
        # The newer formats state a chunk's count after its first point.
        file.seek(header.offset_to_point_data + 8 + sum(length for _, length in chunks[:-1]) + size)
        count = before + int.from_bytes(file.read(4), "little")
        return count, count


def _header(source: laspy.LasHeader | None, coloured: bool) -> laspy.LasHeader:
    if source is None:
        header = laspy.LasHeader(version="1.4", point_format=7 if coloured else 6)
        header.global_encoding.wkt = True  # which formats 6 and up require
        return header
    header = copy.deepcopy(source)
    header.version = max(header.version, Version(1, 1))  # laspy reads 1.0, but cannot write it
    header.start_of_waveform_data_packet_record = 0  # an offset into the file that was read
    # A COPC index gives byte offsets, which no longer hold once the points are written again.
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    return header


def _fit_grid(header: laspy.LasHeader, xyz: np.ndarray, keep_grid: bool) -> np.ndarray:
    """Fit the header's scales and offsets to (N, 3) `xyz`, and give (N,) which rows they hold.

    LAS has no NaN, so an invalid row is moved to (0, 0, 0), or to the offsets if that is far.
    """
    finite, valid = np.isfinite(xyz).all(axis=1), is_valid(*xyz.T)
    ends = np.zeros((2, 3))
    if valid.any():
        ends = np.array([(axis.min(), axis.max()) for axis in xyz.T.compress(valid, 1)]).T
    outside = valid.any() and (np.abs(ends - header.offsets) > _MOST_STEPS * header.scales).any()
    if outside or not keep_grid:
        far = np.abs(ends).max() > _MOST_STEPS * 1e-5
        header.offsets = np.rint(ends.mean(axis=0)) if far else np.zeros(3)
        step = max(np.abs(ends - header.offsets).max() / _MOST_STEPS, 1e-6)
        if step > 1e-3:
            raise InputError(
                f"the points span {np.ptp(ends, axis=0).max():.3g} m, more than LAS can hold to "
                "a millimetre: write PCD or PLY"
            )
        header.scales = np.full(3, 10 ** np.ceil(np.log10(step)))
    if (np.abs(header.offsets) <= _MOST_STEPS * header.scales).all():
        xyz[~finite] = 0
        return finite
    xyz[~valid] = header.offsets
    return valid


def _declare(header: laspy.LasHeader, columns: Columns, fresh: bool) -> Columns:
    """Give each column a dimension that holds it exactly, and return them under those names.

    Args:
        fresh: Whether the columns come from another format, where returns may count from 0.
    """
    standard = {plain_name(each.name): each for each in header.point_format.standard_dimensions}
    kept, extra = {}, {}
    for name, values in columns.items():
        dimension = standard.get(plain_name(name))
        fits = dimension and dimension.name not in kept and _fits(values, dimension)
        if dimension and fits and not (fresh and dimension.name in _RETURNS and 0 in values):
            kept[dimension.name] = values.astype(dimension.dtype or np.uint8)
        else:
            extra[name] = values
    # Viewers show only the standard intensity.
    if (
        "intensity" not in kept
        and (values := extra.get("intensity", np.empty(0))).size
        and values.ndim == 1
    ):
        shown = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
        kept["intensity"] = np.interp(shown, (shown.min(), shown.max()), (0, 65535)).astype("u2")
    for dimension in list(header.point_format.extra_dimensions):
        own = extra.get(dimension.name)
        if own is not None and (dimension.is_scaled or own.dtype == dimension.dtype.base):
            kept[dimension.name] = extra.pop(dimension.name)
        else:
            header.remove_extra_dim(dimension.name)
    taken, added = {"x", "y", "z", *header.point_format.dimension_names}, []
    for name, values in flattened(extra).items():
        word = free_name(numeric_name(name, values)[:_NAME_LENGTH], taken)
        added.append(laspy.ExtraBytesParams(word, values.dtype.newbyteorder("<")))
        kept[word] = values
        taken.add(word)
    if len(added) + len(list(header.point_format.extra_dimensions)) > _MOST_EXTRA:
        raise InputError(f"LAS holds up to {_MOST_EXTRA} extra numbers a point: write PCD or PLY")
    header.add_extra_dims(added)
    return kept


def _fits(values: np.ndarray, dimension: laspy.DimensionInfo) -> bool:
    if values.ndim != 1 or values.dtype.kind not in "fiu":
        return False
    if dimension.kind == laspy.DimensionKind.FloatingPoint or values.dtype == dimension.dtype:
        return True
    whole = values.dtype.kind != "f" or (values == np.rint(values)).all()
    return bool(whole and ((values >= dimension.min) & (values <= dimension.max)).all())
