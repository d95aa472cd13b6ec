"""Cut a large cloud into overlapping tiles, through its sparsest parts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...cloud import Cloud
from ...jit import kernel
from ...sparse.grid import group_by_key
from ..points import CloudStatistics, StatisticsCollector
from .scratch import Scratch

_CELL = 32  # voxels. Tiles are rectangles of cells, with a margin of one cell.
_PART_POINTS = 500_000  # sorted at a time, which keeps the work in the cache


@dataclass(eq=False)
class Tile:
    """Usable points of a larger cloud: first the tile's own, then those of its margin.

    Attributes:
        rows: (N,) their rows in the larger cloud.
        own: How many are its own. Each point is exactly one tile's own.
    """

    cloud: Cloud
    rows: np.ndarray
    own: int
    statistics: CloudStatistics


@dataclass(eq=False)
class _Part:
    """Consecutive points of the cloud, sorted into C cells of the bird's-eye view."""

    cells: np.ndarray  # (C, 2)
    starts: np.ndarray  # (C + 1,)
    columns: dict[str, Callable[[], np.ndarray]]


_Run = tuple[_Part, range]


class Tiling:
    """A cloud's tiles, which can be run through any number of times.

    Attributes:
        count: The cloud's rows, usable or not.
        blank: A cloud of no points, with its pose and sensor height.
    """

    def __init__(
        self, parts: Iterable[Cloud], voxel_size: float, scratch: Scratch, most: int
    ) -> None:
        """`parts` are the cloud's rows in turn, all under one pose.

        A tile has up to about `most` points, margin included.
        """
        self.count, self.blank, self._most = 0, Cloud(np.empty((0, 3))), most
        self._parts: list[_Part] = []
        collector = StatisticsCollector(voxel_size)
        for part in parts:
            self.blank = replace(self.blank, pose=part.pose, sensor_height=part.sensor_height)
            for start in range(0, len(part), _PART_POINTS):
                piece = part.take(slice(start, start + _PART_POINTS))
                if len(rows := collector.add(piece)):
                    self._add(piece, rows, collector.middle, _CELL * voxel_size, scratch)
                self.count += len(piece)
        self.statistics = collector.statistics()

    def __iter__(self) -> Iterator[Tile]:
        if self._parts:
            cells = np.concatenate([part.cells for part in self._parts])
            counts = np.concatenate([np.diff(part.starts) for part in self._parts])
            # Memory goes by voxels, and in a sparse cell every point is one, so those count twice.
            counts += np.minimum(counts, 4 * _CELL**2)
            for low, high in _rectangles(cells, counts, cells.min(0), cells.max(0), self._most):
                yield from self._cut(low, high)

    def _add(
        self, part: Cloud, rows: np.ndarray, middle: np.ndarray, cell: float, scratch: Scratch
    ) -> None:
        xyz = np.ascontiguousarray(part.xyz)
        keys, low, width = _cell_keys(xyz, rows, middle, part.level_pose[:2, :3] / cell)
        keys, order, starts = group_by_key(keys)
        rows = rows.take(order)
        columns = {"xyz": xyz, "rgb": part.rgb, "intensity": part.intensity}
        kept = {k: scratch.keep(a.take(rows, 0)) for k, a in columns.items() if a is not None}
        kept["rows"] = scratch.keep(rows + np.uint32(self.count))
        self._parts.append(_Part(np.c_[np.divmod(keys, width)] + low, starts, kept))

    def _cut(self, low: np.ndarray, high: np.ndarray) -> Iterator[Tile]:
        """A rectangle's tile. Where a few cells hold too many points, tiles take turns at them.

        Points are then far denser than voxels, so every few of them still show the whole place.
        """
        own, ring = [], []
        for part in self._parts:
            inner = _within(part.cells, low, high)
            own += _runs(part, inner)
            ring += _runs(part, _within(part.cells, low - 1, high + 1) & ~inner)
        inside, around = (sum(len(rows) for _, rows in runs) for runs in (own, ring))
        turns = -(-inside // self._most)
        sparser = max(-(-around // max(self._most - inside // turns, self._most // 4)), 1)
        for turn in range(turns):
            mine = [(part, rows[turn::turns]) for part, rows in own]
            # A sample of the other turns' points ties each object to its pieces there.
            others = (other for other in range(turns) if other != turn)
            margin = [(part, rows[k :: 8 * turns**2]) for k in others for part, rows in own]
            columns = self._gather(mine + margin + [(part, rows[::sparser]) for part, rows in ring])
            rgb, intensity = columns.get("rgb"), columns.get("intensity")
            cloud = replace(self.blank, xyz=columns["xyz"], rgb=rgb, intensity=intensity)
            yield Tile(cloud, columns["rows"], sum(len(rows) for _, rows in mine), self.statistics)

    def _gather(self, runs: list[_Run]) -> dict[str, np.ndarray]:
        places, count = defaultdict(list), 0
        for part, rows in runs:
            places[part].append((slice(rows.start, rows.stop, rows.step), count, count + len(rows)))
            count += len(rows)
        columns = {}
        for part in self._parts:  # one at a time, as each that is open takes a file descriptor
            for name, read in part.columns.items():
                if name in columns and part not in places:
                    continue
                values = read()
                if name not in columns:  # a reader takes an intensity of all zeros for none
                    columns[name] = np.zeros((count, *values.shape[1:]), values.dtype)
                for source, start, stop in places.get(part, ()):
                    columns[name][start:stop] = values[source]
        return columns


def _within(cells: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.asarray(((cells >= low) & (cells <= high)).all(1))


def _runs(part: _Part, chosen: np.ndarray) -> list[_Run]:
    """The stretches of a part's points that lie in the (C,) chosen cells."""
    edges = part.starts[np.flatnonzero(np.diff(chosen, prepend=False, append=False))]
    return [(part, range(start, stop)) for start, stop in edges.reshape(-1, 2).tolist()]


def _rectangles(
    cells: np.ndarray, counts: np.ndarray, low: np.ndarray, high: np.ndarray, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halve the cells from `low` to `high` until each rectangle, with its margin, is small."""
    inner = _within(cells, low, high)
    low, high, own = cells[inner].min(0), cells[inner].max(0), counts[inner]
    near = _within(cells, low - 1, high + 1)
    # Where the margin is most of a tile, halving it would only double the work.
    if counts[near].sum() <= most or 4 * own.sum() <= most or (low == high).all():
        yield low, high
        return
    axis = np.argmax(high - low)
    across = np.bincount(cells[inner, axis] - low[axis], own)
    before = across.cumsum()[:-1]
    doubled = across[:-1] + across[1:] + 0.02 * own.sum()  # the last term prefers even halves
    cut = low[axis] + np.argmin(doubled / np.minimum(before, own.sum() - before))
    first, second = high.copy(), low.copy()
    first[axis], second[axis] = cut, cut + 1
    yield from _rectangles(cells[near], counts[near], low, first, most)
    yield from _rectangles(cells[near], counts[near], second, high, most)


@kernel
def _cell_keys(
    xyz: np.ndarray, rows: np.ndarray, middle: np.ndarray, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's cell as `(x - low[0]) * width + y - low[1]`, then `low` and `width`."""
    cells = np.empty((2, len(rows)), np.int32)
    for n, i in enumerate(rows):
        x, y, z = xyz[i, 0] - middle[0], xyz[i, 1] - middle[1], xyz[i, 2] - middle[2]
        cells[0, n] = np.floor(turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z)
        cells[1, n] = np.floor(turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z)
    low = np.array([cells[0].min(), cells[1].min()], np.int64)
    width = cells[1].max() - low[1] + 1
    return (cells[0] - low[0]) * width + cells[1] - low[1], low, width
