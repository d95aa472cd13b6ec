"""XYZ, PTS and CSV clouds."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ...cloud import Table
from ...errors import InputError
from ..columns import (
    DEGREES,
    UNIT,
    Columns,
    axis_names,
    flattened,
    free_name,
    name_columns,
    names_axes,
    plain_name,
)
from ..limits import check_count
from ..sheets import Sheet, read_sheet

_METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    **dict.fromkeys(("ftus", "usft"), 1200 / 3937),
    **{"km": 1000.0, "cm": 0.01, "mm": 0.001, "in": 0.0254},
}
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])")


def read(path: Path) -> Table:
    """Columns by their header row, or by position if there is none."""
    sheet, pts = read_sheet(path, names_axes), path.suffix.lower() == ".pts"
    count = len(sheet.lines)
    check_count(sum(sheet.counts) if pts and sheet.counts else count, count, count)
    columns = _by_name(sheet, sheet.names) if sheet.names else _by_position(sheet, pts)
    axes = axis_names(columns)
    columns.update({name: sheet.numbers(list(columns).index(name)) for name in axes})
    missing = sum(np.isnan(columns[name]).astype(int) for name in axes)
    if count and np.asarray(missing)[-1] in (1, 2):
        raise InputError(f"line {sheet.lines[-1]}, the last, lacks a coordinate: it is cut off")
    x, y, z = (_unit(name) for name in axes)
    across = x or y or z or 1.0
    return Table(columns, "text", metres=(across, y or across, z or across))


def write(path: Path, table: Table) -> None:
    """Save under a header row: with commas in a `.csv`, tabs in a `.tsv`, and else spaces."""
    frame = pd.DataFrame({_inert(name): _cells(a) for name, a in flattened(table.columns).items()})
    separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), " ")
    frame.to_csv(path, sep=separator, na_rep="nan", index=False, errors="surrogateescape")


def _by_name(sheet: Sheet, names: list[str]) -> Columns:
    plain = [plain_name(name) for name in names]
    for axis in map(plain_name, axis_names(names)):
        if plain.count(axis) > 1:
            raise InputError(f"more than one column is named {axis}")
    columns: Columns = {}
    for index, (name, values) in enumerate(zip(names, sheet.columns, strict=True)):
        columns[free_name(name or f"column_{index + 1}", columns)] = values
    return columns


def _by_position(sheet: Sheet, pts: bool) -> Columns:
    first = sheet.numbers(0)
    if len(sheet.columns) > 3 and len(first) > 3 and (np.diff(first) == 1).all():
        raise InputError("column 1 counts the rows, so add a header row that names x, y and z")
    return name_columns(sheet.columns, intensity_first=pts)


def _unit(name: str) -> float | None:
    """Metres in the unit that a name such as `X (mm)` or `z_ft` states."""
    if (stated := UNIT.search(name.lower())) is None:
        return None
    unit = (stated[1] or stated[2]).strip()
    if unit in ("deg", "degree", "degrees", "°"):
        raise InputError(DEGREES)
    if unit not in _METRES:
        raise InputError(f"column {name!r} has an unknown unit: use m, cm, mm, km, ft, ftUS or in")
    return _METRES[unit]


def _cells(values: np.ndarray) -> pd.Series:
    if values.dtype.kind in "fiu":
        return pd.Series(values)
    return pd.Series(["" if pd.isna(cell) else _inert(str(cell)) for cell in values], dtype=object)


def _inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return _FORMULA.sub("'", text)
