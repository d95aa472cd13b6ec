"""The few solids that everything is built from, their materials, and the dice that vary them.

A shape is a list of parts, so `+` joins shapes. Lengths are metres and z is up.
"""

import colorsys
import math
import random
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

Span = tuple[float, float]
Point = tuple[float, float, float] | np.ndarray


class Material(NamedTuple):
    """How a surface looks to a sensor. Colour and reflectivity run from 0 to 1."""

    red: float
    green: float
    blue: float
    reflectivity: float
    grain: float = 0.05  # strength of the pattern in its colour and reflectivity
    opacity: float = 1.0  # chance that a ray stops here: below 1 for glass and wire mesh
    depth: float = 0.0  # metres that a ray goes in, on average: grass and foliage


Shape = list[tuple[np.ndarray, Material]]  # each part's (T, 3, 3) triangles and material


class Dice(random.Random):
    """Seeded choices. Single draws from `random` cost a tenth of NumPy's."""

    @cached_property
    def arrays(self) -> np.random.Generator:
        return np.random.default_rng(self.getrandbits(64))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def within(self, limit: float) -> float:
        return self.uniform(-limit, limit)

    def paint(self, usual: tuple[float, float, float] | None = None, **surface: float) -> Material:
        """A material near the `usual` colour three times in four, and else of any colour."""
        if usual is not None and self.chance(0.75):
            light = self.uniform(0.65, 1.15)
            red, green, blue = (light * part + self.within(0.03) for part in usual)
        else:
            hue = self.gauss(0.08, 0.05) % 1 if self.chance(0.5) else self.random()
            red, green, blue = colorsys.hsv_to_rgb(
                hue, 0.8 * self.random() ** 2, self.uniform(0.08, 0.95)
            )
        drawn = {"reflectivity": self.uniform(0.05, 0.65), "grain": 0.25 * self.random() ** 2}
        return Material(red, green, blue, **(drawn | surface))


def about(extent: float, middle: float = 0.0) -> Span:
    """The span of a given extent around `middle`."""
    return middle - extent / 2, middle + extent / 2


def box(x: Span, y: Span, z: Span, material: Material) -> Shape:
    return [(np.array((*x, *y, *z))[_BOX], material)]


def cushion(x: Span, y: Span, z: Span, material: Material) -> Shape:
    """A box with rounded edges."""
    low, high = np.array((x, y, z)).T
    return [((low + high) / 2 + _CUSHION * ((high - low) / 2), material)]


def ellipsoid(centre: Point, radii: Point, material: Material) -> Shape:
    return [(_SPHERE * radii + centre, material)]


def rod(
    start: Point,
    end: Point,
    radius: float,
    material: Material,
    taper: float = 1.0,
    sides: int = 5,
) -> Shape:
    """A cylinder, whose radius at `end` is `taper` times that at `start`."""
    x, y, z = (float(b - a) for a, b in zip(start, end, strict=True))
    heading, tilt = math.atan2(y, x), math.atan2(math.hypot(x, y), z)
    cos, sin, lean = radius * math.cos(heading), radius * math.sin(heading), math.cos(tilt)
    axes = ((lean * cos, lean * sin, -radius * math.sin(tilt)), (-sin, cos, 0.0), (x, y, z))
    return [(_cylinder(sides, taper) @ np.array(axes) + start, material)]


def loft(rings: np.ndarray, material: Material) -> Shape:
    """A closed skin over (K, S, 3) convex cross-sections."""
    return [(_skin(rings), material)]


def sheet(grid: np.ndarray, material: Material) -> Shape:
    """An open surface through a (K, S, 3) grid of points."""
    return [(grid.reshape(-1, 3)[_quads(*grid.shape[:2])], material)]


def leaves(
    dice: Dice, centre: Point, radii: Point, count: int, size: float, material: Material
) -> Shape:
    """Loose triangles, most of them near the surface of an ellipsoid."""
    spots = dice.arrays.normal(size=(count, 1, 3))
    spots *= dice.arrays.random((count, 1, 1)) ** 0.25 / np.linalg.norm(spots, axis=2)[..., None]
    return [(spots * radii + centre + dice.arrays.uniform(-size, size, (count, 3, 3)), material)]


def moved(
    shape: Shape, x: float = 0, y: float = 0, z: float = 0, yaw: float = 0, roll: float = 0
) -> Shape:
    """The shape rolled about x, then turned about z, then shifted."""
    turn = rotation(yaw, 0, roll).T
    return [(triangles @ turn + (x, y, z), material) for triangles, material in shape]


def stretched(shape: Shape, factors: Point) -> Shape:
    """The shape scaled about the origin along x, y and z."""
    return [(triangles * factors, material) for triangles, material in shape]


def bounds(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest (3,) corner."""
    corners = np.concatenate([triangles for triangles, _ in shape]).reshape(-1, 3).T.copy()
    return corners.min(1), corners.max(1)


def rotation(yaw: float, pitch: float = 0, roll: float = 0) -> np.ndarray:
    """(3, 3) as in ROS: about x, then y, then z, so a positive pitch looks down."""
    cy, sy, cp, sp = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    cr, sr = math.cos(roll), math.sin(roll)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def rings(sides: int, levels: list[tuple[float, float, float]]) -> np.ndarray:
    """(K, sides, 3) level ellipses about the z axis, each from (x radius, y radius, z)."""
    angle = (np.arange(sides) + 0.5) * math.tau / sides
    return np.array(levels)[:, None] * np.c_[np.cos(angle), np.sin(angle), np.ones(sides)]


@cache
def _quads(rows: int, columns: int) -> np.ndarray:
    first = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1)
    return (first + np.array([0, 1, columns, 1, columns + 1, columns])).reshape(-1, 3)


@cache
def _tube(count: int, sides: int) -> np.ndarray:
    wrapped = np.arange(count * sides).reshape(count, sides)[:, [*range(sides), 0]].ravel()
    cap = np.array([(0, i, i + 1) for i in range(1, sides - 1)])
    return np.concatenate([wrapped[_quads(count, sides + 1)], cap, cap + (count - 1) * sides])


def _skin(sections: np.ndarray) -> np.ndarray:
    return sections.reshape(-1, 3)[_tube(*sections.shape[:2])]


@cache
def _cylinder(sides: int, taper: float) -> np.ndarray:
    return _skin(rings(sides, [(1, 1, 0), (taper, taper, 1)]))


_BOX = (_skin(rings(4, [(1, 1, -1), (1, 1, 1)])) > 0) + np.array([0, 2, 4])
_SPHERE = _skin(rings(7, [(math.cos(a), math.cos(a), math.sin(a)) for a in (-1.2, -0.4, 0.4, 1.2)]))
_CUSHION = _skin(
    np.array([(0.8, 0.8, -1), (1, 1, -0.65), (1, 1, 0.65), (0.8, 0.8, 1)])[:, None]
    * np.c_[[1, 0.8, -0.8, -1, -1, -0.8, 0.8, 1], [0.8, 1, 1, 0.8, -0.8, -1, -1, -0.8], np.ones(8)]
)
