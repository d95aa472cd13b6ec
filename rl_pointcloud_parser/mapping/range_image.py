"""A scan's range image, made with no model of the sensor.

Returns are binned by azimuth and by the sine of their elevation. Those of each column are then
joined by straight lines into the surface that the scan saw. All lengths are in voxels.
"""

from typing import NamedTuple

import numpy as np

from ..jit import fast_inline, fast_kernel, kernel

ROWS = 256  # for each unit of the sine of elevation: 0.22 degrees at the horizon
FAR = 1e9
PATTERN_SHAPE = (1024, 2 * ROWS + 1)
_PATTERN_MEMORY = 60  # scans
_MARGIN = 16  # rows beyond the highest and lowest returns
_WIDEST_GAP = 8  # empty columns; more are out of the field of view
_WIDEST_JOIN = 16  # rows, or 3.6 degrees; a wider gap may be sky

_Real = float | np.floating


class RangeImage(NamedTuple):
    """Two (columns, rows) images, in a frame whose z is up."""

    surface: np.ndarray  # range to the surface; FAR for open space, 0 out of the field of view
    rays: np.ndarray  # the row, with its fraction, of the nearest return in the column
    first_row: int
    top: int  # the highest row with a return
    farthest: float  # range of the farthest return


@fast_inline
def polar(x: float, y: float, z: float) -> tuple[_Real, _Real, _Real]:
    """Range, azimuth in turns, and the row with its fraction, all in float32."""
    one = np.float32(1)
    # A polynomial for the arc tangent, so that loops vectorise. It need only be smooth and rising.
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + np.float32(1e-9))
    turns = ratio * (np.float32(0.125) + np.float32(0.04345) * (one - ratio))
    turns = np.float32(0.25) - turns if abs(y) > abs(x) else turns
    turns = np.float32(0.5) - turns if x < 0 else turns
    turns = one - turns if y < 0 else turns
    distance = np.sqrt(x * x + y * y + z * z) + np.float32(1e-6)
    return distance, turns, (z / distance + one) * np.float32(ROWS)


@kernel
def rays_to(points: np.ndarray, position: np.ndarray) -> np.ndarray:
    """(3, K) float32 vectors from a sensor at `position` to those of (N, 3) points not NaN."""
    rays = np.empty((3, len(points) - np.isnan(points[:, 0]).sum()), np.float32)
    count = 0
    for i in range(len(points)):
        if not np.isnan(points[i, 0]):
            for k in range(3):
                rays[k, count] = points[i, k] - position[k]
            count += 1
    return rays


@fast_kernel
def _directions(rays: np.ndarray, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ranges = np.empty(rays.shape[1], np.float32)
    turns, rows = np.empty_like(ranges), np.empty_like(ranges)
    xs, ys, zs = rays[0], rays[1], rays[2]
    a, b, c, d, e, f, g, h, j = turn.ravel()
    for i in range(len(ranges)):
        x, y, z = xs[i], ys[i], zs[i]
        turned = a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + j * z
        ranges[i], turns[i], rows[i] = polar(*turned)
    return ranges, turns, rows


@fast_kernel
def range_image_of(rays: np.ndarray, top: int) -> RangeImage:
    """The range image of one or more rays from `rays_to`, up to the row `top` at least."""
    ranges, turns, rows = _directions(rays, np.eye(3, dtype=np.float32))
    # A sparse scan gets wider columns, so that each has returns enough to join.
    columns = 1024 if len(rows) > 24_000 else 512 if len(rows) > 6_000 else 256
    lowest, highest, farthest = rows[0], rows[0], ranges[0]
    for i in range(len(rows)):
        lowest, highest = min(lowest, rows[i]), max(highest, rows[i])
        farthest = max(farthest, ranges[i])
    first_row = int(lowest) - _MARGIN
    shape = (columns, max(int(highest), top) + 1 + _MARGIN - first_row)
    surface, nearest = np.full(shape, FAR, np.float32), np.full(shape, FAR, np.float32)
    in_view = np.zeros(columns, np.bool_)
    for i in range(len(rows)):
        column, row = int(turns[i] * columns) & (columns - 1), int(rows[i]) - first_row
        in_view[column] = True
        if ranges[i] < surface[column, row]:
            surface[column, row], nearest[column, row] = ranges[i], rows[i] - first_row
    _interpolate(surface, nearest, ROWS - first_row)
    for column in range(columns):
        beside = False
        for step in range(-_WIDEST_GAP // 2, _WIDEST_GAP // 2 + 1):
            beside |= in_view[(column + step) & (columns - 1)]
        if not beside:
            for row in range(shape[1]):
                surface[column, row] = 0
    return RangeImage(surface, nearest, first_row, int(highest), farthest)


@fast_kernel
def _interpolate(surface: np.ndarray, rays: np.ndarray, horizon: int) -> None:
    """Fill each column between its returns. On a plane, inverse range is linear in the row."""
    height = surface.shape[1]
    for column in range(len(surface)):
        done, below, below_inverse = 0, -FAR, 0.0
        for at in range(height + 1):
            if at < height and surface[column, at] == FAR:
                continue
            above = rays[column, at] if at < height else FAR
            above_inverse = 1 / surface[column, at] if at < height else 0.0
            slope = (above_inverse - below_inverse) / max(above - below, 0.5)
            for row in range(done, at):
                middle = row + 0.5
                if above - below <= _WIDEST_JOIN:
                    inverse = above_inverse + slope * (middle - above)
                else:
                    inverse = max(
                        _extrapolated(below, below_inverse, middle, horizon),
                        _extrapolated(above, above_inverse, middle, horizon),
                    )
                surface[column, row] = 1 / max(inverse, 1 / FAR)
                rays[column, row] = above if above - middle < middle - below else below
            if at + 0.5 < above < below + _WIDEST_JOIN:
                surface[column, at] = 1 / (above_inverse + max(slope * (at + 0.5 - above), 0))
            done, below, below_inverse = at + 1, above, above_inverse


@fast_inline
def _extrapolated(ray: float, inverse: float, row: float, horizon: int) -> float:
    """Inverse range at `row`, if a lone return is taken to be on the ground or on a short wall."""
    if ray < horizon - 1:
        return inverse / (ray - horizon) * (row - horizon)
    return inverse if abs(row - ray) < _WIDEST_JOIN / 4 else 0.0


@fast_kernel
def learn_pattern(pattern: np.ndarray, rays: np.ndarray, rotation: np.ndarray) -> float:
    """Mark the directions that a sensor fires in, from `rays` and the rotation to its own axes.

    Gives the share of the directions lately marked that this scan has a return in. That is high
    for a sensor that repeats its rays, and low for one that does not or that is covered.
    """
    _, turns, rows = _directions(rays, rotation)
    for i in range(len(rows)):
        pattern[int(turns[i] * len(pattern)) & (len(pattern) - 1), int(rows[i])] = _PATTERN_MEMORY
    flat = pattern.ravel()
    now = lately = np.int32(0)
    for i in range(len(flat)):
        now = np.int32(now + (flat[i] == _PATTERN_MEMORY))
        lately = np.int32(lately + (flat[i] > 0))
        flat[i] = max(flat[i], np.uint8(1)) - np.uint8(1)
    return now / lately


@fast_kernel
def rays_past(image: RangeImage, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the end of each of (N, 3) vectors from the sensor: how far above or below it the nearest
    ray passes, and how far behind it that ray ends. The first is `FAR` where there is no ray."""
    columns, height = image.surface.shape
    misses, gaps = np.full(len(vectors), FAR, np.float32), np.zeros(len(vectors), np.float32)
    for i in range(len(vectors)):
        distance, turns, row = polar(vectors[i, 0], vectors[i, 1], vectors[i, 2])
        column, row = int(turns * columns) & (columns - 1), row - image.first_row
        if 0 <= row < height and 0 <= image.rays[column, int(row)] < height:
            ray = image.rays[column, int(row)]
            misses[i] = abs(ray - row) * distance / ROWS
            gaps[i] = image.surface[column, int(ray)] - distance
    return misses, gaps
