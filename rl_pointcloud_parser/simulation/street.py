"""Lay out a street along x: lanes and traffic, crossings, pavements, and the lots behind them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

from . import roadside, vehicles
from .people import bystander, walker
from .roadside import GREEN, GREY
from .shapes import Dice, Material, Shape, Span, bounds
from .world import Body, Relief, Spot, World, pacing

_SIGHT = 55.0  # metres of street before the route's start and past its end
DEPTH = 50.0  # metres of land to each side

# How often each district has a lot of each kind.
_LOTS = ("block", "house", "park", "car park", "yard")
_DISTRICTS = (
    (8, 0, 2, 1, 0),  # town centre
    (1, 8, 1, 0, 0),  # suburb
    (0, 5, 4, 0, 0),  # village
    (0, 1, 6, 0, 0),  # country
    (2, 0, 2, 3, 2),  # industry
    (3, 3, 3, 1, 1),  # mixed
)


def build_street(dice: Dice, duration: float, side_type: "type[Side] | None" = None) -> World:
    """A street long enough to drive along for `duration` seconds, with sides of a given type."""
    speed, lane, lanes = (
        dice.uniform(5, 10),
        dice.uniform(2.7, 3.6),
        dice.choice((1, 1, 1, 2, 2, 3)),
    )
    start = -speed * duration / 2
    end = _SIGHT - start
    island = dice.uniform(0.5, 2) if lanes > 1 and dice.chance(0.5) else 0.0
    asphalt = dice.paint((0.33, 0.33, 0.35), reflectivity=dice.uniform(0.08, 0.35))
    crossings = [
        (x, x + dice.uniform(6, 13))
        for x in steps(dice, (-end, end - 15), 45, 110)
        if dice.chance(0.8)
    ]
    district, own_lane = dice.choice(_DISTRICTS), island + lane * (dice.randrange(lanes) + 0.5)

    bodies: list[Body] = []
    movers: list[Callable[[float], Body]] = []
    for turn in (0.0, math.pi):
        side = (side_type or Side)(dice, end, island + lanes * lane, asphalt, district)
        gaps = [(-b, -a) for a, b in reversed(crossings)] if turn else crossings
        side.build([gap for gap in gaps if dice.chance(0.8)], island)
        for index in range(lanes):
            y = island + lane * (index + 0.5)
            if turn and y == own_lane:
                side.traffic(y, speed, keep_clear=-start)
            else:
                side.traffic(y, dice.uniform(3, 13))
        bodies += [body.moved(0, 0, turn) for body in side.bodies]
        movers += [_turned(mover, turn) for mover in side.movers]

    hilly = dice.choice((0.1, 0.4, 1.0))
    relief = Relief(
        radius=dice.choice((-1, 1)) * (2 * end + 30) / dice.uniform(0.01, 1),
        grade=(dice.within(0.08) * hilly, dice.within(0.025) * hilly),
        swell=dice.within(0.8) * hilly,
        banks=(dice.uniform(-1.2, 2.2) * hilly, dice.uniform(-1.2, 2.2) * hilly),
        edge=island + lanes * lane + 5,
    )

    def route(time: float) -> Spot:
        return start + speed * time, -own_lane, 0.0

    return World("street", bodies, movers, route, [route(0)], relief=relief, duration=duration)


class Side:
    """The half of a street where y > 0, whose traffic heads towards -x."""

    def __init__(
        self, dice: Dice, end: float, lanes: float, asphalt: Material, district: tuple[int, ...]
    ) -> None:
        self.dice, self.end, self.asphalt, self.district = dice, end, asphalt, district
        self.bodies: list[Body] = []
        self.movers: list[Callable[[float], Body]] = []
        self.parking = dice.chance(0.45)
        self.kerb = lanes + (2.1 if self.parking else dice.uniform(0.2, 1.2))
        self.walk = self.kerb + (dice.uniform(0.8, 3) if dice.chance(0.35) else 0)
        self.front = self.walk + (dice.uniform(1.3, 4.5) if dice.chance(0.85) else 0)
        self.level = dice.uniform(0.06, 0.18)
        self.paving = dice.paint(GREY, reflectivity=dice.uniform(0.15, 0.45))
        self.bustle = dice.uniform(0.1, 1)

    def build(self, crossings: list[Span], island: float) -> None:
        dice = self.dice
        self._ground("road", (-self.end, self.end), (0, self.kerb))
        marking = dice.paint((0.9, 0.9, 0.9), reflectivity=dice.uniform(0.3, 0.9))
        for x in steps(dice, (-self.end, self.end), 12, 12):
            dash = roadside.slab(dice, (x, x + 3), (island, island + 0.12), 0.012, marking)
            self.bodies.append(Body("road", dash))
        for a, b in crossings:
            self._ground("road", (a, b), (self.kerb, DEPTH))
            for y in steps(dice, (self.front + 3, 35), 7, 25):
                self._put(*self._vehicle(0.1), a + 1.7, y, -math.pi / 2, 0)
            path = pacing((a - 1, self.kerb + 1), (b + 1, self.kerb + 1), dice.uniform(1, 1.6))
            self.movers.append(walker(dice, _ahead(path, dice.uniform(0, 20))))
        edges = [-self.end, *(x for gap in crossings for x in gap), self.end]
        for block in zip(edges[::2], edges[1::2], strict=True):
            if island:
                self._ground(dice.choice(("terrain", "sidewalk")), block, (0, island))
            self._kerbside(block)
            self._pavement(block)
            cuts = [x for x in steps(dice, block, 12, 30) if block[0] + 10 < x < block[1] - 10]
            for lot in pairwise([block[0], *cuts, block[1]]):
                self._lot(lot)

    def traffic(self, y: float, speed: float, keep_clear: float = math.inf) -> None:
        """Fill a lane. All in it go at one speed, so that none runs into another."""
        dice, end = self.dice, self.end
        for x in steps(dice, (-end + 9, end - 9), 17, 70):
            if abs(x - keep_clear) < 15:
                continue
            ridden = dice.chance(0.25)
            label, shape = (
                ("two_wheeler", vehicles.two_wheeler(dice, True)) if ridden else self._vehicle(0.22)
            )
            body = Body(label, shape, x, y + dice.within(0.2), 0, math.pi)
            self.movers.append(_driving(body, speed, end))

    def _kerbside(self, block: Span) -> None:
        dice, x, full = self.dice, block[0] + 2, self.dice.uniform(0.3, 0.95)
        while self.parking:
            label, shape = self._vehicle(0.08)
            low, high = bounds(shape)
            if x + high[0] - low[0] > block[1]:
                break
            if dice.chance(full):
                y = self.kerb - high[1] - dice.uniform(0, 0.25)
                self._put(label, shape, x + high[0], y, math.pi + dice.within(0.04), 0)
            elif dice.chance(0.3):
                self._put("clutter", roadside.street_clutter(dice), x + 2, self.kerb - 1, 0, 0)
            x += high[0] - low[0] + dice.uniform(0.4, 1.8 if dice.chance(0.7) else 12)

    def _pavement(self, block: Span) -> None:
        dice, width = self.dice, self.front - self.walk
        self._ground("terrain", block, (self.kerb, self.walk))
        self._ground("sidewalk", block, (self.walk, self.front))
        leafy = dice.choice((0, 2, 5)) + 3 * (self.walk > self.kerb)
        kinds = ("tree", "pole", "clutter", "cycles", "people", "railing")
        weights = (leafy, 4, 2, 3 * self.bustle, 4 * self.bustle, 0.4)
        for x in steps(dice, (block[0], block[1] - 3), 3.5, 9):
            kind, y = dice.choices(kinds, weights)[0], self.kerb + dice.uniform(0.3, 0.8)
            if kind == "tree":
                self._put("vegetation", roadside.tree(dice), x, y)
            elif kind == "pole":
                self._put("pole", roadside.pole(dice), x, y, dice.within(0.3))
            elif kind == "railing":
                self._put("fence", roadside.fence(dice, 3), x, y)
            elif kind == "clutter":
                self._put("clutter", roadside.street_clutter(dice), x, y, dice.within(0.4))
            elif kind == "cycles":
                count = dice.randint(1, 3)
                yaw = dice.within(math.pi) if count == 1 else dice.uniform(1.1, 2)
                for i in range(count):
                    self._put(
                        "two_wheeler", vehicles.two_wheeler(dice, False), x + 0.9 * i, y + 0.4, yaw
                    )
            else:
                for i in range(dice.choice((1, 1, 2, 2, 3, 4))):
                    spot = x + 0.7 * i, self.kerb + dice.uniform(0.3, self.front - self.kerb + 0.1)
                    self._put("person", bystander(dice), *spot, dice.within(math.pi))
        if width and block[1] - block[0] > 5:
            for _ in range(round(self.bustle * (block[1] - block[0]) / 25)):
                y = self.walk + width * dice.uniform(0.5, 0.8)
                path = pacing((block[0], y), (block[1], y), dice.uniform(0.9, 1.7))
                self.movers.append(walker(dice, _ahead(path, dice.uniform(0, 500)), self.level))

    def _lot(self, lot: Span) -> None:
        dice, front, (a, b) = self.dice, self.front, lot
        kind = dice.choices(_LOTS, self.district)[0] if b - a > 10 else "park"
        land = (front, DEPTH)
        if kind == "block":
            self._ground("sidewalk" if dice.chance(0.7) else "terrain", lot, land)
            shape = roadside.building(dice, b - a, dice.uniform(10, 20), dice.randint(1, 6))
            self._put("building", shape, a, front + dice.choice((0.3, 0.3, dice.uniform(1, 8))))
            return
        if kind == "house":
            setback = dice.uniform(3, 10)
            self._ground(dice.choice(("sidewalk", "road")), (a, a + 3), land)
            self._ground("terrain", (a + 3, b), land)
            shape = roadside.building(dice, b - a - 5, dice.uniform(7, 12), dice.randint(1, 3))
            self._put("building", shape, a + 3.5, front + setback)
            if dice.chance(0.5):
                self._put(
                    "car",
                    vehicles.car(dice),
                    a + 1.5,
                    front + dice.uniform(3, 8),
                    math.pi / 2,
                    0.03,
                )
            self._plant((a + 4, b), (front + 1, front + setback - 1), dice.randint(2, 9))
            if dice.chance(0.5):
                self._boundary(b, front, setback + 8, math.pi / 2)
            a += 3
        elif kind == "park":
            self._ground("terrain", lot, land)
            self._plant(lot, (front + 1, front + 7), int((b - a) * dice.uniform(0, 0.7)))
            self._plant(lot, (front + 7, front + 30), int((b - a) * dice.uniform(0.1, 0.6)))
        else:
            self._ground("road", lot, land)
            self._park_rows(lot, heavy=kind == "yard")
            self._put(
                "building", roadside.building(dice, b - a, 12, dice.randint(1, 3)), a, front + 24
            )
        if dice.chance(0.85 if kind in ("house", "yard") else 0.35):
            self._boundary(a, front + 0.1, b - a, 0)

    def _park_rows(self, lot: Span, heavy: bool) -> None:
        dice = self.dice
        pitch, rows = (3.8, (10.0,)) if heavy else (dice.uniform(2.4, 2.9), (4.0, 15.0))
        for row in rows:
            for x in steps(dice, (lot[0] + 1.5, lot[1] - 1.5), pitch, pitch):
                if dice.chance(0.55):
                    yaw = dice.choice((-1, 1)) * math.pi / 2 + dice.within(0.04)
                    self._put(
                        *self._vehicle(0.7 * heavy), x, self.front + row + dice.within(0.4), yaw, 0
                    )

    def _boundary(self, x: float, y: float, length: float, yaw: float) -> None:
        kind = self.dice.choice(("fence", "fence", "hedge", "hedge", "both"))
        if kind != "hedge":
            self._put("fence", roadside.fence(self.dice, length), x, y, yaw)
        if kind != "fence":
            self._put("vegetation", roadside.hedge(self.dice, length), x, y + 0.25, yaw)

    def _plant(self, x: Span, y: Span, count: int) -> None:
        dice = self.dice
        for _ in range(count):
            shape = (roadside.tree if dice.chance(0.4) else roadside.bush)(dice)
            self._put("vegetation", shape, dice.uniform(*x), dice.uniform(*y))

    def _vehicle(self, large: float) -> tuple[str, Shape]:
        if self.dice.chance(large):
            return "large_vehicle", vehicles.large_vehicle(self.dice)
        return "car", vehicles.car(self.dice)

    def _ground(self, label: str, x: Span, y: Span) -> None:
        dice = self.dice
        if y[1] == y[0]:
            return
        if label == "terrain":
            grass = dice.paint(GREEN, depth=dice.uniform(0.03, 0.25), grain=0.3)
            shape = roadside.slab(dice, x, y, self.level + 0.04, grass, dice.uniform(0.02, 0.15))
        elif label == "sidewalk":
            shape = roadside.slab(dice, x, y, self.level, self.paving)
        else:
            shape = roadside.slab(dice, x, y, 0, self.asphalt)
        self.bodies.append(Body(label, shape))

    def _put(
        self, label: str, shape: Shape, x: float, y: float, yaw: float = 0, z: float | None = None
    ) -> None:
        self.bodies.append(Body(label, shape, x, y, self.level if z is None else z, yaw))


def steps(dice: Dice, span: Span, shortest: float, longest: float) -> Iterator[float]:
    """Places along a span, at uneven distances."""
    x = span[0] + dice.uniform(0, longest)
    while x < span[1]:
        yield x
        x += dice.uniform(shortest, longest)


def _ahead(path: Callable[[float], Spot], seconds: float) -> Callable[[float], Spot]:
    return lambda time: path(time + seconds)


def _driving(body: Body, speed: float, end: float) -> Callable[[float], Body]:
    """What leaves the street at one end comes back at the other."""
    return lambda time: replace(body, x=(body.x - speed * time + end) % (2 * end) - end)


def _turned(mover: Callable[[float], Body], yaw: float) -> Callable[[float], Body]:
    return lambda time: mover(time).moved(0, 0, yaw)
