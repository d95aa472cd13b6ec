"""Sparse voxel grids in Morton order.

That order puts a voxel's children side by side and its neighbours near in memory, and it is the
space-filling curve along which the RNN reads. Tables hold row numbers, and -1 for "empty".
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..jit import kernel
from ..threads import SharedKernel
from .buffers import new_tensor
from .dispatch import call, uses_numba
from .rows import sum_rows

MAX_CELLS = 2**21  # along one axis, so that three fit a 64-bit key
CENTRE_TAP = 13
_PIECE = 2048  # voxels that a thread takes at a time

# A voxel's neighbour is a known child of a known neighbour of its parent.
_REACHED = np.array(list(product((0, 1), repeat=3)))[:, None] + list(product((-1, 0, 1), repeat=3))
_PARENT_TAP = ((_REACHED // 2 + 1) @ [9, 3, 1]).astype(np.uint8)  # (8 octants, 27 taps)
_OCTANT = ((_REACHED % 2) @ [4, 2, 1]).astype(np.uint8)


@dataclass
class Voxels:
    """The occupied cells of a grid.

    Attributes:
        keys: (M,) int64 Morton keys, ascending.
        means: (C, M) float32 mean of the rows in each voxel, a column at a time.
        inverse: (N,) int64 voxel of each row.
        counts: (M,) rows in each voxel.
    """

    keys: Tensor
    means: Tensor
    inverse: Tensor
    counts: Tensor

    def mean_of(self, values: Tensor) -> Tensor:
        """(M,) float32 mean in each voxel of one more (N,) column."""
        if uses_numba(values):
            sums = torch.from_numpy(np.bincount(self.inverse.numpy(), values.numpy()))
        else:
            sums = sum_rows(values[:, None], self.inverse, len(self.keys))[:, 0]
        return (sums / self.counts).float()


@dataclass
class Level:
    """One scale of a grid, as int32 tables.

    Attributes:
        neighbours: (M, 27) rows of this level, in the tap order of `conv3d` over x, y, z.
        parent: (M,) rows of the next coarser level.
        siblings: (P, 8) rows of this level under each voxel of the next coarser one.
    """

    neighbours: Tensor
    parent: Tensor
    siblings: Tensor


def voxelise(rows: Tensor) -> Voxels:
    """Average N > 0 rows, (N, C) float32, in the unit cells of their first three columns.

    Those lie from 0 to `MAX_CELLS`.
    """
    if uses_numba(rows):
        sorted_keys, order, starts = group_by_key(call(_keys, rows))
        means = new_tensor(rows.shape[1], len(sorted_keys))
        inverse = torch.empty(len(rows), dtype=torch.int64)
        call(_average, len(sorted_keys), _PIECE, rows, order, starts, means, inverse)
        return Voxels(
            torch.from_numpy(sorted_keys), means, inverse, torch.from_numpy(np.diff(starts))
        )
    x, y, z = _spread_bits(rows[:, :3].long()).unbind(1)
    keys, inverse, counts = (x << 2 | y << 1 | z).unique(return_inverse=True, return_counts=True)
    return Voxels(
        keys, (sum_rows(rows, inverse, len(keys)).T / counts).float().contiguous(), inverse, counts
    )


def pyramid(keys: Tensor, depth: int) -> list[Level]:
    """The `depth` finest levels over (M,) ascending keys, M > 0, each with twice the cell size."""
    coarse_keys, parent, siblings = _coarsen(keys)
    above = pyramid(coarse_keys, depth - 1) if depth > 1 else []
    if not uses_numba(keys):
        neighbours = _search_neighbours(keys)
    else:
        uncles = above[0].neighbours if above else call(_neighbours_from_the_top, coarse_keys)
        neighbours = new_tensor(len(keys), 27, dtype=torch.int32)
        call(_look_up, len(keys), _PIECE, keys, parent, siblings, uncles, neighbours)
    return [Level(neighbours, parent, siblings), *above]


def join(pyramids: list[list[Level]]) -> list[Level]:
    """Several grids as one batch, in which no voxel sees another grid's."""

    def stack(tables: list[Tensor], sizes: list[int]) -> Tensor:
        starts = np.cumsum([0, *sizes[:-1]]).tolist()
        return torch.cat([t + (t >= 0).int() * s for t, s in zip(tables, starts, strict=True)])

    joined = []
    for levels in zip(*pyramids, strict=True):
        sizes = [len(level.parent) for level in levels]
        joined.append(
            Level(
                stack([level.neighbours for level in levels], sizes),
                stack([level.parent for level in levels], [len(v.siblings) for v in levels]),
                stack([level.siblings for level in levels], sizes),
            )
        )
    return joined


def _spread_bits(cell: Any) -> Any:
    """Put two zeros after each of 21 bits; for integers and tensors alike."""
    cell = (cell | cell << 32) & 0x1F00000000FFFF
    cell = (cell | cell << 16) & 0x1F0000FF0000FF
    cell = (cell | cell << 8) & 0x100F00F00F00F00F
    cell = (cell | cell << 4) & 0x10C30C30C30C30C3
    return (cell | cell << 2) & 0x1249249249249249


_spread = kernel(_spread_bits)


@kernel
def _keys(rows: np.ndarray) -> np.ndarray:
    keys = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        x, y, z = int(rows[i, 0]), int(rows[i, 1]), int(rows[i, 2])
        keys[i] = _spread(x) << 2 | _spread(y) << 1 | _spread(z)
    return keys


@kernel
def _radix_sort(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys and their rows. Overwrites `keys`."""
    order = np.arange(len(keys), dtype=np.uint32)
    next_keys, next_order = np.empty_like(keys), np.empty_like(order)
    highest, shift = keys.max(), 0
    while shift < 63 and highest >> shift:
        counts = np.zeros(2048, np.uint32)
        for key in keys:
            counts[np.uint64(key >> shift & 2047)] += 1
        slots = np.cumsum(counts) - counts
        for i in range(len(keys)):
            digit = np.uint64(keys[i] >> shift & 2047)
            next_keys[slots[digit]], next_order[slots[digit]] = keys[i], order[i]
            slots[digit] += np.uint64(1)
        keys, next_keys, order, next_order = next_keys, keys, next_order, order
        shift += 11
    return keys, order


@kernel
def _runs(keys: np.ndarray) -> np.ndarray:
    """The (R + 1,) places where runs of equal keys begin."""
    starts, count, last = np.empty(len(keys) + 1, np.uint32), np.uint64(0), -1
    for i in range(len(keys)):
        starts[count] = i
        count += np.uint64(keys[i] != last)
        last = keys[i]
    starts[count] = len(keys)
    return starts[: count + np.uint64(1)]


@kernel
def group_by_key(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The M distinct keys, the rows key after key, and the (M + 1,) places where keys begin.

    `keys` are int64, and not negative. A sensor's points come in runs of a key, which sort as one.
    """
    runs = _runs(keys)
    sorted_keys, run_order = _radix_sort(keys[runs[:-1]])
    order, places = np.empty(len(keys), np.uint32), np.empty(len(runs), np.int64)
    filled = np.uint64(0)
    for n, run in enumerate(run_order):
        places[n] = filled
        for row in range(runs[run], runs[run + np.uint32(1)]):
            order[filled] = row
            filled += np.uint64(1)
    places[-1] = filled
    firsts = _runs(sorted_keys)
    return sorted_keys[firsts[:-1]], order, places[firsts]


@SharedKernel
def _average(
    begin: int,
    end: int,
    rows: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    means: np.ndarray,
    inverse: np.ndarray,
) -> None:
    last = rows.shape[1] - 1
    for voxel in range(begin, end):
        first, stop = np.uint64(starts[voxel]), np.uint64(starts[voxel + 1])
        share = 1 / (stop - first)
        for c in range(0, last + 1, 5):  # five columns at a time, as a loop's end is mispredicted
            c1, c2, c3, c4 = min(c + 1, last), min(c + 2, last), min(c + 3, last), min(c + 4, last)
            s0 = s1 = s2 = s3 = s4 = 0.0
            for i in range(first, stop):
                row = order[i]
                inverse[row] = voxel
                s0, s1, s2 = s0 + rows[row, c], s1 + rows[row, c1], s2 + rows[row, c2]
                s3, s4 = s3 + rows[row, c3], s4 + rows[row, c4]
            for column, summed in ((c, s0), (c1, s1), (c2, s2), (c3, s3), (c4, s4)):
                means[column, voxel] = summed * share


def _coarsen(keys: Tensor) -> tuple[Tensor, ...]:
    """The coarser level's keys, and this level's `parent` and `siblings`."""
    if uses_numba(keys):
        return tuple(map(torch.from_numpy, call(_group, keys)))
    coarse_keys, parent = (keys >> 3).unique_consecutive(return_inverse=True)
    siblings = keys.new_full((len(coarse_keys), 8), -1, dtype=torch.int32)
    siblings[parent, keys & 7] = torch.arange(len(keys), dtype=torch.int32, device=keys.device)
    return coarse_keys, parent.int(), siblings


@kernel
def _group(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    coarse_keys, parent = np.empty_like(keys), np.empty(len(keys), np.int32)
    count, last = 0, -1
    for i in range(len(keys)):
        count += keys[i] >> 3 != last
        last = keys[i] >> 3
        coarse_keys[count - 1], parent[i] = last, count - 1
    siblings = np.full((count, 8), -1, np.int32)
    for i in range(len(keys)):
        siblings[parent[i], keys[i] & 7] = i
    return coarse_keys[:count], parent, siblings


@kernel
def _neighbours_from_the_top(keys: np.ndarray) -> np.ndarray:
    """(M, 27), by way of every coarser level up to a single cell."""
    levels = []
    while len(keys) > 1:
        coarse_keys, parent, siblings = _group(keys)
        levels.append((keys, parent, siblings))
        keys = coarse_keys
    neighbours = np.full((1, 27), -1, np.int32)
    neighbours[0, CENTRE_TAP] = 0
    for keys, parent, siblings in levels[::-1]:
        above, neighbours = neighbours, np.empty((len(keys), 27), np.int32)
        _look_up_rows(keys, parent, siblings, above, neighbours)
    return neighbours


def _search_neighbours(keys: Tensor) -> Tensor:
    """Step each key along the axes without unpacking it, and look the 27 results up."""
    masks, steps = _morton_steps(keys.device)
    # With the other axes' bits set, a carry passes over them.
    x, y, z = (((keys[:, None, None] | ~masks) + steps) & masks).unbind(1)
    wanted = (x[:, :, None, None] | y[:, None, :, None] | z[:, None, None]).flatten(1)
    rows = torch.searchsorted(keys, wanted, out_int32=True).clamp_(max=len(keys) - 1)
    return rows.masked_fill_(keys[rows] != wanted, -1)


@cache
@torch.inference_mode(False)
def _morton_steps(device: torch.device) -> tuple[Tensor, Tensor]:
    """The (3, 1) bits of each axis, and the (3, 3) keys of -1, 0 and 1 along it."""
    places = torch.tensor([[2], [1], [0]], device=device)
    steps = _spread_bits(torch.tensor([MAX_CELLS - 1, 0, 1], device=device)) << places
    return steps[:, :1], steps


@SharedKernel
def _look_up(
    start: int,
    stop: int,
    keys: np.ndarray,
    parent: np.ndarray,
    siblings: np.ndarray,
    above: np.ndarray,
    out: np.ndarray,
) -> None:
    _look_up_rows(keys[start:stop], parent[start:], siblings, above, out[start:])


@kernel
def _look_up_rows(
    keys: np.ndarray, parent: np.ndarray, siblings: np.ndarray, above: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(keys)):
        own, uncles = np.uint64(keys[i] & 7), np.uint32(parent[i])
        for tap in range(27):
            uncle = above[uncles, _PARENT_TAP[own, tap]]
            # With no branch: the bits of an empty uncle, -1, make the result -1.
            out[i, tap] = siblings[np.uint32(max(uncle, 0)), _OCTANT[own, tap]] | uncle >> 31
