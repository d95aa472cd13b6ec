"""Sort a level cloud into columns, and find the thin patches in them that could be ground."""

from typing import NamedTuple

import numpy as np

from ...geometry.voxels import number_cells, pack, unpack
from ...jit import kernel

CELL = 0.25  # metres: a pallet spans several, and a 20% ramp rises 5 cm across one
_EXTENT = 250_000.0  # metres from the middle of a cloud, beyond which a point is a stray
NONE = -1
DIRECTIONS = 8  # along the grid's axes and diagonals; `d ^ 1` is the opposite of `d`

_LAYER = 0.05  # metres, the bins in which a column's points are sorted by height
_LAYERS = 2048
_PARTING = 0.1  # metres of clear air between two patches of a column
_THICKEST, _THICKEST_SLOPE = 0.15, 0.2  # metres, and more for each across a cell. Grass is thinner
_HEADROOM = 1.5  # metres; under a ceiling, and over the spacing of a LiDAR's rings on a wall
_NOISE = 0.04  # metres, by which returns scatter about a wall
_LONGEST_LINK = 15.0  # metres, about the widest gap between rings that still says something
_LINK_RISE, _LINK_SLOPE, _MOST_LINK_RISE = 0.35, 0.3, 1.8  # metres, rise over run, metres
_MOST_SKIPS = 16  # columns


class Columns(NamedTuple):
    """The C occupied cells of the bird's-eye grid, in row-major order.

    Attributes:
        of_point: (N,) each point's column; `NONE` for an invalid point.
        centre: (C, 2) metres.
        size: (C,) its side.
        low, high: (C,) the least and greatest z.
        crest: (C,) the z at which its lowest points end, with headroom above.
        points: (C,) how many.
        upright: (C,) whether its lowest points have more close above them, as a wall's do.
        links: (C, 8) the next occupied column in each direction, however far; or `NONE`.
    """

    of_point: np.ndarray
    centre: np.ndarray
    size: np.ndarray
    low: np.ndarray
    high: np.ndarray
    crest: np.ndarray
    points: np.ndarray
    upright: np.ndarray
    links: np.ndarray


class Patches(NamedTuple):
    """P thin layers of points, by column and then upwards.

    Attributes:
        xyz: (P, 3) mean position.
        points: (P,) how many.
        column: (P,) the column that it is in.
        covered: (P,) whether something is close above. Such a patch may be floor under a table,
            but also one ring of a LiDAR on a wall, so it is no evidence of where the ground is.
        thickness: (P,) metres from its lowest point to its highest, roughly.
        links: (P, 8) the next patch in each direction that is at about its height; or `NONE`.
    """

    xyz: np.ndarray
    points: np.ndarray
    column: np.ndarray
    covered: np.ndarray
    thickness: np.ndarray
    links: np.ndarray


def find_patches(xyz: np.ndarray, size: float, fine: float) -> tuple[Columns, Patches]:
    """Of (N, 3) level float32 points in metres, near the origin. Invalid rows are NaN.

    Args:
        size: The side of a cell, in metres.
        fine: Metres from the origin at which cells double, as they do at 2 and 4 times that.
    """
    keys, sums, of_point = _runs(xyz, _keys(xyz, np.float32(1 / size), min(fine, _EXTENT) / size))
    met, first = number_cells(keys)
    order = np.argsort(keys[first])
    keys = keys[first[order]]
    starts, grouped = _group(sums, met, order, of_point)
    x, y, doubled = unpack.py_func(keys)
    cells, sizes = np.stack([x, y], 1), size * (1 << doubled)
    low, high, crest, count, upright, table = _split(grouped, starts, sizes)
    centre, links = cells * size + sizes[:, None] / 2, _link_columns(cells)

    means, column = np.ascontiguousarray(table[:, :3]), table[:, 4].astype(np.int32)
    covered = (table[:, 5] > 0) | _slivers(means, column, centre, sizes, upright, high, links)
    onward = _link_patches(means, column, centre, links)
    return (
        Columns(of_point, centre, sizes, low, high, crest, count, upright, links),
        Patches(means, table[:, 3].copy(), column, covered, table[:, 6], onward),
    )


@kernel
def _keys(xyz: np.ndarray, scale: float, fine: float) -> np.ndarray:
    """Each point's key: its cell's least x and y in the finest cells, and for z its doublings."""
    keys, extent, once = np.empty(len(xyz), np.int64), np.float32(_EXTENT), np.float32(fine)
    four_times = np.float32(4 * fine)
    flat = xyz.reshape(-1)  # so that the loop is vectorised
    for i in range(len(xyz)):
        x, y, z = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        u, v = np.floor(x * scale), np.floor(y * scale)
        out = max(abs(u + np.float32(0.5)), abs(v + np.float32(0.5)))
        doubled = np.int64(out > once) + np.int64(out > once + once) + np.int64(out > four_times)
        row, column = np.int64(u) >> doubled << doubled, np.int64(v) >> doubled << doubled
        valid = (abs(x) < extent) & (abs(y) < extent) & (abs(z) < extent)
        keys[i] = pack(row, column, doubled) if valid else NONE
    return keys


@kernel
def _runs(xyz: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge successive points of one cell and height, which leaves a scan a fraction of its rows.

    Gives each run's key, its mean x, y and z and its count, and each point's run.
    """
    means, run = np.empty((len(xyz), 4), np.float32), np.empty(len(xyz), np.int32)
    found = start = 0
    while start < len(xyz):
        key, level, end = keys[start], xyz[start, 2], start + 1
        x, y, z, run[start] = (
            np.float64(xyz[start, 0]),
            np.float64(xyz[start, 1]),
            level * 1.0,
            found,
        )
        while end < len(xyz) and keys[end] == key and not abs(xyz[end, 2] - level) > _LAYER / 2:
            x, y, z, run[end] = x + xyz[end, 0], y + xyz[end, 1], z + xyz[end, 2], found
            end += 1
        share = 1 / (end - start)
        means[found, 0], means[found, 1], means[found, 2] = x * share, y * share, z * share
        keys[found], means[found, 3] = key, end - start
        found, start = found + 1, end
    return keys[:found], means[:found], run


@kernel
def _group(
    runs: np.ndarray, cells: np.ndarray, order: np.ndarray, of_point: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sort runs by their cells' `order`, and say where each cell starts. Points get their cells."""
    rank, starts = np.empty(len(order), np.int32), np.zeros(len(order) + 2, np.int64)
    for place, cell in enumerate(order):
        rank[cell] = place
    for i in range(len(cells)):
        if cells[i] != NONE:
            cells[i] = rank[cells[i]]
            starts[cells[i] + 2] += 1
    for cell in range(len(order)):
        starts[cell + 2] += starts[cell + 1]
    grouped = np.empty((starts[-1], 4), np.float32)
    for i in range(len(cells)):
        if cells[i] != NONE:
            row = starts[cells[i] + 1]
            starts[cells[i] + 1] = row + 1
            for k in range(4):
                grouped[row, k] = runs[i, k]
    for i in range(len(of_point)):
        of_point[i] = cells[np.uint32(of_point[i])]
    return starts[:-1], grouped


@kernel
def _split(runs: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's least z, greatest z and count; and patches' x, y, z, count, column, cover and
    thickness."""
    lows, highs, counts = np.empty(len(sizes)), np.empty(len(sizes)), np.zeros(len(sizes))
    table, found = np.empty((len(runs), 7)), 0
    upright, crests = np.zeros(len(sizes), np.bool_), np.full(len(sizes), np.inf)
    layers = np.zeros((_LAYERS + 1, 4))  # the sums of x, y and z, and the count
    for column, size in enumerate(sizes):
        low = high = runs[starts[column], 2]
        for i in range(starts[column], starts[column + 1]):
            low, high = min(low, runs[i, 2]), max(high, runs[i, 2])
        lows[column], highs[column] = low, high
        thickest = _THICKEST + _THICKEST_SLOPE * size
        scale = 0.0 if high - low < _PARTING else 1 / _LAYER
        top = min(int((high - low) * scale), _LAYERS)
        for i in range(starts[column], starts[column + 1]):
            layer, weight = min(int((runs[i, 2] - low) * scale), top), np.float64(runs[i, 3])
            layers[layer, 0] += runs[i, 0] * weight
            layers[layer, 1] += runs[i, 1] * weight
            layers[layer, 2] += runs[i, 2] * weight
            layers[layer, 3] += weight

        bottom = layer = 0
        x = y = z = count = under = below = 0.0
        while layer <= top:
            x, y, z = x + layers[layer, 0], y + layers[layer, 1], z + layers[layer, 2]
            count += layers[layer, 3]
            layers[layer, 0] = layers[layer, 1] = layers[layer, 2] = layers[layer, 3] = 0
            above = layer + 1
            while above <= top and not layers[above, 3]:
                above += 1
            air = (above - layer - 1) * _LAYER if above <= top else np.inf
            if air >= _PARTING:
                covered, thin = air < _HEADROOM, (layer - bottom + 0.5) * _LAYER < thickest
                # The top of a wall has as much close under it. A floor has a few reflections.
                if thin and 2 * under < count and not (covered and bottom):
                    table[found, 0], table[found, 1], table[found, 2] = (
                        x / count,
                        y / count,
                        z / count,
                    )
                    table[found, 3], table[found, 4], table[found, 5] = count, column, covered
                    table[found, 6] = (layer - bottom) * _LAYER if top else high - low
                    found += 1
                if not bottom:
                    upright[column] = covered or layer > 1
                if not covered:
                    crests[column] = min(crests[column], low + layer * _LAYER)
                is_ceiling = thin and below >= _HEADROOM
                under = under + count if covered and not is_ceiling else 0.0
                bottom, below, counts[column] = above, air, counts[column] + count
                x = y = z = count = 0.0
            layer = above
    return lows, highs, crests, counts, upright, table[:found]


@kernel
def _slivers(
    xyz: np.ndarray,
    column: np.ndarray,
    centre: np.ndarray,
    size: np.ndarray,
    upright: np.ndarray,
    high: np.ndarray,
    links: np.ndarray,
) -> np.ndarray:
    """(P,) bool: a wall along a cell's border scatters a few points into the next, uncovered."""
    slivers = np.zeros(len(xyz), np.bool_)
    for p, own in enumerate(column):
        for axis in range(2):
            offset = xyz[p, axis] - centre[own, axis]
            if abs(offset) > size[own] / 2 - _NOISE:
                c = links[own, 2 - 2 * axis + (offset > 0)]
                if c != NONE and abs(centre[c, axis] - centre[own, axis]) < 1.6 * size[own]:
                    slivers[p] |= upright[c] and high[c] > xyz[p, 2] - _PARTING
    return slivers


@kernel
def _link_columns(cells: np.ndarray) -> np.ndarray:
    links, side = np.full((len(cells), DIRECTIONS), NONE, np.int32), 0
    for column in range(len(cells)):
        side = max(side, abs(cells[column, 0] - cells[0, 0]) + abs(cells[column, 1] - cells[0, 1]))
    last = np.full((DIRECTIONS // 2, 2 * side + 1), NONE, np.int32)
    for column in range(len(cells)):
        x, y = cells[column, 0] - cells[0, 0], cells[column, 1] - cells[0, 1]
        for axis, line in enumerate((x, y, x + y, x - y)):
            before, last[axis, side + line] = last[axis, side + line], column
            if before != NONE:
                links[column, 2 * axis], links[before, 2 * axis + 1] = before, column
    return links


@kernel
def _link_patches(
    xyz: np.ndarray, column: np.ndarray, centre: np.ndarray, onward: np.ndarray
) -> np.ndarray:
    """Links pass over columns that hold only a ceiling, a crown or a wall."""
    links = np.empty((len(xyz), DIRECTIONS), np.int32)
    firsts = np.zeros(len(centre) + 1, np.int32)
    for own in column:
        firsts[own + 1] += 1
    for own in range(len(centre)):
        firsts[own + 1] += firsts[own]
    for p in range(len(xyz)):
        for way in range(DIRECTIONS):
            other, best = onward[column[p], way], NONE
            for _ in range(_MOST_SKIPS):
                if other == NONE:
                    break
                run = max(abs(centre[other, 0] - xyz[p, 0]), abs(centre[other, 1] - xyz[p, 1]))
                if run > _LONGEST_LINK:
                    break
                least = min(_LINK_RISE + _LINK_SLOPE * run, _MOST_LINK_RISE)
                for q in range(firsts[other], firsts[other + 1]):
                    if abs(xyz[q, 2] - xyz[p, 2]) < least:
                        best, least = q, abs(xyz[q, 2] - xyz[p, 2])
                if best != NONE:
                    break
                other = onward[other, way]
            links[p, way] = best
    return links
