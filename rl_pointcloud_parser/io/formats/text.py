"""XYZ, PTS and CSV clouds."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ...cloud import Table
from ...errors import InputError
from ..columns import (
    DEGREES,
    NAME_THEM,
    UNIT,
    Columns,
    axis_names,
    flattened,
    free_name,
    names_axes,
    names_columns,
    plain_name,
)
from ..headerless import name_columns
from ..hints import Hints
from ..limits import check_count
from ..sheets import Sheet, read_sheet

_METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    **dict.fromkeys(("ftus", "usft"), 1200 / 3937),
    **{"km": 1000.0, "cm": 0.01, "mm": 0.001, "in": 0.0254},
}
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])(?![-+][\d.,]*\d\.?([eE][-+]?\d+)?\Z)")  # no number is one


def read(path: Path, hints: Hints) -> Table:
    """Columns by their header row, or by position if there is none."""
    sheet, pts = read_sheet(path, names_axes), path.suffix.lower() == ".pts"
    count = len(sheet.lines)
    check_count(sum(sheet.counts) if pts and sheet.counts else count, count, count)
    columns = _named(sheet, hints.columns, pts)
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


def _named(sheet: Sheet, given: tuple[str, ...], pts: bool) -> Columns:
    header = sheet.names or sheet.unknown_header
    if given:
        columns = name_columns(sheet.columns, given)
        rest = [free_name(name, given) for name in header[len(given) :]]
        return _by_name(sheet, [*given, *rest]) if header else columns
    if header and (sheet.names or not sheet.commented or names_columns(header)):
        try:
            axis_names(header)
        except InputError as error:
            if str(error) == DEGREES:
                raise
            raise InputError(f"its header row has {error}: {NAME_THEM}") from error
        return _by_name(sheet, header)
    # As numbers, so that leading zeros hide no count, and a damaged cell is named as such.
    first = sheet.columns[0] if _all_text(sheet.columns[0]) else sheet.numbers(0)
    return name_columns([first, *sheet.columns[1:]], intensity_first=pts)


def _all_text(cells: np.ndarray) -> bool:
    return cells.dtype == object and bool(np.isnan(pd.to_numeric(cells, errors="coerce")).all())


def _by_name(sheet: Sheet, names: list[str]) -> Columns:
    plain = [plain_name(name) for name in names]
    for axis in map(plain_name, axis_names(names)):
        if plain.count(axis) > 1:
            raise InputError(f"more than one column is named {axis}")
    columns: Columns = {}
    for index, (name, values) in enumerate(zip(names, sheet.columns, strict=True)):
        columns[free_name(name or f"column_{index + 1}", columns)] = values
    return columns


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
