"""Where the ground may end in a drop.

Rays that fall over an edge show that there is one, but not where: it may be anywhere from where
they crossed the ground's level, back to the last return from the ground on that bearing.
"""

import numpy as np

from ..jit import helper, kernel
from .ground.patches import NONE
from .ground.scan import Terrain
from .rays import RANGE, RING, RINGS, SECTORS, Rays

_WIDTH = 2 * np.pi / SECTORS
_BEND = 0.025  # by how much the slope may change unseen, across a gap
_FLANK = 4  # sectors on either side that may show the ground to go on
_BASELINE = 0.4  # metres, the least over which two returns give a slope
_CLEAR = 0.12  # metres left unmarked about a return from the ground
_NARROWEST = 0.2  # metres, so that the marks make a wall
_GRAZING = 0.7  # of the slope of a ray
_MEETS = 0.6  # of the least drop, within which a slope meets the ground above it
_LIFT = 0.05  # metres above the ground, where a costmap's voxels will hold a mark


def find_drops(
    terrain: Terrain, rays: Rays, depth: float, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Wherever the ground may drop by `depth` metres.

    Returns:
        (D, 3) level points that are `spacing` apart, and (SECTORS,) the range of the first.
    """
    column, planes = terrain.relief.columns.of_point, terrain.own.planes
    stretches = _stretches(
        terrain.xyz, column, planes, terrain.foot, terrain.eye, rays.profile, rays.landed, depth
    )
    brinks = np.full(SECTORS, np.inf)
    np.minimum.at(brinks, stretches[:, 0].astype(int), stretches[:, 2])
    return _fill(stretches, rays.landed, spacing), brinks


@kernel
def _stretches(
    xyz: np.ndarray,
    column: np.ndarray,
    planes: np.ndarray,
    foot: np.ndarray,
    eye: float,
    profile: np.ndarray,
    landed: np.ndarray,
    depth: float,
) -> np.ndarray:
    """Rows of sector, first and last range, and the ground's z at range 0 and slope outwards."""
    table, found = np.empty((profile.size, 5)), 0
    for sector in range(SECTORS):
        cos, sin = np.cos((sector + 0.5) * _WIDTH), np.sin((sector + 0.5) * _WIDTH)
        last, z, slope, over = 0.0, foot[0], foot[1] * cos + foot[2] * sin, False
        for ring in range(RINGS):
            i = profile[sector, ring]
            if i == NONE or last > RANGE:
                continue
            distance, w = np.sqrt(xyz[i, 0] ** 2 + xyz[i, 1] ** 2), xyz[i, 2]
            gap, onward = distance - last, planes[column[i], 1] * cos + planes[column[i], 2] * sin
            drop, least = z + slope * gap - w, max(depth, _BEND * gap)
            if landed[sector, ring] and drop > least:
                # Lower ground is a ramp if it leads back up to the last return.
                # Noise along the rays tilts the plane of one lone ring towards them.
                own = onward if onward > _GRAZING * (w - eye) / distance else slope
                steepest = min(own, _slope_beyond(xyz, profile, landed, sector, ring))
                drop = drop if last and z + steepest * gap - w > _MEETS * least else 0.0
            if drop > least and not over:
                level = z - slope * last
                crossing = (
                    (level - eye) / ((w - eye) / distance - slope) if level < eye else distance
                )
                crossing = min(max(crossing, last), distance - _CLEAR, RANGE)
                first = max(last, _flanked(landed, sector, crossing))
                first = first + _CLEAR if first else crossing / 2
                end = max(crossing, min(first + _NARROWEST, distance - _CLEAR))
                table[found, 0], table[found, 1], table[found, 2] = sector, first, end
                table[found, 3], table[found, 4] = level, slope
                found, over = found + 1, True
            if landed[sector, ring]:
                last, z, slope, over = distance, w, onward, False
    return table[:found]


@helper
def _slope_beyond(
    xyz: np.ndarray, profile: np.ndarray, landed: np.ndarray, sector: int, ring: int
) -> float:
    """From this return to the next from the ground; infinite with none."""
    i = profile[sector, ring]
    for further in range(ring + int(_BASELINE / RING), RINGS):
        if landed[sector, further]:
            return (xyz[profile[sector, further], 2] - xyz[i, 2]) / ((further - ring) * RING)
    return np.inf


@helper
def _flanked(landed: np.ndarray, sector: int, crossing: float) -> float:
    """The range short of `crossing` up to which ground shows on both sides of a sector."""
    left = right = False
    for ring in range(int(crossing / RING) - 1, 0, -1):
        for side in range(1, _FLANK + 1):
            left |= landed[(sector - side) % SECTORS, ring]
            right |= landed[(sector + side) % SECTORS, ring]
        if left and right:
            return ring * RING
    return 0.0


@kernel
def _fill(stretches: np.ndarray, landed: np.ndarray, spacing: float) -> np.ndarray:
    most = 0
    for row in stretches:
        length, widest = max(row[2] - row[1], 0), max(row[1], row[2]) * _WIDTH
        most += (int(length / spacing) + 1) * (int(widest / spacing) + 2)
    marks, count = np.empty((most, 3), np.float32), 0
    for row in stretches:
        sector = int(row[0])
        for outward in range(int(max(row[2] - row[1], 0) / spacing) + 1):
            distance = row[1] + outward * spacing
            near, far = int((distance - spacing) / RING), int((distance + spacing) / RING)
            across, is_ground = int(distance * _WIDTH / spacing) + 1, False
            for side in (sector - 1, sector, sector + 1):
                is_ground |= landed[side % SECTORS, near] or landed[side % SECTORS, far]
            for side in range(0 if is_ground else across):
                bearing = (sector + (side + 0.5) / across) * _WIDTH
                marks[count, 0], marks[count, 1] = (
                    distance * np.cos(bearing),
                    distance * np.sin(bearing),
                )
                marks[count, 2] = row[3] + row[4] * distance + _LIFT
                count += 1
    return marks[:count]
