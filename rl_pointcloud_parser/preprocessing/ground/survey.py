"""The ground of a cloud that has no sensor: a room, a survey, a map, or a piece of one.

Each large gentle surface is ground for what is on it. A table top is too small, a roof overhangs
its sides, and on a ceiling nothing stands.
"""

import numpy as np

from .heights import HeightMap, height_map, plane_map
from .patches import CELL
from .surfaces import LEAST_PATCHES
from .terrain import HIGHEST_KERB, PAVEMENT, Relief, find_relief, spread_terrain

LEVEL = np.zeros(2)

_FLOOR_AREA = 12.0  # square metres: more than a bed, a table or a van's roof
_STOREY = 2.0  # metres, the least from one floor to the next
_STANDING = 0.8  # metres, to which walls, railings and people reach at least
_WALL = 0.75  # metres beyond a storey's floor, within which things still stand on it
_SLAB = 0.1  # metres under a storey's floor, from which a point is of the storey below
_UNSEEN_SLOPE = 0.1  # rise over run from one piece of ground to another
_OPEN_RIM = 0.05  # of a floor's patches, beside which there may be a fall with no wall to match
_STACKED = 0.3  # the share of a floor that has another under it, if it is an upper one
_SPARSE, _COARSEST = 1.5, 4.0  # points a column, under which cells are doubled; up to these metres


def survey_heights(xyz: np.ndarray, cell: float = CELL, fine: float = np.inf) -> np.ndarray:
    """(N,) float32 metres above the ground, of (N, 3) level float32 points near the origin.

    Args:
        cell: Metres, the least side of the cells in which the ground is sought.
        fine: Metres from the origin, beyond which cells grow.
    """
    relief = find_relief(xyz, cell, fine)
    ground = find_floors(relief)
    while cell < _COARSEST and _too_sparse(relief, ground, cell):
        relief = find_relief(xyz, cell := 2 * cell, fine)
        ground = find_floors(relief)
    columns, lowest = relief.columns, floor_map(relief, ground)
    heights = lowest.heights(xyz, columns)
    for storey in _storeys(relief, ground, lowest):
        floor = height_map(relief, storey, LEVEL)
        above = floor.heights(xyz, columns)
        on_it = (floor.gap < _WALL)[columns.of_point] & (above > -_SLAB)
        np.minimum(heights, above, out=heights, where=on_it)
    return heights


def floor_map(relief: Relief, ground: np.ndarray) -> HeightMap:
    """From the (S,) surfaces that are ground. With none, it is level with the cloud's bottom."""
    if ground.any():
        return height_map(relief, ground, LEVEL).lowered(relief.columns)
    return plane_map(relief.columns.centre, np.r_[relief.bottom, LEVEL])


def find_floors(relief: Relief) -> np.ndarray:
    """(S,) bool: the surfaces that are ground, and have no other ground under them."""
    columns, patches, surfaces, _ = relief
    z, members, wide = patches.xyz[:, 2], _members(relief), _wide(relief)
    lowest = relief.total(z < relief.bottom + HIGHEST_KERB) >= LEAST_PATCHES / 2
    seeds = wide | (lowest & (members >= LEAST_PATCHES))
    rises, hangs, _ = relief.rims(seeds, HIGHEST_KERB)
    seeds &= hangs <= rises + _OPEN_RIM * surfaces.patches
    if seeds.sum() > 1:
        under, rows = np.full(len(columns.low), np.inf), relief.patches_of(seeds & wide)
        under[patches.column[rows][::-1]] = z[rows][::-1]
        seeds &= relief.total(z > under[patches.column] + _STOREY) < _STACKED * members
    if not seeds.any():
        return seeds

    ground = spread_terrain(relief, np.arange(len(seeds)) == np.argmax(seeds * members))
    if (seeds := seeds & ~ground).any():  # terraces, pits, and what walls or gaps cut off
        main = height_map(relief, ground, LEVEL)
        gap, above = main.gap[patches.column], z - main.planes[patches.column, 0]
        excess = relief.total(above - _UNSEEN_SLOPE * gap) / members
        apart = relief.total(gap > 0) > (1 - _STACKED) * members
        ground = spread_terrain(
            relief, ground | (seeds & apart & (excess < np.where(wide, _STOREY, _SLAB)))
        )
    return ground


def _storeys(relief: Relief, ground: np.ndarray, lowest: HeightMap) -> list[np.ndarray]:
    """(S,) bool for each upper floor. It has a floor under it or a roof over it, and walls."""
    columns, patches, _, _ = relief
    if not (upper := _wide(relief) & ~ground).any():
        return []
    z, column, members = patches.xyz[:, 2], patches.column, _members(relief)
    indoors = (lowest.gap[column] < _WALL) | (columns.high[column] > z + _STOREY)
    upper &= relief.total(indoors & (z > lowest.planes[column, 0] + _STOREY)) > _STACKED * members
    upper &= relief.rims(upper, _STANDING)[0] > 1.5 * np.sqrt(members)  # more than one wall
    # Floors at about one height share a pass over the points.
    tiers = np.floor(relief.total(z) / members / _STOREY)
    return [upper & (tiers == tier) for tier in np.unique(tiers[upper])]


def _members(relief: Relief) -> np.ndarray:
    return np.maximum(relief.total(np.ones(len(relief.patches.column))), 1)


def _wide(relief: Relief) -> np.ndarray:
    area = relief.total(relief.columns.size[relief.patches.column] ** 2)
    return np.asarray((area >= _FLOOR_AREA) & (relief.surfaces.span >= PAVEMENT))


def _too_sparse(relief: Relief, ground: np.ndarray, cell: float) -> bool:
    """As is a survey from the air, whose points lie too far apart to make surfaces."""
    count = relief.columns.points
    few = relief.patches_of(ground).sum() < 0.2 * len(count)
    return bool(few and count.sum() < _SPARSE * cell / CELL * len(count))
