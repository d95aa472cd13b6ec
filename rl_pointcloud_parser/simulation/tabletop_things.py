"""What stands on a table: made-up groceries and crockery. Each is upright, about the z axis."""

import math
from itertools import pairwise

import numpy as np

from .shapes import Dice, Material, Shape, about, box, cushion, loft, rings, rod
from .tabletop_prints import ink, printed

_SIDES = 20


def made_up(dice: Dice) -> Shape:
    """One thing, printed or plain. Most are boxes and cylinders, as most packaging is."""
    makers = {  # how often each comes, and how often it is printed
        _box: (34, 0.85),
        _can: (20, 0.75),
        _bottle: (10, 0.75),
        _carton: (5, 0.95),
        _book: (6, 0.8),
        _bowl: (7, 0.25),
        _mug: (8, 0.35),
        _bag: (5, 0.9),
        _fruit: (5, 0.15),
    }
    make = dice.choices(list(makers), [odds for odds, _ in makers.values()])[0]
    shape = make(dice, ink(dice))
    return printed(dice, shape) if dice.chance(makers[make][1]) else shape


def _size(dice: Dice, least: float, most: float) -> float:
    """Metres, even on a log scale, so that small things are as common as large ones."""
    return least * (most / least) ** dice.random()


def _turned(outline: list[tuple[float, float]], paint: Material, squash: float = 1) -> Shape:
    """A solid of revolution from (radius, z) pairs. An outline that turns back in is hollow."""
    return loft(rings(_SIDES, [(radius, squash * radius, z) for radius, z in outline]), paint)


def _box(dice: Dice, paint: Material) -> Shape:
    height = _size(dice, 0.07, 0.34)
    width = max(0.04, height * dice.uniform(0.35, 1))
    depth = max(0.018, width * _size(dice, 0.17, 1))
    return box(about(depth), about(width), (0, height), paint)


def _can(dice: Dice, paint: Material) -> Shape:
    radius = _size(dice, 0.022, 0.1)
    height = min(max(radius * _size(dice, 0.5, 7), 0.028), dice.uniform(0.2, 0.3))
    if dice.chance(0.6):
        return _turned([(radius, 0), (radius, height)], paint)
    # A tub or a jar, whose lid is not another thing.
    foot, lid = radius * dice.uniform(0.75, 1), radius * dice.uniform(0.85, 1.06)
    seam = height - min(dice.uniform(0.006, 0.02), height / 3)
    body = _turned([(foot, 0), (radius, seam)], paint)
    return body + _turned([(lid, seam), (lid, height)], ink(dice))


def _bottle(dice: Dice, paint: Material) -> Shape:
    radius, height = dice.uniform(0.024, 0.055), dice.uniform(0.12, 0.33)
    shoulder, neck = height * dice.uniform(0.5, 0.8), dice.uniform(0.011, 0.02)
    throat = shoulder + (0.92 * height - shoulder) * dice.uniform(0.4, 1)
    outline = [(0.9 * radius, 0), (radius, 0.01), (radius * dice.uniform(0.85, 1), shoulder / 2)]
    outline += [(radius, shoulder), (0.8 * radius, (shoulder + throat) / 2), (neck, throat)]
    body = _turned([*outline, (neck, 0.93 * height)], paint, dice.choice((1, 1, 0.6)))
    return body + _turned([(1.15 * neck, 0.93 * height), (1.15 * neck, height)], ink(dice))


def _carton(dice: Dice, paint: Material) -> Shape:
    x, y, top = dice.uniform(0.04, 0.07), dice.uniform(0.04, 0.07), dice.uniform(0.1, 0.21)
    gable = [(x, y, 0), (x, y, top), (0.002, y, top + 0.6 * x), (0.002, y, top + 0.6 * x + 0.014)]
    cap = rod((0.3 * x, 0, top), (0.55 * x, 0, top + 0.6 * x), 0.013, ink(dice), 1, 10)
    return loft(rings(4, gable), paint) + (cap if dice.chance(0.5) else [])


def _book(dice: Dice, paint: Material) -> Shape:
    height, thick = dice.uniform(0.17, 0.3), _size(dice, 0.014, 0.06)
    width = height * dice.uniform(0.62, 0.8)
    pages = dice.paint((0.92, 0.9, 0.82))
    shape = box(about(thick - 0.004), about(width - 0.008), (0.004, height - 0.004), pages)
    for x in about(thick - 0.002):
        shape += box(about(0.002, x), about(width), (0, height), paint)
    return shape + box(about(thick), about(0.004, 0.002 - width / 2), (0, height), paint)


def _vessel(radius: float, foot: float, height: float, belly: float, paint: Material) -> Shape:
    wall = [(foot + (radius - foot) * t**belly, height * t) for t in (0, 0.15, 0.4, 0.7, 1)]
    inside = [(r - 0.005, max(z, 0.006)) for r, z in reversed(wall)]
    return _turned(wall + inside, paint)


def _bowl(dice: Dice, paint: Material) -> Shape:
    """From a plate to a pot."""
    radius = dice.uniform(0.05, 0.13)
    foot, height = radius * dice.uniform(0.35, 0.9), max(0.02, radius * dice.uniform(0.15, 1.1))
    return _vessel(radius, foot, height, dice.uniform(0.45, 1), paint)


def _mug(dice: Dice, paint: Material) -> Shape:
    radius, height = dice.uniform(0.03, 0.052), dice.uniform(0.06, 0.13)
    foot = radius * dice.choice((1, dice.uniform(0.6, 1)))
    shape = _vessel(radius, foot, height, dice.uniform(0.5, 1), paint)
    if dice.chance(0.7):
        arc = np.linspace(0, math.pi, 6)
        x, z = (radius + foot) / 2 - 0.003 + 0.035 * np.sin(arc), 0.52 + 0.3 * np.cos(arc)
        for start, end in pairwise(np.c_[x, 0 * x, height * z]):
            shape += rod(start, end, 0.006, paint)
    return shape


def _bag(dice: Dice, paint: Material) -> Shape:
    """A soft pack, or a crumpled pillow with sealed ends."""
    height = dice.uniform(0.12, 0.28)
    width, depth = height * dice.uniform(0.5, 0.8), dice.uniform(0.04, 0.09)
    if dice.chance(0.3):
        return cushion(about(depth), about(width), (0, height), paint)
    along = np.linspace(0, 1, 9)
    fullness = np.sin(math.pi * along * dice.choice((1, 0.6))).clip(0.003)[::-1] ** 0.5
    levels = np.c_[depth / 2 * fullness, width / 2 * (1 - 0.12 * fullness), height * along]
    return loft(rings(12, levels.tolist()) + dice.arrays.normal(0, 0.002, (9, 12, 3)), paint)


def _fruit(dice: Dice, paint: Material) -> Shape:
    radius = _size(dice, 0.022, 0.07)
    half = radius * dice.choice((1, dice.uniform(0.8, 1.8)))
    arc = np.linspace(0.15, math.pi - 0.15, 9)
    return _turned([(radius * math.sin(a), half * (1 - math.cos(a))) for a in arc], paint)
