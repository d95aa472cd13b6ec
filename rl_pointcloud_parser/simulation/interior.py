"""The shell of an indoor space, and the floor plan that keeps its contents apart."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .furniture import DARK, WHITE, WOOD
from .people import walker
from .shapes import Dice, Shape, Span, about, bounds, box, moved, rod, rotation, sheet
from .world import Body, Spot, World, pacing

Rectangle = tuple[float, float, float, float]  # x from, x to, y from, y to


@dataclass
class Wall:
    """A wall in its own frame: it runs along x from the origin, and the room is at y > 0."""

    origin: Spot
    length: float
    holes: list[tuple[Span, Span]] = field(default_factory=list)  # along it, and up
    taken: list[Span] = field(default_factory=list)

    def is_free(self, span: Span) -> bool:
        within = span[0] >= 0 and span[1] <= self.length
        return within and not any(span[0] < b and a < span[1] for a, b in self.taken)


class Plan:
    """Ground from the origin to (length, width), on which things are kept apart."""

    def __init__(self, dice: Dice, length: float, width: float) -> None:
        self.dice, self.length, self.width = dice, length, width
        self.bodies: list[Body] = []
        self.movers: list[Callable[[float], Body]] = []
        corners = ((0.0, 0.0), (length, 0.0), (length, width), (0.0, width))
        self.walls = [
            Wall((x, y, i * math.pi / 2), (length, width)[i % 2])
            for i, (x, y) in enumerate(corners)
        ]
        self._used: list[Rectangle] = []

    def reserve(self, area: Rectangle) -> bool:
        """Take a part of the floor, if it is free."""
        x0, x1, y0, y1 = area
        if min(x0, y0, self.length - x1, self.width - y1) < -0.01 or any(
            x0 < b and a < x1 and y0 < d and c < y1 for a, b, c, d in self._used
        ):
            return False
        self._used.append(area)
        return True

    def place(self, group: list[Body], by_wall: bool) -> bool:
        """Find room for bodies that belong together, in the open or with their back to a wall."""
        dice, (corners, top) = self.dice, _footprint(group)
        for _ in range(30):
            if by_wall:
                wall = dice.choice(self.walls)
                along, off = (
                    dice.uniform(0, wall.length),
                    dice.uniform(0.01, 0.1) - corners[:, 1].min(),
                )
                if top > 1.4 and not wall.is_free(
                    (along + corners[:, 0].min(), along + corners[:, 0].max())
                ):
                    continue
                spot = Body("", [], along, off).moved(*wall.origin)
                x, y, yaw = spot.x, spot.y, spot.yaw
            else:
                x, y = dice.uniform(0, self.length), dice.uniform(0, self.width)
                yaw = dice.randrange(4) * math.pi / 2 + dice.within(dice.choice((0.03, 0.03, 0.8)))
            xs, ys = (_turned(corners, yaw) + np.array([x, y])).T.tolist()
            if self.reserve((min(xs), max(xs), min(ys), max(ys))):
                self.bodies += [body.moved(x, y, yaw) for body in group]
                return True
        return False

    def grid(self, along: float, across: float, size: float) -> list[tuple[float, float]]:
        """Take squares of `size` at even distances, for columns, and give their middles."""
        return [
            (x, y)
            for x in np.arange(along / 2, self.length, along)
            for y in np.arange(across / 2, self.width, across)
            if self.reserve((*about(size, x), *about(size, y)))
        ]

    def viewpoints(self) -> list[Spot]:
        """Take free spots, each of which faces roughly inwards."""
        dice, spots = self.dice, []
        for _ in range(150):
            here = dice.uniform(0.3, self.length - 0.3), dice.uniform(0.3, self.width - 0.3)
            if self.reserve((*about(0.55, here[0]), *about(0.55, here[1]))):
                inward = math.atan2(self.width / 2 - here[1], self.length / 2 - here[0])
                spots.append((*here, inward + dice.within(0.6)))
        return spots


class Interior(Plan):
    """A space from the origin to (length, width, height) that is being furnished."""

    def __init__(self, dice: Dice, length: float, width: float, height: float) -> None:
        super().__init__(dice, length, width)
        self.height, self.paint = height, dice.paint(WHITE, grain=0.03)

    def hang(
        self, label: str, shape: Shape, width: float, wall: Wall | None = None
    ) -> tuple[Wall, Span] | None:
        """Fix something, centred on x and with its back at y = 0, to a free stretch of wall."""
        for _ in range(6):
            chosen = wall or self.dice.choice(self.walls)
            span = about(width, self.dice.uniform(0, chosen.length))
            if chosen.is_free(span):
                chosen.taken.append(span)
                self.bodies.append(Body(label, shape, sum(span) / 2).moved(*chosen.origin))
                return chosen, span
        return None

    def door(self, width: float, height: float, may_open: bool = True) -> None:
        dice, paint = self.dice, self.dice.paint(WOOD)
        sunk, trim = dice.uniform(0.01, 0.14), dice.uniform(0.04, 0.1)
        swing = dice.uniform(0.5, 1.7) if may_open and dice.chance(0.35) else 0.0
        leaf = box((0, width), (-0.04, 0), (0.01, height), paint)
        leaf += box(about(0.12, width - 0.12), (-0.1, 0.06), about(0.03, 1.0), dice.paint())
        shape = moved(leaf, -width / 2, 0 if swing else -sunk, yaw=swing)
        for x in about(width + trim):
            shape += box(about(trim + 0.01, x), (-0.16, 0.02), (0, height), paint)
        shape += box(about(width + 2 * trim), (-0.16, 0.02), (height - 0.01, height + trim), paint)
        if found := self.hang("door", shape, width + 2 * trim):
            wall, span = found
            wall.holes.append((about(width, sum(span) / 2), (0, height)))
            self._claim(wall, span, min(width, 1.0))

    def windows(self, count: int, width: float, z: Span) -> None:
        """A row of like windows in one wall: bare, behind blinds, or between curtains."""
        dice, wall = self.dice, self.dice.choice(self.walls)
        frame, sunk = dice.paint(WHITE), dice.uniform(0.05, 0.19)
        pane = dice.paint(
            (0.7, 0.78, 0.85), opacity=dice.choice((0.05, 0.6, 1.0, 1.0, 1.0)), grain=0.3
        )
        shape = box(about(width), (-sunk, -sunk), z, pane)
        for x in np.linspace(-width / 2, width / 2, dice.randint(2, 4)):
            shape += box(about(0.07, x), (-sunk - 0.02, 0.04 - sunk), z, frame)
        for level in np.linspace(*z, dice.randint(2, 3)):
            shape += box(about(width), (-sunk - 0.02, 0.04 - sunk), about(0.07, level), frame)
        shape += box(about(width), (-sunk, dice.uniform(0, 0.06)), about(0.03, z[0]), frame)
        if dice.chance(0.4):
            slats = np.arange(z[1], dice.uniform(z[0], z[1] - 0.3), -0.04)
            grid = [
                [(x, -0.03 + i % 2 * 0.02, h) for x in about(width)] for i, h in enumerate(slats)
            ]
            shape += sheet(np.array(grid), dice.paint(WHITE))
        curtained = dice.chance(0.2)
        for _ in range(count):
            if found := self.hang("window", shape, width + 0.1, wall):
                middle = sum(found[1]) / 2
                wall.holes.append((about(width, middle), z))
                for x in about(width, middle) if curtained else ():
                    folds = [
                        [(0.04 * i, 0.1 + 0.04 * math.sin(1.7 * i), h) for i in range(-6, 7)]
                        for h in (0.1, z[1] + 0.1)
                    ]
                    curtain = Body("clutter", sheet(np.array(folds), dice.paint()), x)
                    self.bodies.append(curtain.moved(*wall.origin))

    def pier(self, label: str, width: float, depth: float) -> None:
        """A column against a wall or in its corner or, as "wall", a part that juts out."""
        wall = self.dice.choice(self.walls)
        start = self.dice.choice((0, self.dice.uniform(0, wall.length - width)))
        span = (start, start + width)
        if wall.is_free(span) and self._claim(wall, span, depth):
            wall.taken.append(span)
            if not start:
                before = self.walls[self.walls.index(wall) - 1]
                before.taken.append((before.length - depth, before.length))
            shape = box(span, (0, depth), (0, self.height), self.paint)
            self.bodies.append(Body(label, shape).moved(*wall.origin))

    def column(self, size: float) -> Shape:
        if self.dice.chance(0.35):
            return rod((0, 0, 0), (0, 0, self.height), size / 2, self.paint, 1, 12)
        return box(about(size), about(size), (0, self.height), self.paint)

    def beams(self, count: int, by_wall: bool) -> None:
        dice, index = self.dice, self.dice.randrange(4)
        wall, across = self.walls[index], self.walls[index - 1].length
        width, drop = dice.uniform(0.15, 0.55), dice.uniform(0.18, 0.6)
        shape = box((0, wall.length), about(width), (self.height - drop, self.height), self.paint)
        for y in [width / 2] if by_wall else np.linspace(0, across, count + 2)[1:-1]:
            self.bodies.append(Body("beam", shape, 0, y).moved(*wall.origin))

    def lights(self, spacing: float) -> None:
        dice, drop = self.dice, self.dice.choice((0.0, self.dice.uniform(0.1, 0.5)))
        z = (self.height - drop - dice.uniform(0.04, 0.1), self.height - drop)
        shape = box(
            about(dice.uniform(0.4, 1.8)), about(dice.uniform(0.15, 0.5)), z, dice.paint(WHITE)
        )
        for x in np.linspace(0, self.length, 1 + 2 * math.ceil(self.length / spacing))[1::2]:
            for y in np.linspace(0, self.width, 1 + 2 * math.ceil(self.width / spacing))[1::2]:
                self.bodies.append(Body("clutter", shape, x, y))

    def stroller(self) -> None:
        """Someone who walks to and fro, if there is room."""
        dice = self.dice
        for _ in range(8):
            x, y, far = (
                dice.uniform(0, self.length),
                dice.uniform(0, self.width),
                dice.uniform(1, 4),
            )
            end = dice.choice(((x + far, y), (x, y + far)))
            if self.reserve((x - 0.35, end[0] + 0.35, y - 0.35, end[1] + 0.35)):
                self.movers.append(walker(dice, pacing((x, y), end, dice.uniform(0.6, 1.3))))
                return

    def finish(self, route: Callable[[float], Spot]) -> World:
        """Close the shell around all that has been placed."""
        dice, x, y = self.dice, (-0.2, self.length + 0.2), (-0.2, self.width + 0.2)
        floor = dice.paint(dice.choice((WOOD, DARK, (0.5, 0.48, 0.45))))
        self.bodies.append(
            Body("floor", box((-2, self.length + 2), (-2, self.width + 2), (-0.1, 0), floor))
        )
        self.bodies.append(
            Body("ceiling", box(x, y, (self.height, self.height + 0.1), dice.paint(WHITE)))
        )
        skirting, trim = dice.choice((0.0, 0.08, 0.12)), dice.paint()
        for wall in self.walls:
            paint = self.paint if dice.chance(0.85) else dice.paint()
            shape: Shape = []
            start = -0.2
            for span, (sill, lintel) in [*sorted(wall.holes), ((wall.length, wall.length), (0, 0))]:
                shape += box((start, span[0]), (-0.2, 0), (0, self.height), paint)
                shape += box((start, span[0]), (0, 0.015), (-0.01, skirting - 0.001), trim)
                shape += box(span, (-0.2, 0), (-0.01, sill - 0.001), paint)
                shape += box(span, (-0.2, 0), (lintel, self.height), paint)
                start = span[1]
            self.bodies.append(Body("wall", shape).moved(*wall.origin))
        viewpoints = [route(0), *self.viewpoints()]
        extent = np.array([self.length, self.width, self.height])
        return World("indoor", self.bodies, self.movers, route, viewpoints, extent)

    def _claim(self, wall: Wall, span: Span, depth: float) -> bool:
        a, b = (
            Body("", [], x, y).moved(*wall.origin) for x, y in zip(span, (0, depth), strict=True)
        )
        return self.reserve((min(a.x, b.x), max(a.x, b.x), min(a.y, b.y), max(a.y, b.y)))


def _footprint(group: list[Body]) -> tuple[np.ndarray, float]:
    """(K, 2) corners of the bodies' outlines, and the height of the tallest."""
    outlines, top = [], 0.0
    for body in group:
        (x0, y0, _), (x1, y1, z1) = bounds(body.shape)
        top = max(top, body.z + z1)
        outline = np.array([(x0, y0), (x0, y1), (x1, y0), (x1, y1)])
        outlines.append(_turned(outline, body.yaw) + np.array([body.x, body.y]))
    return np.concatenate(outlines), top


def _turned(points: np.ndarray, yaw: float) -> np.ndarray:
    return points @ rotation(yaw)[:2, :2].T
