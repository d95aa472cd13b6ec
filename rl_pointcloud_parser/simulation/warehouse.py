"""Lay out a warehouse: aisles of racks, a loading area with pallets and trucks, and workers."""

import math
from collections.abc import Sequence

import numpy as np

from . import furniture
from .furniture import DARK, WOOD
from .interior import Interior
from .people import bystander, walker
from .shapes import Dice, Material, Shape, about, box, cushion, moved, rod
from .world import Body, Group, Spot, World, pacing

_CARDBOARD = (0.68, 0.52, 0.34)
_BAY, _RACK = 2.7, 1.1  # metres: the length of a bay, and the depth of a rack


def build_warehouse(dice: Dice, extras: Sequence[Group] = ()) -> World:
    """A warehouse, with those of the `extras` for which there is room."""
    aisle, aisles = dice.uniform(2.4, 3.6), dice.randint(2, 3)
    pitch, bays, loading = aisle + 2 * _RACK + 0.2, dice.randint(3, 5), dice.uniform(6, 10)
    hall = Interior(dice, loading + bays * (_BAY + 0.1) + 1, aisles * pitch, dice.uniform(4, 8))
    own = pitch * (dice.randrange(aisles) + 0.5) - 0.5
    hall.reserve((1, hall.length - 1, own - 0.35, own + 0.35))

    steel, level = (
        (dice.paint((0.15, 0.3, 0.65)), dice.paint((0.9, 0.45, 0.1))),
        dice.uniform(1.2, 1.8),
    )
    levels = dice.randint(2, max(2, int((hall.height - 1) / level)))
    for middle in (np.arange(aisles) + 0.5) * pitch:
        for y in about(aisle + _RACK, middle):
            hall.reserve((loading, hall.length - 1, *about(_RACK, y)))
            for x in loading + (np.arange(bays) + 0.5) * (_BAY + 0.1):
                hall.bodies.append(Body("clutter", _rack(dice, levels, level, *steel), x, y))
        if dice.chance(0.7):
            ends = [(dice.uniform(2, loading), middle + 0.6), (hall.length - 1.5, middle + 0.6)]
            hall.reserve((ends[0][0], ends[1][0], *about(0.7, middle + 0.6)))
            dice.shuffle(ends)
            hall.movers.append(walker(dice, pacing(ends[0], ends[1], dice.uniform(0.8, 1.5))))

    hall.door(dice.uniform(2.4, 3.5), dice.uniform(2.6, 3.5), may_open=False)
    hall.door(0.95, 2.1)
    hall.windows(dice.randint(0, 4), dice.uniform(1.2, 2.5), (hall.height - 1.8, hall.height - 0.7))
    hall.beams(int(hall.length / 5), by_wall=False)
    hall.lights(6)
    for group in extras:
        hall.place(group, by_wall=False)
    makers = (
        ("column", lambda: hall.column(dice.uniform(0.3, 0.6)), 3),
        ("clutter", lambda: pallet(dice, dice.uniform(0, 1.7)), 12),
        ("clutter", lambda: furniture.oddment(dice, dice.uniform(0.4, 1)), 10),
        ("clutter", lambda: forklift(dice), 2),
        ("table", lambda: furniture.table(dice, dice.uniform(1.4, 2.4), 0.8, 0.85), 2),
        ("chair", lambda: furniture.chair(dice), 2),
        ("person", lambda: bystander(dice), 7),
    )
    for label, make, most in makers:
        for _ in range(dice.randint(most // 3, most)):
            hall.place([Body(label, make())], by_wall=dice.chance(0.15))
    path = pacing((1.5, own), (hall.length - 1.5, own), 1.0)

    def route(time: float) -> Spot:
        return *path(time)[:2], 0.3 * math.sin(0.4 * time)

    return hall.finish(route)


def _rack(dice: Dice, levels: int, level: float, upright: Material, rail: Material) -> Shape:
    """One bay with its load."""
    shape: Shape = []
    for y in about(_RACK - 0.08):
        for x in about(_BAY - 0.08):
            shape += box(about(0.08, x), about(0.08, y), (0, levels * level), upright)
        for z in np.arange(1, levels) * level:
            shape += box(about(_BAY), about(0.05, y), (z - 0.11, z), rail)
    for z in np.arange(levels) * level:
        for x in about(_BAY - 0.08):
            shape += rod((x, -0.5, z), (x, 0.5, z + level), 0.02, upright, 1, 3)
        for x in about(1.3):
            if dice.chance(0.75):
                shape += moved(pallet(dice, dice.uniform(0.3, level - 0.35)), x, 0, z)
    return shape


def pallet(dice: Dice, load: float) -> Shape:
    wood = dice.paint(WOOD)
    shape = box(about(1.2), about(0.8), (0.12, 0.145), wood)
    for y in (-0.35, 0, 0.35):
        shape += box(about(1.2), about(0.1, y), (0, 0.12), wood)
    if load < 0.25:
        return shape
    kind, paint = dice.randrange(4), dice.paint(_CARDBOARD)
    if kind == 0:
        return shape + cushion(about(1.15), about(0.8), (0.14, 0.14 + load), paint)
    for x in about(0.6):
        top = 0.14 + load * dice.choice((1, dice.uniform(0.3, 1)))
        if kind == 1:
            shape += rod((x, 0, 0.14), (x, 0, top), 0.29, paint, 1, 8)
        else:
            shape += box(about(0.57, x), about(dice.uniform(0.5, 0.8)), (0.14, top), paint)
    return shape


def forklift(dice: Dice) -> Shape:
    paint, steel = dice.paint((0.9, 0.7, 0.1)), dice.paint(DARK)
    shape = cushion((-1.1, 0.7), about(1.1), (0.1, 1.1), paint)
    shape += box((-0.7, 0.6), about(1.0), (2.05, 2.1), steel)
    for y in about(0.9):
        shape += box(about(0.06, -0.65), about(0.06, y), (1, 2.1), steel)
        shape += box((0.6, 0.8), about(0.1, 0.8 * y), (0, 2.3), steel)
        shape += box((0.8, 1.9), about(0.1, 0.6 * y), (0.05, 0.1), steel)
    return shape
