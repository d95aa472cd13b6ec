"""What a planner reads: a sparse 2D grid of free ground and obstacles, with a cap on memory.

An occupied cell remembers the heights at which it was hit, and is freed only by rays that pass at
those heights. So a low box stays when the beams pass over it, and a person who has left does not. A
drop is freed only by returns from the ground in its cell.
"""

from typing import NamedTuple

import numpy as np

from ..geometry.voxels import sort_cells, voxel_keys
from . import occupancy_rays as rays
from .occupancy_rays import FREE, TILE

DEFAULT_MAX_CELLS = 8_000_000
UNKNOWN_VALUE, FREE_VALUE, OCCUPIED_VALUE = -1, 0, 100  # as in nav_msgs/OccupancyGrid
LAYERS = {"states": np.uint8, "tops": np.float32, "bands": np.uint32}


class Grid(NamedTuple):
    """The occupancy as a dense array, square to the axes of a level frame.

    Attributes:
        cells: (rows, columns) int8, along y and x: 0 free, 100 obstacle or drop, -1 unknown.
        corner: (2,) metres to the outer corner of the first cell.
        resolution: Metres across a cell.
    """

    cells: np.ndarray
    corner: np.ndarray
    resolution: float


class Occupancy:
    """Tiles of 64 x 64 cells. When it is full, the tiles that have gone longest unseen make room.

    Positions are in metres on its own axes, whose z is up.
    """

    def __init__(self, resolution: float, max_cells: int = DEFAULT_MAX_CELLS) -> None:
        self.resolution = resolution
        self.evicted = 0
        self._rows: dict[tuple[int, int], int] = {}  # of each tile, the longest unseen first
        self._capacity = max(max_cells // TILE**2, 1)
        # Zeroed pages take no memory until they are written.
        shape = (self._capacity, TILE, TILE)
        self._cells = rays.Cells(*(np.zeros(shape, dtype) for dtype in LAYERS.values()))

    def __len__(self) -> int:
        """How many cells its tiles have."""
        return len(self._rows) * TILE**2

    def add(
        self,
        obstacles: np.ndarray,
        ground: np.ndarray,
        drops: np.ndarray | None = None,
        sensor: np.ndarray | None = None,
        returns: np.ndarray | None = None,
    ) -> None:
        """Take in one scan's (K, 3) obstacle points, (G, 3) drivable ground and (D, 3) `drops`.

        With the (3,) position of its `sensor` the ground between neighbouring returns is free too,
        and with its (N, 3) `returns` what they pass through is forgotten.
        """
        scale = np.array([self.resolution, self.resolution, 1])
        if drops is not None:
            obstacles = np.r_[obstacles, drops - [0, 0, np.inf]]
        obstacles, ground = obstacles / scale, ground / scale
        if sensor is not None:
            sensor = sensor / scale
            first = np.floor(sensor[:2] / TILE).astype(int) - rays.WINDOW // 2
            corner = np.r_[first * TILE, 0]
            floor = rays.floor_between(
                obstacles - corner, ground - corner, sensor - corner, scale[0]
            )
            touched = np.argwhere(floor.any(axis=(2, 3)))[: self._capacity]
            rows = self._claim(touched + first)
            states = self._cells.states
            states[rows] = np.maximum(states[rows], floor[tuple(touched.T)])
        floor_cells, occupied_cells = self._indices(ground), self._indices(obstacles)
        if len(self._rows) == self._capacity:  # the obstacles' tiles may have evicted the ground's
            floor_cells = self._indices(ground, claim=False)
        hit = np.zeros(len(self), bool)
        hit[occupied_cells[occupied_cells >= 0]] = True
        if sensor is not None and returns is not None:
            window = np.mgrid[: rays.WINDOW, : rays.WINDOW].reshape(2, -1).T + first
            rows = self._find(window)
            sorted_rays = rays.by_bearing(returns / scale - sensor)
            corners = window[rows >= 0] * TILE - sensor[:2]
            rays.see_through(self._cells, rows[rows >= 0], corners, hit, sorted_rays, sensor[2])
        rays.mark_ground(self._cells, floor_cells, ground[:, 2].copy(), hit)
        rays.mark_obstacles(self._cells, occupied_cells, obstacles[:, 2].copy())

    def points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its obstacles at each of their heights, its ground and its drops, as `add` takes them.

        The heights of the last two are not kept, and are given as 0.
        """
        tiles, rows = self._tiles()
        states, tops, bands = (layer[rows] for layer in self._cells)

        def middles(chosen: np.ndarray) -> np.ndarray:
            tile, x, y = np.nonzero(chosen)
            xy = (tiles[tile] * TILE + np.c_[x, y] + 0.5) * self.resolution
            return np.c_[xy, np.zeros(len(xy))]

        occupied, shifts = states > FREE, np.arange(rays.LAST_BAND + 1, dtype=np.uint32)
        cell, band = np.nonzero(bands[occupied][:, None] >> shifts & 1)
        obstacles = middles(occupied)[cell]
        obstacles[:, 2] = tops[occupied][cell] - (band + 0.5 * (band > 0)) * rays.BAND
        return obstacles, middles(states == FREE), middles(occupied & (bands >= rays.DROP))

    def to_grid(
        self,
        pose: np.ndarray,
        center: np.ndarray | None = None,
        side: int = 2**15,
        extra: np.ndarray | None = None,
    ) -> Grid:
        """All that is known, in a level frame.

        Args:
            pose: (4, 4) of its own axes in that frame.
            center: (2,) in that frame. A grid that would be too wide is cut to lie about it.
            side: The most cells across.
            extra: (K, 3) points in that frame that are occupied, in this grid only.
        """
        size, (tiles, rows) = self.resolution, self._tiles()
        turn, shift = np.ascontiguousarray(pose[:2, :2]), pose[:2, 3] / size
        extra = np.zeros((0, 2)) if extra is None else extra[:, :2] / size
        corners = (tiles[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]).reshape(-1, 2) * TILE
        ends = np.r_[corners @ turn.T + shift, extra, extra + 1]
        ends = ends if len(ends) else np.array([shift, shift + 1])
        # In whole tiles, since a costmap starts afresh whenever its bounds change.
        low, high = np.floor(ends.min(0) / TILE + 1e-6), np.ceil(ends.max(0) / TILE - 1e-6)
        middle = (low + high) / 2 if center is None else center / size / TILE
        span = np.minimum(high - low, max(side // TILE, 1))
        low = np.clip(np.round(middle - span / 2), low, high - span) * TILE
        states = np.zeros((span[::-1] * TILE).astype(int), np.uint8)
        rays.draw(self._cells.states, rows, tiles, turn, shift - low, states)
        x, y = np.floor(extra - low).astype(int).T
        inside = (x >= 0) & (y >= 0) & (x < states.shape[1]) & (y < states.shape[0])
        states[y[inside], x[inside]] = FREE + 1
        values = np.array([UNKNOWN_VALUE, FREE_VALUE, OCCUPIED_VALUE], np.int8)
        return Grid(values[np.minimum(states, FREE + 1)], low * size, size)

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy: (T, 2) `tiles`, and (T, 64, 64) for each of `LAYERS`."""
        tiles, rows = self._tiles()
        layers = zip(LAYERS, self._cells, strict=True)
        return {"tiles": tiles} | {name: layer.take(rows, axis=0) for name, layer in layers}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Take in what `arrays` gave. It must fit."""
        rows = self._claim(arrays["tiles"])
        for name, layer in zip(LAYERS, self._cells, strict=True):
            layer[rows] = arrays[name]

    def _tiles(self) -> tuple[np.ndarray, np.ndarray]:
        tiles = np.array(list(self._rows), np.int64).reshape(-1, 2)
        return tiles, np.array(list(self._rows.values()), np.int64)

    def _find(self, tiles: np.ndarray) -> np.ndarray:
        return np.array([self._rows.get((x, y), -1) for x, y in tiles.tolist()], np.int64)

    def _claim(self, tiles: np.ndarray) -> np.ndarray:
        """The rows of (T, 2) distinct tiles, blank for new ones; -1 for those beyond the cap."""
        wanted = [(x, y) for x, y in tiles[: self._capacity].tolist()]
        for tile in filter(self._rows.__contains__, wanted):
            self._rows[tile] = self._rows.pop(tile)
        for tile in wanted:
            if tile in self._rows:
                continue
            row = len(self._rows)
            if row == self._capacity:
                row = self._rows.pop(next(iter(self._rows)))
                self._cells.states[row] = 0
                self.evicted += TILE**2
            self._rows[tile] = row
        return self._find(tiles)

    def _indices(self, points: np.ndarray, claim: bool = True) -> np.ndarray:
        """(N,) index into a flattened layer for each point, given in cells; -1 if it has none."""
        x, y = np.floor(points[:, :2].T).astype(np.int64)
        owner, firsts = sort_cells(voxel_keys(points[:, :2] / TILE))
        tiles = np.c_[x[firsts], y[firsts]] // TILE
        rows = (self._claim if claim else self._find)(tiles)[owner]
        return np.where(rows < 0, -1, (rows * TILE + x % TILE) * TILE + y % TILE)
