"""The one key of a voxel or a grid cell, and the numbering of the cells that are occupied.

A key is 63 bits: 23 for x, 23 for y and 17 for z. Keys sort by x, then y, then z. Saved maps hold
them, so the layout cannot change. Positions here are in voxels.
"""

import numpy as np

from ..jit import helper, kernel

NO_CELL = -1
EXTENT = np.array([2**22, 2**22, 2**16])  # a key holds indices from -EXTENT up to EXTENT
Z_BITS = 17  # the lowest; a key without them is that of its column

_Y_BITS = 23
_HALF_XY, _HALF_Z = 1 << _Y_BITS - 1, 1 << Z_BITS - 1
_XY_MASK, _Z_MASK = (1 << _Y_BITS) - 1, (1 << Z_BITS) - 1
_ORIGIN = (_HALF_XY << _Y_BITS | _HALF_XY) << Z_BITS | _HALF_Z  # the key of (0, 0, 0)
_KEY_MASK = 2**63 - 1  # a key is never negative
_FIRST_BITS = 18  # a table that stays in the cache, and holds a LiDAR scan's cells
_MIX = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


@helper
def pack(x: int, y: int, z: int) -> int:
    """The key of a voxel's indices. Beyond `EXTENT` it is that of some other, distant voxel."""
    return (x << _Y_BITS + Z_BITS) + (y << Z_BITS) + z + _ORIGIN & _KEY_MASK


@helper
def unpack(key: int) -> tuple[int, int, int]:
    """The indices in a key. `unpack.py_func` takes an array of keys."""
    column = key >> Z_BITS
    return (column >> _Y_BITS) - _HALF_XY, (column & _XY_MASK) - _HALF_XY, (key & _Z_MASK) - _HALF_Z


@helper
def key_at(x: float, y: float, z: float) -> int:
    """The key of the voxel that holds a point, or `NO_CELL` beyond `EXTENT`."""
    if abs(x) < _HALF_XY and abs(y) < _HALF_XY and abs(z) < _HALF_Z:
        return pack(int(np.floor(x)), int(np.floor(y)), int(np.floor(z)))
    return NO_CELL


def key_step(x: int, y: int, z: int) -> int:
    """What is added to a key to move it by so many voxels."""
    return pack.py_func(x, y, z) - _ORIGIN


def voxel_keys(points: np.ndarray) -> np.ndarray:
    """(N,) int64 keys of (N, 3) points, or (N, 2) at z = 0. Strays get those at the grid's edge."""
    return _voxel_keys(np.require(points, np.float64, ("C", "W")))


def number_cells(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (N,) int64 keys: (N,) cell of each, and (C,) the first row of each cell, in linear time.

    Cells are numbered as they are met. A negative key gets `NO_CELL`.
    """
    cells, first = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    bits = min(max(len(keys).bit_length(), 1), _FIRST_BITS)
    while (count := _number(keys, np.full(1 << bits, NO_CELL, np.int32), bits, cells, first)) < 0:
        bits += 2
    return cells, first[:count]


def sort_cells(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `number_cells`, of keys that are not negative, but cells are numbered by rising key."""
    cells, first = number_cells(keys)
    order, rank = np.argsort(keys[first]), np.empty(len(first), np.int64)
    rank[order] = np.arange(len(first))
    return rank[cells], first[order]


@kernel
def _voxel_keys(points: np.ndarray) -> np.ndarray:
    keys = np.empty(len(points), np.int64)
    for i in range(len(points)):
        z = _index(points[i, 2], _HALF_Z) if points.shape[1] > 2 else 0
        keys[i] = pack(_index(points[i, 0], _HALF_XY), _index(points[i, 1], _HALF_XY), z)
    return keys


@helper
def _index(position: float, half: int) -> int:
    return int(min(max(np.floor(position), -half), half - 1))


@kernel
def _number(
    keys: np.ndarray, table: np.ndarray, bits: int, cells: np.ndarray, first: np.ndarray
) -> int:
    """The count of cells, or -1 if they would fill over half the table."""
    count, last, cell = 0, -1, NO_CELL
    for i in range(len(keys)):
        key = keys[i]
        if key != last:  # neighbouring rows of a scan mostly share a cell
            last, cell = key, NO_CELL
            if key >= 0:
                slot = np.int64((np.uint64(key) * _MIX) >> np.uint64(64 - bits))
                while table[slot] != NO_CELL and keys[first[table[slot]]] != key:
                    slot = (slot + 1) & (len(table) - 1)
                if table[slot] == NO_CELL:
                    if 2 * count > len(table):
                        return -1
                    table[slot], first[count] = count, i
                    count += 1
                cell = table[slot]
        cells[i] = cell
    return count
