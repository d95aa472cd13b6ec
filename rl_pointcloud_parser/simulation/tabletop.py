"""Lay out a table, a shelf, a bin or a patch of floor with things on it, and a camera before it.

What the camera looks at is at the origin, on the surface that things rest on. It looks along x.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .furniture import WOOD
from .shapes import Dice, Material, Shape, about, box, loft, moved, rings, rod
from .tabletop_pile import WAYS, Pile
from .tabletop_prints import printed
from .tabletop_things import made_up
from .world import Body, Spot, World

MAX_THINGS = 20
_AIM = 0.05  # metres above the surface at which the camera looks
_FAR = 4.0  # metres to which floor and walls reach
_ODDS = {  # of each of the pile's ways, for each kind of untidiness
    "tidy": (80, 10, 0, 3, 7, 0),
    "mixed": (30, 25, 10, 12, 20, 3),
    "packed": (8, 30, 40, 4, 18, 0),
    "stacked": (15, 17, 5, 15, 45, 3),
    "heap": (10, 20, 0, 20, 15, 35),
}


@dataclass(eq=False)
class Tabletop(World):
    """A world with a place for its camera, which its route swings about the things.

    Attributes:
        height: Metres from the surface up to the camera.
    """

    height: float = 0.6

    def pitch(self, height: float) -> float:
        """Radians down at which a camera so many metres above the surface sees the things."""
        return math.atan2(height - _AIM, math.hypot(*self.route(0)[:2]))


class _Support(NamedTuple):
    bodies: list[Body]
    piles: list[Pile]
    pitches: tuple[float, float]  # degrees down, from which it can be seen into
    swing: float  # radians to either side, likewise
    manners: tuple[str, ...]


def build_tabletop(dice: Dice, models: Sequence[Shape] = ()) -> Tabletop:
    """From 1 to 20 things: made-up ones, and about a third from the upright `models`."""
    count = round(dice.triangular(0.5, MAX_THINGS + 0.49, 3))
    share, alike = dice.uniform(0, 0.7) * bool(models), dice.choice((0, 0.1, 0.5))
    things: list[Shape] = []
    for _ in range(count):
        if things and dice.chance(alike):
            things.append(things[-1])
        else:
            things.append(dice.choice(models) if dice.chance(share) else made_up(dice))
    return arrange(dice, things)


def arrange(dice: Dice, things: Sequence[Shape]) -> Tabletop:
    """A random scene of upright shapes. `things[i]` is instance `i + 1`, unless it did not fit."""
    spread = dice.uniform(0.03, 0.07) * math.sqrt(len(things) + 1)
    support = dice.choices((_table, _floor, _shelf, _bin), (62, 8, 15, 15))[0](dice, spread)
    odds, bodies = _ODDS[dice.choice(support.manners)], []
    pile = support.piles[0]
    for index, shape in enumerate(things):
        way = dice.choices(WAYS, odds)[0]
        if index and shape is things[index - 1] and dice.chance(0.6):
            way = "row"
        elif index and dice.chance(0.3):
            pile = dice.choice(support.piles)
        bodies.append(pile.put(shape, way) or Body("object", []))

    pitch = math.radians(dice.uniform(*support.pitches))
    distance = dice.triangular(0.4, 1.6, 0.45 + spread)
    # The camera keeps clear of a tall stack.
    top = max((body.z for body in bodies), default=0)
    distance = min(max(distance, 0.45 + top), 1.6)
    back, height = distance * math.cos(pitch), distance * math.sin(pitch) + _AIM
    start, askew = dice.within(math.pi), dice.gauss(0, 0.08)

    def route(time: float) -> Spot:
        bearing = support.swing * math.sin(start + 0.2 * time)
        return -back * math.cos(bearing), -back * math.sin(bearing), bearing + askew

    return Tabletop("tabletop", bodies + support.bodies, [], route, [route(0)], height=height)


def _surface(dice: Dice) -> Material:
    return dice.paint(dice.choice((WOOD, (0.85, 0.85, 0.82), None)))


def _room(dice: Dice, floor: float, behind: float) -> list[Body]:
    """The floor at a height, and perhaps walls: one at least `behind` metres along x."""
    ground = box(about(2 * _FAR), about(2 * _FAR), (floor - 0.1, floor), dice.paint())
    bodies, paint = [Body("table", ground)], dice.paint((0.88, 0.87, 0.83))
    wall = box((0, 0.1), about(2 * _FAR), (floor, floor + 2.5), paint)
    if dice.chance(0.6):
        bodies.append(Body("wall", wall, behind + dice.choice((0, dice.uniform(0, 1.2)))))
    if dice.chance(0.25):
        side = dice.choice((-1, 1))
        bodies.append(Body("wall", wall, 0, side * dice.uniform(1.5, 2), yaw=side * math.pi / 2))
    return bodies


def _table(dice: Dice, spread: float) -> _Support:
    depth, width = dice.uniform(0.5, 1.1), dice.uniform(0.6, 1.6)
    height, thick, paint = dice.uniform(0.4, 0.95), dice.uniform(0.015, 0.05), _surface(dice)
    x, y = about(depth), about(width)
    if dice.chance(0.12):
        radius = math.hypot(depth, min(width, depth)) / 2
        width, x = min(width, depth), about(2 * radius)
        top = loft(rings(32, [(radius, radius, -thick), (radius, radius, 0)]), paint)
        legs = rod((0, 0, -height), (0, 0, -thick), 0.04, paint, 1, 10)
    else:  # the things may be at one end of a larger table
        x = x[0], x[1] + dice.choice((0, dice.uniform(0, 0.8)))
        top = box(x, y, (-thick, 0), paint)
        leg = box(about(0.05), about(0.05), (-height, -thick), dice.paint())
        legs = [part for a in x for b in y for part in moved(leg, 0.88 * a, 0.88 * b)]
    if dice.chance(0.15):  # a cloth
        top = printed(dice, top, 0.04)
    bodies = [Body("table", top + legs), *_room(dice, -height, x[1])]
    return _Support(bodies, [Pile(dice, (depth, width), 0, 0.45, spread)], (15, 70), 1.0, (*_ODDS,))


def _floor(dice: Dice, spread: float) -> _Support:
    pile = Pile(dice, (1.0, 1.4), 0, 0.45, spread)
    return _Support(_room(dice, 0, 0.5), [pile], (20, 70), 1.0, (*_ODDS,))


def _shelf(dice: Dice, spread: float) -> _Support:
    depth, width = dice.uniform(0.25, 0.45), dice.uniform(0.5, 1.2)
    step, thick, paint = dice.uniform(0.32, 0.5), dice.uniform(0.015, 0.03), _surface(dice)
    levels = [0, -step, -2 * step] + [step] * dice.chance(0.7)
    x, y, z = about(depth), about(width), (-2 * step - 0.1, max(levels))
    boards = [part for level in levels for part in box(x, y, (level - thick, level), paint)]
    frame = box((x[1], x[1] + 0.01), y, z, _surface(dice)) if dice.chance(0.7) else []
    uprights = [x] if dice.chance(0.7) else [about(0.03, end) for end in x]
    for side in about(width + thick):
        frame += [part for span in uprights for part in box(span, about(thick, side), z, paint)]
    bodies = [Body("table", boards), Body("wall", frame), *_room(dice, z[0], x[1] + 0.02)]
    piles = [Pile(dice, (depth, width), level, step - thick, spread) for level in (0, -step)]
    return _Support(bodies, piles[:1] * 2 + piles[1:], (15, 32), 0.45, ("tidy", "mixed", "packed"))


def _bin(dice: Dice, spread: float) -> _Support:
    depth, width = dice.uniform(0.28, 0.45), dice.uniform(0.36, 0.65)
    height, thick, paint = dice.uniform(0.06, 0.24), dice.uniform(0.004, 0.02), dice.paint()
    x, y, z = about(depth + 2 * thick), about(width + 2 * thick), (-0.008, height)
    sides: Shape = []
    for a, b in zip(about(depth + thick), about(width + thick), strict=True):
        sides += box(about(thick, a), y, z, paint) + box(x, about(thick, b), z, paint)
    bodies = [Body("table", box(x, y, (z[0], 0), paint)), Body("wall", sides)]
    pile = Pile(dice, (depth, width), 0, height + 0.18, spread)
    manners = ("mixed", "packed", "heap", "heap")
    return _Support(bodies + _room(dice, z[0], 0.5), [pile], (48, 70), 1.0, manners)
