"""NumPy's `.npy` arrays."""

from pathlib import Path

import numpy as np

from ...cloud import Table
from ...errors import InputError
from ..columns import from_records, name_columns, to_records
from ..limits import check_count


def read(path: Path) -> Table:
    """An (N, 3 or more) or (H, W, 3 or more) array, or a record array. Never a pickle."""
    array = np.lib.format.open_memmap(path, mode="r")  # which checks the size, and reads nothing
    if not array.dtype.names and (array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= 64):
        raise InputError(f"its shape is {array.shape}: give one row a point, x y z first")
    rows = array.reshape(-1) if array.dtype.names else array.reshape(-1, array.shape[-1])
    check_count(len(rows), 0, len(rows))
    rows = np.array(rows)
    return Table(from_records(rows) if rows.dtype.names else name_columns(list(rows.T)), "npy")


def write(path: Path, table: Table) -> None:
    """Save a record array, so that each column keeps its name and type."""
    with path.open("wb") as file:
        np.save(file, to_records(table.columns), allow_pickle=False)
