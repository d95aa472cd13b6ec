"""Where robots go outdoors: a plaza, a works yard, a garden, or an open or a covered car park."""

import math
from collections.abc import Callable

from .. import roadside, warehouse
from ..interior import Plan
from ..shapes import Dice, about, box
from ..world import Body, Group, Relief, World
from . import decoys, groups
from .streets import lawn, thicket

_MARGIN = 35.0  # metres of ground around the yard


def build_yard(dice: Dice) -> World:
    kind = dice.choices(list(_KINDS), (4, 3, 2, 2, 2))[0]
    ground, contents = _KINDS[kind]
    plan = Plan(dice, dice.uniform(14, 50), dice.uniform(12, 35))
    # The robot's own spot is taken first, so that even a full yard has one.
    start = dice.uniform(2, plan.length - 2), dice.uniform(2, plan.width - 2), dice.within(math.pi)
    plan.reserve((*about(1.5, start[0]), *about(1.5, start[1])))
    _pave(plan, ground)
    _surround(plan)
    if kind == "covered":
        _roof(plan)
    crowding = plan.length * plan.width / 500 * dice.uniform(0.4, 1.4)
    for make, count in contents:
        for _ in range(int(count * crowding + dice.random())):
            plan.place(make(dice), by_wall=dice.chance(0.3))
    slope = dice.choice((0.003, 0.015, 0.04))
    relief = Relief(grade=(dice.within(slope), dice.within(slope)))
    viewpoints = [start, *plan.viewpoints()]
    return World("street", plan.bodies, [], lambda _: start, viewpoints, relief=relief, duration=0)


def _pave(plan: Plan, label: str) -> None:
    """The yard's own ground, beds of grass in it, and the land around it."""
    dice, paving = plan.dice, plan.dice.paint(roadside.GREY)
    x, y = (0.0, plan.length), (0.0, plan.width)
    shape = lawn(dice, x, y, 0) if label == "terrain" else roadside.slab(dice, x, y, 0, paving)
    plan.bodies.append(Body(label, shape))
    for wall in plan.walls:
        outer, kerb = dice.choice(("sidewalk", "terrain")), dice.uniform(0.02, 0.16)
        x, y = (-_MARGIN, wall.length), (0.0, _MARGIN)
        shape = (
            lawn(dice, x, y, kerb)
            if outer == "terrain"
            else roadside.slab(dice, x, y, kerb, paving)
        )
        plan.bodies.append(Body(outer, shape, wall.length, yaw=math.pi).moved(*wall.origin))
    for _ in range(dice.choice((0, 0, 1, 3))):
        bed = lawn(dice, about(dice.uniform(2, 10)), about(dice.uniform(1.5, 5)), 0.15)
        plant = dice.choice((roadside.tree, roadside.bush, decoys.shrub))(dice)
        plan.place([Body("terrain", bed), Body("vegetation", plant)], by_wall=False)


def _surround(plan: Plan) -> None:
    dice = plan.dice
    for wall in plan.walls:
        kind, length, back = dice.random(), wall.length, dice.choice((0.3, dice.uniform(1, 6)))
        if kind < 0.55:
            edge = [Body("building", roadside.building(dice, length, 12, dice.randint(1, 5)))]
            if dice.chance(0.3):
                steps = decoys.stairs(dice, dice.randint(2, 6))
                edge.append(Body("building", steps, length / 2, -2, 0, math.pi))
        else:
            edge = [
                Body(
                    "vegetation", roadside.tree(dice), dice.uniform(0, length), dice.uniform(1, 15)
                )
                for _ in range(dice.randint(0, 7))
            ]
            if kind < 0.7:
                edge.append(Body("fence", roadside.fence(dice, length)))
            elif kind < 0.8:
                edge.append(
                    Body("fence", decoys.wall(dice, length, dice.uniform(1, 2.6)), length / 2)
                )
            elif kind < 0.95:
                edge.append(
                    Body("vegetation", dice.choice((roadside.hedge, thicket))(dice, length))
                )
        plan.bodies += [body.moved(length, -back, math.pi).moved(*wall.origin) for body in edge]


def _roof(plan: Plan) -> None:
    """A deck on columns and beams, which is all building."""
    dice, paint = plan.dice, plan.dice.paint(roadside.GREY)
    height, size = dice.uniform(2.7, 4.5), dice.uniform(0.3, 0.8)
    shape = box((-1, plan.length + 1), (-1, plan.width + 1), (height, height + 0.3), paint)
    for x, y in plan.grid(dice.uniform(5.5, 9), dice.uniform(6, 12), size):
        shape += box(about(size, x), about(size, y), (0, height), paint)
        shape += box(about(size, x), (0, plan.width), (height - 0.4, height), paint)
    plan.bodies.append(Body("building", shape))


def _tree(dice: Dice) -> Group:
    return [Body("vegetation", dice.choice((roadside.tree, roadside.bush))(dice))]


def _pole(dice: Dice) -> Group:
    return [Body("pole", roadside.pole(dice))]


def _goods(dice: Dice) -> Group:
    shape = (
        warehouse.forklift(dice) if dice.chance(0.1) else warehouse.pallet(dice, 2 * dice.random())
    )
    return [Body("clutter", shape)]


def _lorries(dice: Dice) -> Group:
    return groups.parked(dice, large=0.7, most=2)


# Each kind's ground, and what it holds: a maker, and how many to 500 square metres.
_KINDS: dict[str, tuple[str, list[tuple[Callable[[Dice], Group], float]]]] = {
    "plaza": (
        "sidewalk",
        [
            *((groups.structure, 1), (groups.parked, 0.3), (_tree, 2), (_pole, 3)),
            *((groups.crowd, 2), (groups.rider, 1), (groups.anything_small, 14)),
        ],
    ),
    "works": (
        "road",
        [
            *((groups.structure, 2.5), (_lorries, 1.2), (groups.parked, 1), (_pole, 2)),
            *((_goods, 5), (groups.anything_small, 9)),
        ],
    ),
    "garden": (
        "terrain",
        [(groups.structure, 1), (_tree, 6), (groups.shrubs, 4), (groups.anything_small, 8)],
    ),
    "car park": (
        "road",
        [(groups.parked, 5), (groups.structure, 0.5), (_pole, 2), (groups.anything_small, 7)],
    ),
    "covered": ("road", [(lambda dice: groups.parked(dice, 0, 3), 8), (groups.anything_small, 6)]),
}
