"""Furnish an office, a meeting room, a lounge, a bedroom, a kitchen or a corridor."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from . import furniture
from .furniture import SEAT
from .interior import Interior
from .people import bystander, person
from .shapes import Dice, about, box
from .world import Body, Group, Spot, World, pacing


def build_room(dice: Dice) -> World:
    kind = dice.choices(list(CONTENTS), (6, 3, 4, 2, 2, 1))[0]
    length, width = dice.uniform(3.8, 9), dice.uniform(3, 6.5)
    if kind == "corridor":
        length, width = dice.uniform(7, 14), dice.uniform(1.7, 3)
    room = Interior(dice, length, width, dice.uniform(2.4, 3.5))
    return room.finish(furnish(room, kind))


def furnish(room: Interior, kind: str, density: float = 1.0) -> Callable[[float], Spot]:
    """Fill a room of a kind in `CONTENTS`, and give a route through it."""
    dice, length, width = room.dice, room.length, room.width
    y = width * dice.uniform(0.35, 0.65)
    room.reserve((0.3, 1.8, y - 0.25, y + 0.25))
    fit_out(room, doors=dice.randint(2, 5) if kind == "corridor" else dice.randint(1, 2))

    crowding = length * width / 22 * dice.uniform(0.8, 1.7) * density
    for make, count, by_wall in CONTENTS[kind]:
        for _ in range(int(count * crowding + dice.random())):
            room.place(make(dice), dice.chance(by_wall))
    for _ in range(dice.choice((0, 0, 0, 1, 1, 2))):
        if dice.chance(0.4):
            room.stroller()
        else:
            room.place([Body("person", bystander(dice), yaw=dice.within(math.pi))], by_wall=False)
    for _ in range(int(dice.uniform(1, 6) * crowding)):
        room.place(_odds(dice), dice.chance(0.7))
    path = pacing((0.55, y), (1.55, y), 0.25)

    def route(time: float) -> Spot:
        return *path(time)[:2], 0.9 * math.sin(0.4 * time)

    return route


def fit_out(room: Interior, doors: int) -> None:
    """What is built in, or hangs on the walls."""
    dice = room.dice
    if dice.chance(0.3):
        room.pier("wall", dice.uniform(0.9, 1.6), dice.uniform(0.4, 0.3 * room.width))
    for _ in range(dice.choice((0, 0, 1, 2, 3))):
        room.pier("column", dice.uniform(0.25, 0.75), dice.uniform(0.12, 0.5))
    for _ in range(doors):
        room.door(dice.uniform(0.75, 1.05), dice.uniform(1.98, 2.25))
    if dice.chance(0.7):
        z = dice.uniform(0.4, 1.1), dice.uniform(1.9, room.height - 0.15)
        room.windows(dice.randint(1, 3), dice.uniform(0.7, 2.4), z)
    if room.length * room.width > 24 and dice.chance(0.3):
        room.place([Body("column", room.column(dice.uniform(0.25, 0.6)))], by_wall=False)
    if room.height > 2.65 and dice.chance(0.6):
        room.beams(dice.randint(1, 2), by_wall=dice.chance(0.5))
    if dice.chance(0.7):
        room.lights(dice.uniform(3, 6))
    for _ in range(dice.choice((0, 1, 1, 2))):
        width, z = dice.uniform(0.9, 2.8), (dice.uniform(0.8, 1.1), dice.uniform(1.8, 2.2))
        frame, proud = dice.paint((0.6, 0.6, 0.6)), dice.uniform(0.015, 0.05)
        board = box(about(width - 0.05), (0, proud), z, dice.paint((1.05, 1.07, 1.1), grain=0.03))
        board += box(about(width), (0, proud - 0.003), (z[0] - 0.025, z[1] + 0.025), frame)
        board += box(about(width), (0, dice.uniform(0.03, 0.09)), about(0.02, z[0] - 0.02), frame)
        room.hang("board", board, width)
    for _ in range(dice.randint(0, 4)):  # pictures, switch boxes and radiators
        width, depth, z = dice.choice(
            (
                (dice.uniform(0.25, 0.9), 0.03, about(dice.uniform(0.25, 0.7), 1.6)),
                (
                    dice.uniform(0.2, 0.6),
                    0.12,
                    about(dice.uniform(0.15, 0.5), dice.uniform(1.1, 2.1)),
                ),
                (dice.uniform(0.6, 1.3), 0.12, (0.15, 0.7)),
            )
        )
        room.hang("clutter", box(about(width), (0, depth), z, dice.paint(grain=0.4)), width)


def sitter(dice: Dice) -> Body:
    """Someone on a seat that stands at the origin and faces +y."""
    return Body("person", person(dice, "sit", seat=SEAT), yaw=math.pi / 2, kind="person_seated")


def _seat(dice: Dice, x: float = 0, y: float = 0, yaw: float = 0) -> Group:
    group = [Body("chair", furniture.chair(dice), x, y, 0, yaw)]
    if dice.chance(0.1):
        group.append(sitter(dice).moved(x, y, yaw))
    return group


def things_on(dice: Dice, length: float, width: float, z: float, most: int) -> Group:
    """Up to `most` small things on a top of that size and height."""
    group = []
    for _ in range(dice.randint(0, most)):
        kind = dice.random()
        if kind < 0.1:
            shape = furniture.lamp(dice, dice.uniform(0.4, 0.65))
        elif kind < 0.16:
            shape = furniture.plant(dice, dice.uniform(0.3, 0.6))
        else:
            shape = furniture.oddment(dice, dice.uniform(0.12, 0.38))
        x, y = dice.within(length / 2 - 0.15), dice.within(max(width / 2 - 0.2, 0))
        group.append(Body("clutter", shape, x, y, z, dice.within(math.pi)))
    return group


def _desks(dice: Dice) -> Group:
    """One desk, or two end to end."""
    length, width, top = dice.uniform(1.1, 2.1), dice.uniform(0.6, 0.85), dice.uniform(0.7, 0.78)
    group = _desk(dice, length, width, top, may_turn=True)
    if length < 1.8 and dice.chance(0.4):
        other = _desk(dice, length, width, top + dice.within(0.02), may_turn=False)
        group += [body.moved(-length - dice.uniform(0, 0.06), dice.within(0.04)) for body in other]
    return group


def _desk(dice: Dice, length: float, width: float, top: float, may_turn: bool) -> Group:
    group = [Body("table", furniture.table(dice, length, width, top))]
    for x in (-0.27, 0.27)[: dice.randint(0, 2)]:
        screen = furniture.monitor(dice, dice.uniform(0.4, 0.6))
        group.append(Body("clutter", screen, x, -0.12, top, dice.within(0.3)))
    group += _seat(
        dice, dice.within(0.3), width / 2 + dice.uniform(0, 0.4), math.pi + dice.within(0.9)
    )
    if may_turn and dice.chance(0.3):  # a return makes it L-shaped
        side = furniture.table(dice, dice.uniform(0.9, 1.3), 0.6, top)
        group.append(Body("table", side, length / 2 + 0.3, 0.65 - width / 2, 0, math.pi / 2))
    if dice.chance(0.2):
        shelves = furniture.bookcase(dice, length, 0.32, dice.uniform(0.4, 0.9))
        group.append(Body("bookcase", shelves, 0, 0.16 - width / 2, dice.uniform(1.3, 1.5)))
    return group + things_on(dice, length, width, top, 6)


def _table_and_chairs(dice: Dice) -> Group:
    top, model = dice.uniform(0.7, 0.78), dice.getrandbits(32)
    if dice.chance(0.3):
        length = width = dice.uniform(0.8, 1.4)
        turns = np.linspace(0, math.tau, dice.randint(2, 5), endpoint=False)
        spots = [(width / 2 * math.sin(a), -width / 2 * math.cos(a), a) for a in turns]
    else:
        length, width = dice.uniform(1.2, 3.2), dice.uniform(0.75, 1.3)
        along = np.linspace(-length / 2, length / 2, 1 + 2 * int(length / 0.65))[1::2]
        spots = [(x, y, math.pi * (y > 0)) for x in along for y in about(width)]
    group = [Body("table", furniture.table(dice, length, width, top, round_top=length == width))]
    for spot in spots:
        if dice.chance(0.85):
            chair, *seated = _seat(dice, 0, -dice.uniform(0, 0.3), dice.within(0.3))
            alike = replace(chair, shape=furniture.chair(Dice(model)))
            group += [body.moved(*spot) for body in (alike, *seated)]
    return group + things_on(dice, 0.7 * length, 0.7 * width, top, 3)


def _chair_row(dice: Dice) -> Group:
    shape, pitch = furniture.chair(dice), dice.uniform(0.62, 0.8)
    return [
        Body("chair", shape, i * pitch, yaw=dice.within(0.1)) for i in range(dice.randint(1, 4))
    ]


def _sofa(dice: Dice) -> Group:
    seats = dice.choice((1, 2, 2, 3, 3))
    group = [Body("sofa", furniture.sofa(dice, seats))]
    if dice.chance(0.25):
        x = dice.within(0.25 * (seats - 1))
        group.append(sitter(dice).moved(x, 0.1))
    if dice.chance(0.5):
        length, top = dice.uniform(0.6, 1.2), dice.uniform(0.35, 0.5)
        low = [
            Body("table", furniture.table(dice, length, 0.55, top)),
            *things_on(dice, length, 0.55, top, 3),
        ]
        group += [body.moved(0.2, 1.2) for body in low]
    return group


def _shelves(dice: Dice) -> Group:
    """One bookcase, or unlike ones side by side."""
    group, x, count = [], 0.0, dice.choice((1, 1, 1, 2, 2, 3))
    for _ in range(count):
        width, depth = dice.uniform(0.6, 2.2 if count == 1 else 1.2), dice.uniform(0.26, 0.45)
        height = dice.uniform(0.8, 2.2)
        case = Body("bookcase", furniture.bookcase(dice, width, depth, height))
        unit = [case, *things_on(dice, width, depth, height, 2)]
        group += [body.moved(x + width / 2, depth / 2) for body in unit]
        x += width + dice.uniform(0, 0.1)
    return group


def _cupboard(dice: Dice) -> Group:
    width, depth = dice.uniform(0.4, 1.5), dice.uniform(0.4, 0.65)
    top = dice.choice((dice.uniform(0.5, 1.3), dice.uniform(1.6, 2.1)))
    shape = furniture.cabinet(dice, width, depth, (0, top))
    return [Body("clutter", shape), *things_on(dice, width, depth, top, 2)]


def _counter(dice: Dice) -> Group:
    width = dice.uniform(1.2, 3)
    below = Body("clutter", furniture.cabinet(dice, width, 0.6, (0, 0.9)))
    above = Body("clutter", furniture.cabinet(dice, width, 0.34, (1.4, 2.15)), y=-0.13)
    return [below, above, *things_on(dice, width, 0.6, 0.9, 6)]


def _bed(dice: Dice) -> Group:
    return [Body("clutter", furniture.bed(dice))]


def _odds(dice: Dice) -> Group:
    kind = dice.random()
    if kind < 0.12:
        shape = furniture.lamp(dice, dice.uniform(1.3, 1.8))
    elif kind < 0.27:
        shape = furniture.plant(dice, dice.uniform(0.7, 1.7))
    else:
        shape = furniture.oddment(dice, dice.uniform(0.3, 0.7))
    return [Body("clutter", shape, yaw=dice.within(0.4))]


# What each kind of room holds: a maker, how many to 22 square metres, and the share by a wall.
CONTENTS: dict[str, list[tuple[Callable[[Dice], Group], float, float]]] = {
    "office": [
        (_desks, 2.2, 0.85),
        (_shelves, 2, 1),
        (_sofa, 0.3, 1),
        (_cupboard, 1, 1),
        (_seat, 1, 0.3),
    ],
    "meeting": [
        (_table_and_chairs, 1.8, 0),
        (_chair_row, 1, 0.8),
        (_shelves, 0.5, 1),
        (_cupboard, 0.5, 1),
    ],
    "lounge": [
        (_sofa, 2.6, 0.7),
        (_shelves, 1, 1),
        (_table_and_chairs, 0.4, 0),
        (_cupboard, 1, 1),
        (_seat, 0.7, 0.3),
    ],
    "bedroom": [
        (_bed, 1.2, 1),
        (_cupboard, 2, 1),
        (_desks, 0.6, 1),
        (_shelves, 0.6, 1),
        (_sofa, 0.4, 1),
    ],
    "kitchen": [(_counter, 2, 1), (_table_and_chairs, 1, 0), (_cupboard, 1.5, 1)],
    "corridor": [(_chair_row, 0.7, 1), (_sofa, 0.4, 1), (_shelves, 0.4, 1), (_cupboard, 0.5, 1)],
}
