"""NumPy's `.npy` arrays."""

from pathlib import Path

import numpy as np

from ...cloud import Table
from ...errors import InputError
from ..columns import from_records, to_records
from ..headerless import name_columns
from ..hints import Hints
from ..limits import check_count


def read(path: Path, hints: Hints) -> Table:
    """An (N, 3 or more) or (H, W, 3 or more) array, or a record array. Never a pickle."""
    array = np.lib.format.open_memmap(path, mode="r")  # which checks the size, and reads nothing
    if not array.dtype.names and (array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= 64):
        raise InputError(f"its shape is {array.shape}: give one row a point, x y z first")
    rows = array.reshape(-1) if array.dtype.names else array.reshape(-1, array.shape[-1])
    row_bytes = rows.itemsize * int(np.prod(rows.shape[1:]))
    held = -(-(path.stat().st_size - array.offset) // row_bytes)
    check_count(len(rows), held, held)
    rows = np.array(rows)
    columns = from_records(rows) if rows.dtype.names else name_columns(list(rows.T), hints.columns)
    return Table(columns, "npy")


def write(path: Path, table: Table) -> None:
    """Save a record array, so that each column keeps its name and type."""
    with path.open("wb") as file:
        np.save(file, to_records(table.columns), allow_pickle=False)
