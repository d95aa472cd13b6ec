"""A sparse voxel store of fixed capacity, in which what is freed is used again.

Space is cut into tiles of 32^3 voxels. A tile owns a chain of pages of 32 slots, so the voxels near
a sensor lie together in memory, and a tile is named by its first page. Two hash tables lead from
keys to slots and to tiles. All lengths here are in voxels.
"""

from typing import NamedTuple

import numpy as np

from ..cloud import INVALID
from ..geometry.voxels import EXTENT, key_at, key_step, pack, unpack
from ..jit import helper, kernel, uncounted_kernel

PAGE = 32
TILE = 32
TOP_LABELS = 3  # labels that a voxel keeps votes for
_WITHIN_TILE = key_step(TILE - 1, TILE - 1, TILE - 1)  # the bits of a key that vary in a tile

CELL = np.dtype(
    [
        ("votes", "f4", TOP_LABELS),  # in falling order
        ("weight", "f4"),  # what the votes would sum to if each had been certain
        ("instance", "u4"),
        ("seen", "u4"),  # number of the last scan that hit it
        ("intensity", "f4"),
        ("colour", "u2", 3),  # 256 times the mean
        ("labels", "u1", TOP_LABELS),
        ("points", "u1"),  # how many points the means are over
        ("coloured", "u1"),
        ("evidence", "u1"),  # raised by hits and spent by misses; the voxel goes at 0
        ("hits", "u1"),  # scans that hit it
        ("range", "u2"),  # the farthest that it was hit from
    ]
)
_PAGE = np.dtype([(name, "u4") for name in ("fill", "tile", "previous", "last", "seen", "oldest")])
_TALLY = np.dtype([(name, "i8") for name in ("voxels", "pages", "freed")])


class Store(NamedTuple):
    """The arrays that the kernels share."""

    keys: np.ndarray  # (slots,) int64
    offsets: np.ndarray  # (slots, 3) float32 mean of its points, from its tile's corner
    cells: np.ndarray  # (slots,) CELL
    table: np.ndarray  # slot + 1, or 0
    tile_keys: np.ndarray  # (pages,) key of the corner voxel of each page's tile
    tile_table: np.ndarray  # tile + 1, or 0
    pages: np.ndarray  # (pages,); `last`, `seen` and `oldest` are the tile's, in its first page
    freed: np.ndarray  # stack of pages to use again
    tally: np.ndarray  # (1,) voxels held, pages ever used, height of the stack


def new_store(capacity: int) -> Store:
    """An empty store. The system backs its pages with memory only as they come into use."""
    pages = capacity // PAGE
    slots = pages * PAGE
    return Store(
        np.zeros(slots, np.int64),
        np.zeros((slots, 3), np.float32),
        np.zeros(slots, CELL),
        np.zeros(1 << (3 * slots - 1).bit_length(), np.int32),
        np.zeros(pages, np.int64),
        np.zeros(1 << (2 * pages - 1).bit_length(), np.int32),
        np.zeros(pages, _PAGE),
        np.zeros(pages, np.int32),
        np.zeros(1, _TALLY),
    )


@helper
def tile_key(key: int) -> int:
    return key & ~_WITHIN_TILE


@helper
def _home(table: np.ndarray, key: int) -> int:
    return ((key ^ key >> 29) * -0x61C8864680B583EB >> 32) & (len(table) - 1)


@helper
def probe(table: np.ndarray, keys: np.ndarray, key: int) -> int:
    """Where `key` is in a linearly probed table, or the empty place where it belongs."""
    at = _home(table, key)
    while table[at] and keys[table[at] - 1] != key:
        at = (at + 1) & (len(table) - 1)
    return at


@helper
def _erase(table: np.ndarray, keys: np.ndarray, key: int) -> None:
    # Later entries move back into the gap. Tombstones would slow a long run more and more.
    mask = len(table) - 1
    gap = probe(table, keys, key)
    at = (gap + 1) & mask
    while table[at]:
        if (at - _home(table, keys[table[at] - 1])) & mask >= (at - gap) & mask:
            table[gap], gap = table[at], at
        at = (at + 1) & mask
    table[gap] = 0


@helper
def _add_voxel(store: Store, key: int, scan: int) -> int:
    """The slot of a new, blank voxel, or -1 if the store is full."""
    pages, tally = store.pages, store.tally[0]
    at = probe(store.tile_table, store.tile_keys, tile_key(key))
    tile = store.tile_table[at] - 1
    page = -1 if tile < 0 else np.int64(pages[tile].last)
    if page < 0 or pages[page].fill == PAGE:
        previous = page
        if tally.freed:
            tally.freed -= 1
            page = store.freed[tally.freed]
        elif tally.pages < len(pages):
            page = tally.pages
            tally.pages += 1
        else:
            return -1
        if tile < 0:
            tile = previous = page
            store.tile_table[at] = tile + 1
            pages[tile].oldest = pages[tile].seen = scan
        store.tile_keys[page] = tile_key(key)
        pages[page].tile, pages[page].previous = tile, previous
        pages[tile].last = page
    slot = page * PAGE + pages[page].fill
    pages[page].fill += 1
    tally.voxels += 1
    store.keys[slot] = key
    store.table[probe(store.table, store.keys, key)] = slot + 1
    cell = store.cells[slot]
    cell.weight = cell.intensity = cell.instance = cell.seen = 0
    cell.points = cell.coloured = cell.evidence = cell.hits = cell.range = 0
    for k in range(TOP_LABELS):
        cell.votes[k], cell.labels[k] = 0, INVALID
    for k in range(3):
        store.offsets[slot, k] = cell.colour[k] = 0
    return slot


@kernel
def claim_slots(store: Store, keys: np.ndarray, scan: int) -> np.ndarray:
    """The slot of each key, with a blank voxel for each new one. It stops short when full."""
    table, held = store.table, store.keys
    # Most keys are at their first probe. Loops with no branches let those cache misses overlap.
    slots = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        slots[i] = table[np.uint64(_home(table, keys[i]))] - 1
    for i in range(len(keys)):
        slots[i] |= -np.int32(held[np.uint32(max(slots[i], 0))] != keys[i])
    return slots[: _claim_rest(store, keys, slots, scan)]


@uncounted_kernel
def _claim_rest(store: Store, keys: np.ndarray, slots: np.ndarray, scan: int) -> int:
    for i in range(len(keys)):
        if slots[i] < 0:
            slot = store.table[probe(store.table, store.keys, keys[i])] - 1
            slots[i] = slot if slot >= 0 else _add_voxel(store, keys[i], scan)
            if slots[i] < 0:
                return i
    return len(keys)


@uncounted_kernel
def remove_voxels(store: Store, keys: np.ndarray) -> None:
    """Free voxels that the store holds. The last voxel of a tile fills each hole."""
    pages, tally, table = store.pages, store.tally[0], store.table
    for key in keys:
        slot = table[probe(table, store.keys, key)] - 1
        tile = pages[slot // PAGE].tile
        page = pages[tile].last
        pages[page].fill -= 1
        last = page * PAGE + pages[page].fill
        _erase(table, store.keys, key)
        if last != slot:
            table[probe(table, store.keys, store.keys[last])] = slot + 1
            store.keys[slot] = store.keys[last]
            store.cells[slot] = store.cells[last]
            for axis in range(3):
                store.offsets[slot, axis] = store.offsets[last, axis]
        tally.voxels -= 1
        if pages[page].fill == 0:
            store.freed[tally.freed] = page
            tally.freed += 1
            pages[tile].last = pages[page].previous
            if page == tile:
                _erase(store.tile_table, store.tile_keys, tile_key(key))


@kernel
def find_voxels(store: Store, points: np.ndarray) -> np.ndarray:
    """The slot of the voxel that holds each of (N, 3) points, or -1."""
    table, keys = store.table, store.keys
    slots = np.empty(len(points), np.int32)
    for i in range(len(points)):
        slots[i] = table[probe(table, keys, key_at(points[i, 0], points[i, 1], points[i, 2]))] - 1
    return slots


@kernel
def all_tiles(store: Store) -> np.ndarray:
    pages = store.pages
    tiles, count = np.empty(store.tally[0].pages, np.int64), 0
    for page in range(len(tiles)):
        tiles[count] = page
        count += (pages[page].fill > 0) & (pages[page].tile == page)
    return tiles[:count]


def tiles_within(store: Store, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The tiles that touch a box, at a cost that does not grow with the map."""
    first, last = (np.floor(np.clip(end, -EXTENT, EXTENT - 1) / TILE) for end in (low, high))
    if np.prod(last - first + 1) < 100_000:
        return _look_up_tiles(store, first.astype(np.int64), last.astype(np.int64))
    tiles = all_tiles(store)
    index = np.column_stack(unpack.py_func(store.tile_keys[tiles])) // TILE
    return tiles[((index >= first) & (index <= last)).all(axis=1)]


@kernel
def _look_up_tiles(store: Store, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    table, keys = store.tile_table, store.tile_keys
    tiles = []
    for x in range(first[0], last[0] + 1):
        for y in range(first[1], last[1] + 1):
            for z in range(first[2], last[2] + 1):
                entry = table[probe(table, keys, pack(x * TILE, y * TILE, z * TILE))]
                if entry:
                    tiles.append(entry - 1)
    return np.array(tiles, np.int64)


@kernel
def slots_of(store: Store, tiles: np.ndarray) -> np.ndarray:
    """The slots in use in these tiles, each tile's last first: the quickest order to free them."""
    pages = store.pages
    slots = np.empty(min(store.tally[0].voxels, len(tiles) * TILE**3), np.int32)
    count = 0
    for tile in tiles:
        page = pages[tile].last
        while True:
            for slot in range(page * PAGE + pages[page].fill - 1, page * PAGE - 1, -1):
                slots[count] = slot
                count += 1
            if page == tile:
                break
            page = pages[page].previous
    return slots[:count]


@kernel
def positions(store: Store, slots: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """(N, 3) float64 positions of the voxels in these slots, after a (3, 4) transform."""
    keys, offsets = store.keys, store.offsets
    xyz = np.empty((len(slots), 3))
    for i, slot in enumerate(slots):
        cx, cy, cz = unpack(tile_key(keys[slot]))
        x, y, z = cx + offsets[slot, 0], cy + offsets[slot, 1], cz + offsets[slot, 2]
        for k in range(3):
            along = transform[k, 0] * x + transform[k, 1] * y + transform[k, 2] * z
            xyz[i, k] = along + transform[k, 3]
    return xyz
