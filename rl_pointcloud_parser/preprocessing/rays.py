"""A scan as its sensor saw it: returns binned by bearing, range and pitch."""

from typing import NamedTuple

import numpy as np

from ..jit import inlined_kernel, kernel
from .ground.patches import NONE
from .ground.scan import Terrain

RANGE = 15.0  # metres within which rays are reasoned about; further out they say too little
SECTORS = 240  # of bearing, each 1.5 degrees
RINGS, RING = 400, 0.1  # bins of range, and their metres

_PITCHES = 256  # bins from straight down to level, each 0.35 degrees
_AROUND = 2  # sectors on either side, whose rays are a ray's neighbours
_ABOVE = 2  # bins of pitch, likewise
_FEWEST = 3  # rays that fall together
_ODDS = 4  # of them to those that land
_WIDEST_THING = 2.0  # metres
_SOLID = 8  # returns on an island, which show that the sensor would have seen more of it
_BEHIND = 1.15  # times its range, beyond which the rays beside it have gone on
_LEVEL = 0.1  # metres

_Real = float | np.floating


class Rays(NamedTuple):
    """What the rays say of the ground.

    Attributes:
        profile: (SECTORS, RINGS) a row that is on the ground or fell below it; or `NONE`.
        landed: (SECTORS, RINGS) bool, where it is on the ground.
        fallen: (N,) bool rows that lie below the ground and are no reflections.
        nearest: (SECTORS, pitches) the least range of the returns; infinite with none.
    """

    profile: np.ndarray
    landed: np.ndarray
    fallen: np.ndarray
    nearest: np.ndarray


def trace_rays(terrain: Terrain, height: np.ndarray, depth: float) -> Rays:
    """A ray that ends over `depth` metres below the ground crossed it somewhere.

    If the rays about it met the ground there, it is a reflection. If they fell too, so did it.

    Args:
        height: (N,) metres above the robot's own ground.
    """
    on_ground, patches = np.zeros(len(terrain.own.gap), bool), terrain.relief.patches
    on_ground[patches.column[terrain.joined & ~patches.covered]] = True
    column = terrain.relief.columns.of_point
    return Rays(*_trace(terrain.xyz, height, column, on_ground, depth, terrain.eye))


def find_foreground(terrain: Terrain, rays: Rays) -> np.ndarray:
    """(P,) bool: small islands of seeming ground, beside which the same rays go on further.

    A crate beyond the crest of a hill may be level with the floor before it. Floor that shows
    between two things has nearer returns on either side.
    """
    patches, surfaces = terrain.relief.patches, terrain.relief.surfaces
    level = abs(patches.xyz[:, 2] - terrain.own.planes[patches.column, 0]) < _LEVEL
    island = np.where(level & terrain.has_rays, surfaces.island, NONE)
    return _foreground(patches.xyz, patches.points, island, rays.nearest)


@inlined_kernel
def _angle(y: _Real, x: _Real) -> _Real:
    """Of a point in the first quadrant, as a share of a right angle, to within 0.2 degrees."""
    ratio = min(x, y) / (max(x, y) + np.float32(1e-9))
    share = ratio * (np.float32(0.5) + np.float32(0.1738) * (np.float32(1) - ratio))
    return share if y < x else np.float32(1) - share


@inlined_kernel
def sector_of(x: float, y: float) -> int:
    """Anticlockwise from x."""
    sector = min(int(_angle(abs(y), abs(x)) * np.float32(SECTORS / 4)), SECTORS // 4 - 1)
    sector = SECTORS // 2 - 1 - sector if x < 0 else sector
    return SECTORS - 1 - sector if y < 0 else sector


@inlined_kernel
def _pitch(distance: float, z: float) -> int:
    return int(_angle(distance, max(-z, np.float32(0))) * np.float32(_PITCHES - 1))


@kernel
def _trace(
    xyz: np.ndarray,
    height: np.ndarray,
    column: np.ndarray,
    on_ground: np.ndarray,
    depth: float,
    eye: float,
) -> tuple[np.ndarray, ...]:
    profile, fallen = np.full((SECTORS, RINGS), NONE, np.int32), np.zeros(len(xyz), np.bool_)
    shape = SECTORS, _PITCHES + _ABOVE
    met, fell = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    nearest, distance = np.full(shape, np.inf, np.float32), np.empty(len(xyz), np.float32)
    sectors, pitches = np.empty(len(xyz), np.uint8), np.empty(len(xyz), np.uint8)
    flat = xyz.reshape(-1)
    for i in range(len(xyz)):  # on its own, so that it is vectorised
        x, y, z = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        distance[i] = np.sqrt(x * x + y * y)
        sectors[i], pitches[i] = sector_of(x, y), _pitch(distance[i], z - np.float32(eye))
    for i in range(len(xyz)):
        if column[i] == NONE:
            continue
        sector, pitch = sectors[i], pitches[i]
        nearest[sector, pitch] = min(nearest[sector, pitch], distance[i])
        if height[i] < -depth:
            fell[sector, pitch] += 1
        elif abs(height[i]) < depth / 2:
            met[sector, pitch] += 1
            if on_ground[column[i]]:
                profile[sector, min(int(distance[i] * (1 / RING)), RINGS - 1)] = i
    on_profile = profile != NONE
    for i in range(len(xyz)):
        if height[i] < -depth:
            sector, pitch, landed, together = np.int64(sectors[i]), np.int64(pitches[i]), 0, 0
            for side in range(sector - _AROUND, sector + _AROUND + 1):
                for up in range(pitch, pitch + _ABOVE + 1):
                    landed += met[side % SECTORS, up]
                    together += fell[side % SECTORS, up]
            fallen[i] = together >= _FEWEST and together > _ODDS * landed
            ring = min(int(distance[i] * (1 / RING)), RINGS - 1)
            if fallen[i] and profile[sector, ring] == NONE:
                profile[sector, ring] = i
    return profile, on_profile, fallen, nearest


@kernel
def _foreground(
    xyz: np.ndarray, count: np.ndarray, island: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    # For each island: its sectors from its first patch's, its pitches, its range and its points.
    spans, ahead = np.zeros((len(xyz), 6), np.float32), np.zeros(len(xyz), np.bool_)
    for p, first in enumerate(island):
        if first == NONE:
            continue
        distance = np.sqrt(xyz[p, 0] ** 2 + xyz[p, 1] ** 2)
        if distance > RANGE:
            spans[first, 4] = distance
            continue
        turn = sector_of(xyz[p, 0], xyz[p, 1]) - sector_of(xyz[first, 0], xyz[first, 1])
        turn, pitch = (turn + SECTORS // 2) % SECTORS - SECTORS // 2, _pitch(distance, xyz[p, 2])
        spans[first, 0], spans[first, 1] = min(spans[first, 0], turn), max(spans[first, 1], turn)
        spans[first, 2] = min(spans[first, 2], pitch) if spans[first, 5] else pitch
        spans[first, 3], spans[first, 4] = (
            max(spans[first, 3], pitch),
            max(spans[first, 4], distance),
        )
        spans[first, 5] += count[p]
    for first in range(len(xyz)):
        left, right, distance = int(spans[first, 0]), int(spans[first, 1]), spans[first, 4]
        arc = distance * 2 * np.pi / SECTORS
        width, solid = (right - left) * arc, max(_SOLID, 1.5 * (right - left))
        if spans[first, 5] < solid or distance > RANGE or width > _WIDEST_THING:
            continue
        passed = 0
        low, high = max(int(spans[first, 2]) - 1, 0), int(spans[first, 3]) + 1
        middle, margin = sector_of(xyz[first, 0], xyz[first, 1]), 1 + int(0.15 / arc + 0.5)
        for flank, way in ((left - margin, -1), (right + margin, 1)):
            beside, in_view = np.inf, False
            for side in (middle + flank, middle + flank + way):
                for pitch in range(high + 1):
                    in_view |= nearest[side % SECTORS, pitch] < np.inf
                    if pitch >= low:
                        beside = min(beside, nearest[side % SECTORS, pitch])
            passed += in_view and beside > distance * _BEHIND
        ahead[first] = passed == 2
    for p, first in enumerate(island):
        ahead[p] = first != NONE and ahead[first]
    return ahead
