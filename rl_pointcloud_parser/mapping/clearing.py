"""Find the voxels that a scan sees through, at the cost of one look-up for each voxel in range.

A voxel is seen through when a ray passes close by it and it floats clear of the surface that the
scan saw. Ground at a grazing angle has rays passing just over it, but it lies on that surface, and
so it stays.

A ray with nothing behind the voxel, such as one into the sky, gives no return at all. A missing
return from a direction that the sensor is known to fire in is weaker evidence. It counts only
against a voxel that was seen briefly or is of a class that moves, and only within the range from
which that voxel has been hit.

All lengths are in voxels.
"""

from typing import NamedTuple

import numpy as np

from ..geometry.voxels import unpack
from ..jit import fast_inline, fast_kernel
from .fusion import HIT
from .range_image import FAR, ROWS, RangeImage, polar
from .store import PAGE, Store, tiles_within

RANGE = 500.0  # the farthest that anything is cleared
_BEYOND = 1.0  # how far past the voxel the surface must be
_FLOATING = 0.25  # how far it must be clear all round, across the ray
_CLOSE = 0.5  # how near a ray must pass
_BESIDE = 3  # columns within which a return at the voxel's own range keeps it
_ALIKE = 0.03  # share by which those two ranges may differ
_END_ON = 0.7  # share of the voxel's range, beyond which a return in the next column keeps it
_SETTLED = 8  # scans that must hit a voxel for a missing return not to count


class Sensor(NamedTuple):
    """Where a scan was taken from, and what is known of the rays that were fired."""

    position: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3) float32, from the grid's axes to the sensor's
    pattern: np.ndarray  # from `learn_pattern`, as is `repetition`
    repetition: float


def tiles_in_view(store: Store, image: RangeImage, position: np.ndarray) -> np.ndarray:
    """The tiles that a range image taken from `position` may see into."""
    sines = (image.first_row + np.array([0, image.surface.shape[1]])) / ROWS - 1
    low, high = np.array([-1, -1, min(sines[0], 0)]), np.array([1, 1, max(sines[1], 0)])
    farthest = min(image.farthest, RANGE)
    return tiles_within(store, position + farthest * low, position + farthest * high)


@fast_kernel
def see_through(
    store: Store,
    tiles: np.ndarray,
    image: RangeImage,
    sensor: Sensor,
    mobile: np.ndarray,
    scan: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The slots of the voxels that are seen through, and the evidence that each should lose.

    Args:
        mobile: (256,) whether each label is of a class that moves.
        scan: The scan's number. The voxels that it hit are spared.
    """
    slots, losses = [], []
    for slot, x, y, z in _in_front(store, tiles, image, sensor.position, scan):
        cell = store.cells[slot]
        distance, turns, row = polar(x, y, z)
        miss = _nearest_ray(image, distance, turns, row)
        if miss < 0:
            continue
        if miss < _CLOSE:
            loss = HIT
        elif (
            (mobile[cell.labels[0]] or cell.hits < _SETTLED)
            and distance < 1.2 * cell.range + 1
            and _fired_at(sensor, x, y, z)
        ):
            loss = int(HIT / 2 * sensor.repetition)
        else:
            continue
        slots.append(slot)
        losses.append(loss)
    return np.array(slots), np.array(losses)


@fast_kernel
def _in_front(
    store: Store, tiles: np.ndarray, image: RangeImage, position: np.ndarray, scan: int
) -> list[tuple[int, float, float, float]]:
    """The slot, and the vector from the sensor, of each unhit voxel in front of the surface."""
    offsets, cells, pages, surface = store.offsets, store.cells, store.pages, image.surface
    columns, height = surface.shape
    pixels, limits = np.empty(PAGE, np.int32), np.empty(PAGE, np.float32)
    flat, first_row = surface.ravel(), np.float32(image.first_row + 0.5)
    found = []
    for tile in tiles:
        cx, cy, cz = unpack(store.tile_keys[tile])
        x, y = np.float32(cx - position[0]), np.float32(cy - position[1])
        z = np.float32(cz - position[2])
        page = pages[tile].last
        while True:
            # A whole page at once and no branches, so that this loop vectorises.
            for k in range(PAGE):
                at = np.uint64(page * PAGE + k)
                distance, turns, row = polar(
                    x + offsets[at, 0], y + offsets[at, 1], z + offsets[at, 2]
                )
                # Just under the voxel, where ground is sure to be nearer than it.
                row -= first_row + np.float32(_FLOATING * ROWS) / distance
                inside = (row >= 0) & (row < height) & (distance < np.float32(RANGE))
                column = np.int32(turns * np.float32(columns)) & (columns - 1)
                pixels[k] = column * height + np.int32(row) if inside else 0
                limits[k] = distance + np.float32(_BEYOND) if inside else np.float32(2 * FAR)
            for k in range(PAGE):
                limits[k] -= flat[np.uint32(pixels[k])]
            for k in range(pages[page].fill):
                slot = page * PAGE + k
                if limits[k] < 0 and cells[slot].seen != scan:
                    found.append(
                        (slot, x + offsets[slot, 0], y + offsets[slot, 1], z + offsets[slot, 2])
                    )
            if page == tile:
                break
            page = pages[page].previous
    return found


@fast_inline
def _nearest_ray(image: RangeImage, distance: float, turns: float, row: float) -> float:
    """How far from a voxel the nearest ray passes, or -1 unless it floats clear."""
    surface, rays, first_row, _, _ = image
    columns, height = surface.shape
    cosine = np.sqrt(max(1 - (row / ROWS - 1) ** 2, 0.01))
    rows_each, columns_each = ROWS * cosine / distance, columns / (2 * np.pi * cosine * distance)
    row, column = row - first_row, (turns + 1) * columns
    if row >= height:
        return -1.0
    lowest = max(int(row - _FLOATING * rows_each - 0.5), 0)
    highest = min(int(row + _FLOATING * rows_each), height - 1)
    wide = min(max(_FLOATING * columns_each, 0.5), 32)
    miss = FAR
    for c in range(int(column - wide), int(column + wide) + 1):
        for r in range(lowest, highest + 1):
            if surface[c & (columns - 1), r] <= distance + _BEYOND:
                return -1.0
        miss = min(miss, abs(rays[c & (columns - 1), int(row)] - row))
    # On a wall seen end on, the next ray lands a good deal nearer.
    for c in (int(column) - 1, int(column) + 1):
        if _END_ON * distance < surface[c & (columns - 1), int(row)] < distance:
            return -1.0
    # Leaves and railings let rays through, but have neighbours at their own range.
    for c in range(int(column) - _BESIDE, int(column) + _BESIDE + 1):
        if abs(surface[c & (columns - 1), int(row)] - distance) < _ALIKE * distance:
            return -1.0
    return miss / rows_each


@fast_inline
def _fired_at(sensor: Sensor, x: float, y: float, z: float) -> bool:
    """Whether the sensor has lately had a return from the direction of this vector."""
    turn, pattern = sensor.rotation, sensor.pattern
    distance, turns, row = polar(
        turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z,
        turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z,
        turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z,
    )
    column, close = int(turns * len(pattern)) & (len(pattern) - 1), _CLOSE * ROWS / distance
    for r in range(max(int(row - close), 0), min(int(row + close), 2 * ROWS) + 1):
        if pattern[column, r]:
            return True
    return False
