"""Streets with more on them than the plain ones: weeds, jams, crowds, sheds and side pavements."""

import math
from dataclasses import replace

import numpy as np

from .. import roadside
from ..shapes import Dice, Material, Shape, Span, about, bounds, box, leaves, loft, sheet
from ..street import DEPTH, Side, build_street, steps
from ..world import Body, Group, World
from . import decoys, groups

_SIDE_PAVEMENT = 2.0  # metres wide


def build_varied_street(dice: Dice) -> World:
    """A street at one moment, to be seen from a lane or, at times, from the pavement."""
    world = build_street(dice, 0, _VariedSide)
    near = [body for body in world.bodies if body.label == "person" and abs(body.x) < 20]
    if not near or dice.chance(0.85):
        return world
    spot = dice.choice(near)  # where a person can stand, so can a robot
    bodies = [body for body in world.bodies if math.hypot(body.x - spot.x, body.y - spot.y) > 0.9]
    return replace(world, bodies=bodies, viewpoints=[(spot.x, spot.y, spot.yaw)])


def lawn(dice: Dice, x: Span, y: Span, top: float) -> Shape:
    """Mown or rough grass, uneven from one step to the next, whose sides make its edge."""
    grass = dice.paint(roadside.GREEN, depth=0.02 + 0.3 * dice.random() ** 2, grain=0.3)
    xs = np.linspace(*x, 2 + int((x[1] - x[0]) / 1.5))
    # Rows lie closest at the near edge, where the most rays land.
    ys = y[0] + (y[1] - y[0]) * np.linspace(0, 1, 4 + int((y[1] - y[0]) / 4)) ** 2
    grid = np.full((len(xs) + 2, len(ys) + 2, 3), top - 0.8)
    grid[..., 0], grid[..., 1] = np.r_[x[0], xs, x[1]][:, None], np.r_[y[0], ys, y[1]]
    grid[1:-1, 1:-1, 2] = top
    bumps = dice.arrays.normal(0, 0.005 + 0.05 * dice.random() ** 2, (len(xs) - 2, len(ys) - 2))
    verge = dice.uniform(-0.15, 0.25) * np.sin(np.minimum(ys[1:-1] - y[0], 4) * math.pi / 4)
    grid[2:-2, 2:-2, 2] += bumps + verge
    return sheet(grid, grass)


def thicket(dice: Dice, length: float) -> Shape:
    """Weeds, brambles or overgrown shrubs, along x from the origin."""
    foliage = dice.paint(roadside.GREEN, depth=dice.uniform(0.05, 0.3), grain=0.35)
    height, shape = 0.3 + 3 * dice.random() ** 2, []
    for x in np.arange(0.5, length, 1.2):
        radii = (1.1, dice.uniform(0.4, 1.1), height * dice.uniform(0.35, 0.8))
        centre = (x, dice.within(0.4), 0.6 * radii[2])
        shape += leaves(dice, centre, radii, int(30 + 70 * radii[2]), 0.14 + 0.06 * height, foliage)
    return shape


def clipped_hedge(dice: Dice, length: float) -> Shape:
    """As straight as a wall, from which only the depth of its returns tells it."""
    height, width = dice.uniform(0.7, 2.4), dice.uniform(0.5, 1.3)
    foliage = dice.paint(roadside.GREEN, depth=dice.uniform(0.03, 0.1), grain=0.35)
    outline = np.array([(0, -0.2), (0, 0.9), (0.12, 1), (0.88, 1), (1, 0.9), (1, -0.2)])
    sections = np.zeros((2 + int(2 * length), len(outline), 3))
    sections[..., 0] = np.linspace(0, length, len(sections))[:, None]
    sections[..., 1:] = outline * (width, height)
    sections += dice.arrays.normal(0, dice.uniform(0.005, 0.04), sections.shape)
    return loft(sections, foliage)


def marker_post(dice: Dice) -> Shape:
    """Of those that line a country road, and at times bear a low sign."""
    height, paint = dice.uniform(0.8, 1.3), dice.paint(reflectivity=dice.uniform(0.3, 1))
    shape = box(about(dice.uniform(0.05, 0.14)), about(0.13), (-0.3, height), paint)
    if dice.chance(0.3):
        shape += box(about(0.04), about(dice.uniform(0.25, 0.9)), (0.5, height + 0.5), paint)
    return shape


class _VariedSide(Side):
    def __init__(
        self, dice: Dice, end: float, lanes: float, asphalt: Material, district: tuple[int, ...]
    ) -> None:
        super().__init__(dice, end, lanes, asphalt, district)
        self.level = dice.uniform(0.03, 0.17)
        self.greenery = dice.uniform(0.1, 1)
        self.crossings: list[Span] = []
        blocks, houses, *_ = district
        if not blocks or houses > 4 * blocks:
            self.bustle **= 3  # out of town, few of the things beside a road are people
        self.unpaved = not blocks and dice.chance(0.5)
        if self.unpaved:  # grass begins at the asphalt's edge, with no kerb
            self.parking, self.kerb = False, lanes + dice.uniform(0.1, 0.6)
            self.walk = self.front = self.kerb + dice.uniform(1, 6)
            self.level = dice.uniform(-0.06, 0.03)

    def build(self, crossings: list[Span], island: float) -> None:
        self.crossings = crossings
        super().build(crossings, island)

    def traffic(self, y: float, speed: float, keep_clear: float = math.inf) -> None:
        """Now and then a lane is a standing queue."""
        dice = self.dice
        if dice.chance(0.88):
            super().traffic(y, speed, keep_clear)
            return
        x = dice.uniform(-35, 0)
        for _ in range(dice.randint(3, 8)):
            label, shape = self._vehicle(0.15)
            half = bounds(shape)[1][0]
            if abs(x + half - keep_clear) > half + 3.5:
                body = Body(label, shape, x + half, y + dice.within(0.3), 0, math.pi)
                self.movers.append(body.at)
            x += 2 * half + dice.uniform(0.8, 3)

    def _pavement(self, block: Span) -> None:
        super()._pavement(block)
        dice = self.dice
        if self.unpaved:
            for x in steps(dice, block, 8, 30):
                self._put("pole", marker_post(dice), x, self.kerb + dice.uniform(0.4, 0.9))
        if self.unpaved or self.front - self.kerb < 2:
            return
        for x in steps(dice, (block[0], block[1] - 8), 10, 35):
            self._group(groups.anything_small(dice), x, self.front - dice.uniform(0.4, 0.8))

    def _lot(self, lot: Span) -> None:
        dice, (a, b) = self.dice, lot
        if b - a > 14 and any(a == end for _, end in self.crossings):
            a += _SIDE_PAVEMENT
            self._ground("sidewalk", (lot[0], a), (self.front, DEPTH))
        if b - a > 14 and any(b == start for start, _ in self.crossings):
            b -= _SIDE_PAVEMENT
            self._ground("sidewalk", (b, lot[1]), (self.front, DEPTH))
        if b - a > 10 and dice.chance(0.15):
            self._forecourt((a, b))
        elif b - a > 10 and not self.unpaved and dice.chance(0.2):
            self._close_houses((a, b))
        else:
            super()._lot((a, b))
        if b - a > 6 and dice.chance(0.7 * self.greenery):
            start = dice.uniform(a, (a + b) / 2)
            shape = thicket(dice, dice.uniform(2, b - start))
            self._put("vegetation", shape, start, self.front + dice.uniform(0.6, 2))

    def _forecourt(self, lot: Span) -> None:
        dice, (a, b) = self.dice, lot
        self._ground(dice.choice(("sidewalk", "terrain")), lot, (self.front, DEPTH))
        y = self.front + dice.uniform(4.5, 9)
        self._group(groups.structure(dice), (a + b) / 2, y, math.pi + dice.within(0.2))
        self._group(groups.anything_small(dice), dice.uniform(a, b - 6), self.front + 1)
        self._plant(lot, (y + 4, y + 20), dice.randint(0, 8))

    def _close_houses(self, lot: Span) -> None:
        """Houses and garages at the pavement, or so near that a hedge hides their feet."""
        dice, (x, end) = self.dice, lot
        garden = dice.choice((0.0, dice.uniform(1.5, 5)))
        self._ground("terrain" if garden else "sidewalk", lot, (self.front, DEPTH))
        if garden:
            self._boundary(x, self.front + 0.1, end - x, 0)
            self._plant(lot, (self.front + 0.8, self.front + garden), dice.randint(0, 5))
        while (length := min(dice.uniform(5, 14), end - x)) > 4.5:
            depth = dice.uniform(6, 12)
            if dice.chance(0.3):
                shape = box((0, length), (0, depth), (-1, dice.uniform(2.6, 7)), dice.paint())
            else:
                shape = roadside.building(dice, length, depth, dice.randint(1, 3))
            self._put("building", shape, x, self.front + garden + dice.uniform(0, 1))
            x += length + dice.choice((0, dice.uniform(1, 5)))

    def _boundary(self, x: float, y: float, length: float, yaw: float) -> None:
        """Also clipped hedges, and garden walls, which often have shrubs right behind them."""
        dice = self.dice
        if dice.chance(0.3):
            self._put("vegetation", clipped_hedge(dice, length), x, y, yaw)
            return
        if dice.chance(0.75):
            super()._boundary(x, y, length, yaw)
            return
        height = 0.4 + 1.7 * dice.random() ** 1.5
        group = [Body("fence", decoys.wall(dice, length, height), length / 2)]
        if dice.chance(self.greenery):
            group.append(Body("vegetation", thicket(dice, length), 0, 0.9, 0.4 * height))
        self._group(group, x, y + 0.2, yaw)

    def _vehicle(self, large: float) -> tuple[str, Shape]:
        return groups.vehicle(self.dice, large)

    def _ground(self, label: str, x: Span, y: Span) -> None:
        if label == "terrain" and y[1] > y[0]:
            top = self.level + self.dice.uniform(-0.03, 0.08)
            self.bodies.append(Body(label, lawn(self.dice, x, y, top)))
        else:
            super()._ground(label, x, y)

    def _group(self, group: Group, x: float, y: float, yaw: float = 0) -> None:
        self.bodies += [replace(b.moved(x, y, yaw), z=b.z + self.level) for b in group]
