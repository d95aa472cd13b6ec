"""What one scan does to the cells of the occupancy grid.

Positions are in cells across and in metres up.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inlined_kernel, kernel

TILE = 64  # cells across
WINDOW = 15  # tiles across the square about a sensor in which its rays count
FREE, OCCUPIED, SURELY_OCCUPIED = 1, 2, 3  # 0 is unknown; a ray through a cell lowers it by one
BAND = 0.0625  # metres of height for each of a cell's bits
LAST_BAND = 30  # it also holds all that is lower
DROP = 1 << 31  # the bit of a cell in which the ground may end

_MAX_RANGE = WINDOW // 2 * TILE - 1  # cells
_BEARINGS = 720
_NEXT_BEAM = np.radians(3.5)  # returns that are farther apart have had a miss between them
_WIDEST_GAP = 3.0  # metres between two returns, up to which the floor is taken to be free
_BEYOND = 3.0  # cells by which a ray must pass a cell
_RAY_SPACING = 0.007  # radians to the next ray of a sparse LiDAR's ring
_OVER_TOP = 0.01  # metres, so that the ray which hit a cell's top still counts
_ON_FLOOR = 0.12  # metres up to which a mark goes if the floor is seen in its cell


class Cells(NamedTuple):
    """(tiles, 64, 64) for each layer. The last two mean something only in an occupied cell."""

    states: np.ndarray
    tops: np.ndarray  # the highest point that was seen in it
    bands: np.ndarray  # bit k is set if a point was seen from k to k + 1 bands under that


class SortedRays(NamedTuple):
    """A scan's rays, by bearing."""

    starts: np.ndarray  # (bearings + 1,) the first row of each
    rays: np.ndarray  # (N, 4) the unit direction from above, rise for each cell, and length
    longest: np.ndarray  # (bearings,) of each


@helper
def _bearing(x: float, y: float) -> float:
    return (np.arctan2(y, x) / (2 * np.pi) + 1) * _BEARINGS


@kernel
def by_bearing(vectors: np.ndarray) -> SortedRays:
    """Sort (N, 3) vectors from the sensor to its returns."""
    bearings, starts = np.empty(len(vectors), np.int32), np.zeros(_BEARINGS + 1, np.int64)
    for i in range(len(vectors)):
        bearings[i] = int(_bearing(vectors[i, 0], vectors[i, 1])) % _BEARINGS
        starts[bearings[i] + 1] += 1
    starts = starts.cumsum()
    rays, free = np.empty((len(vectors), 4), np.float32), starts.copy()
    longest = np.zeros(_BEARINGS)
    for i, bearing in enumerate(bearings):
        length = np.sqrt(vectors[i, 0] ** 2 + vectors[i, 1] ** 2) + 1e-6
        for k in range(3):
            rays[free[bearing], k] = vectors[i, k] / length
        rays[free[bearing], 3] = length
        longest[bearing] = max(longest[bearing], length)
        free[bearing] += 1
    return SortedRays(starts, rays, longest)


@kernel
def see_through(
    cells: Cells,
    rows: np.ndarray,
    corners: np.ndarray,
    hit: np.ndarray,
    scan: SortedRays,
    height: float,
) -> None:
    """Forget what the rays pass through, in the tiles that have (T, 2) corners from the sensor.

    The cells that this scan has `hit` are spared. `height` is the sensor's.
    """
    states, tops, bands = cells
    for tile, row in enumerate(rows):
        for i in range(TILE):
            for j in range(TILE):
                if states[row, i, j] < OCCUPIED or hit[(row * TILE + i) * TILE + j]:
                    continue
                x, y = corners[tile, 0] + i + 0.5, corners[tile, 1] + j + 0.5
                band = _lowest_passed(scan, x, y, tops[row, i, j] - height, bands[row, i, j])
                if band >= 0 and states[row, i, j] == SURELY_OCCUPIED:
                    states[row, i, j] = OCCUPIED
                elif band >= 0:
                    # What was above rested on what has gone. What is below may still be there.
                    bands[row, i, j] = np.int64(bands[row, i, j]) & (-1 << band + 2 | DROP)
                    states[row, i, j] = OCCUPIED if bands[row, i, j] else FREE


@inlined_kernel
def _lowest_passed(scan: SortedRays, x: float, y: float, top: float, bands: int) -> int:
    """The lowest of a cell's bands that a ray passes through, or -1 if there is none."""
    distance = np.sqrt(x * x + y * y) + 1e-6
    beside = max(1.0, _RAY_SPACING * distance)
    middle, wide = _bearing(x, y), min(beside / distance / (2 * np.pi), 0.1) * _BEARINGS
    lowest = stopped = -1
    if scan.longest[int(middle) % _BEARINGS] <= distance + _BEYOND:
        return lowest
    depth = int(np.log2((np.int64(bands) & DROP - 1) + 0.5) + 1) * BAND
    for bearing in range(int(middle - wide), int(middle + wide) + 1):
        for ray in range(scan.starts[bearing % _BEARINGS], scan.starts[bearing % _BEARINGS + 1]):
            under = top + _OVER_TOP - scan.rays[ray, 2] * distance
            if not 0 <= under < depth:
                continue
            band = int(under * (1 / BAND))
            if not np.int64(bands) >> band & 1:
                continue
            aside = abs(scan.rays[ray, 0] * y - scan.rays[ray, 1] * x)
            if scan.rays[ray, 3] > distance + _BEYOND:
                lowest = max(lowest, band) if aside < 0.5 else lowest
            elif aside < beside:
                # The rays that graze a wall have neighbours that end on it.
                stopped = band if stopped < 0 else min(stopped, band)
    return lowest if stopped < 0 or stopped > lowest else -1


@kernel
def mark_ground(cells: Cells, indices: np.ndarray, heights: np.ndarray, hit: np.ndarray) -> None:
    """Free the cells in which the floor is seen, unless something is held to be above it there.

    A height of minus infinity is one that is not known, and frees only an unknown cell.
    """
    states, tops, bands = cells.states.ravel(), cells.tops.ravel(), cells.bands.ravel()
    for i, cell in enumerate(indices):
        if cell < 0 or hit[cell]:
            continue
        if states[cell] < OCCUPIED or heights[i] == -np.inf:
            states[cell] = max(states[cell], FREE)
            continue
        highest = 0
        while highest <= LAST_BAND and not np.int64(bands[cell]) >> highest & 1:
            highest += 1
        if highest > LAST_BAND or tops[cell] - highest * BAND < heights[i] + _ON_FLOOR:
            states[cell] -= 1


@kernel
def mark_obstacles(cells: Cells, indices: np.ndarray, heights: np.ndarray) -> None:
    """Mark the cells of a scan's obstacle points. A height of minus infinity is a drop."""
    states, tops, bands = cells.states.ravel(), cells.tops.ravel(), cells.bands.ravel()
    before = states[indices]
    for i, cell in enumerate(indices):
        if cell < 0:
            continue
        if states[cell] < OCCUPIED:
            tops[cell], bands[cell] = heights[i], 0
        states[cell] = OCCUPIED if before[i] < OCCUPIED else SURELY_OCCUPIED
        drop, marks = np.int64(bands[cell]) & DROP, np.int64(bands[cell]) & DROP - 1
        if heights[i] == -np.inf:
            bands[cell] = marks | DROP
            continue
        if heights[i] > tops[cell]:
            marks <<= int(min((heights[i] - tops[cell]) / BAND + 0.5, LAST_BAND))
            marks = marks & DROP - 1 | np.int64(marks >= DROP) << LAST_BAND
            tops[cell] = heights[i]
        band = int(min((tops[cell] + _OVER_TOP - heights[i]) / BAND, LAST_BAND))
        bands[cell] = drop | marks | 1 << band


@kernel
def floor_between(
    obstacles: np.ndarray, ground: np.ndarray, sensor: np.ndarray, resolution: float
) -> np.ndarray:
    """(WINDOW, WINDOW, 64, 64) states, which are `FREE` between the rings of a LiDAR.

    On each bearing, the floor is free from a return on the ground to the next beam's, or to the
    obstacle that stopped that beam. Positions are from the window's corner.
    """
    polar = np.full((_BEARINGS, _MAX_RANGE), np.nan, np.float32)
    _spread(polar, ground, sensor, False)
    _spread(polar, obstacles, sensor, True)
    floor = np.zeros((WINDOW, WINDOW, TILE, TILE), np.uint8)
    for bearing in range(_BEARINGS):
        last, depth = -1, 0.0
        for step in range(_MAX_RANGE):
            if np.isnan(polar[bearing, step]):
                continue
            if last >= 0 and (step - last) * resolution <= _WIDEST_GAP:
                gap = np.arctan2(step * resolution, depth) - np.arctan2(last * resolution, depth)
                if step - last == 1 or gap <= _NEXT_BEAM:
                    _fill(floor, sensor, bearing, last, step)
            last = step if np.isfinite(polar[bearing, step]) else -1
            depth = abs(sensor[2] - polar[bearing, step])
    return floor


@helper
def _spread(polar: np.ndarray, points: np.ndarray, sensor: np.ndarray, blocking: bool) -> None:
    """Enter each point's height, or infinity, on all the bearings that cross its cell."""
    for i in range(len(points)):
        x, y = points[i, 0] - sensor[0], points[i, 1] - sensor[1]
        distance = np.hypot(x, y)
        if 1 <= distance < _MAX_RANGE:
            middle, wide = _bearing(x, y), max(0.7 / distance / (2 * np.pi) * _BEARINGS, 0.5)
            for bearing in range(int(middle - wide), int(middle + wide) + 1):
                polar[bearing % _BEARINGS, int(distance)] = np.inf if blocking else points[i, 2]


@helper
def _fill(floor: np.ndarray, sensor: np.ndarray, bearing: int, start: int, end: int) -> None:
    lines = 1 + int(end * 2 * np.pi / _BEARINGS / 0.6)
    for line in range(lines):
        angle = (bearing + (line + 0.5) / lines) * 2 * np.pi / _BEARINGS
        cos, sin = np.cos(angle), np.sin(angle)
        for half in range(2 * start + 1, 2 * end):
            x, y = int(sensor[0] + cos * half / 2), int(sensor[1] + sin * half / 2)
            floor[x // TILE, y // TILE, x % TILE, y % TILE] = FREE


@kernel
def draw(
    states: np.ndarray,
    rows: np.ndarray,
    tiles: np.ndarray,
    turn: np.ndarray,
    shift: np.ndarray,
    grid: np.ndarray,
) -> None:
    """Draw tiles into a (y, x) grid, after a (2, 2) turn and a (2,) shift. Occupied cells win."""
    height, width = grid.shape
    for tile, row in enumerate(rows):
        # Four points for each cell, so that a turn opens no hole in a wall.
        for i in range(2 * TILE):
            for j in range(2 * TILE):
                state = states[row, i // 2, j // 2]
                if state:
                    u, v = (
                        tiles[tile, 0] * TILE + i / 2 + 0.25,
                        tiles[tile, 1] * TILE + j / 2 + 0.25,
                    )
                    x = turn[0, 0] * u + turn[0, 1] * v + shift[0]
                    y = turn[1, 0] * u + turn[1, 1] * v + shift[1]
                    if 0 <= x < width and 0 <= y < height:
                        grid[int(y), int(x)] = max(grid[int(y), int(x)], state)
