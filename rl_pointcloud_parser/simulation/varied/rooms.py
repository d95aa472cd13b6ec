"""Rooms that are lived in, and halls: a lobby, a laboratory, an empty hall or a garage."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .. import furniture, warehouse
from ..interior import Interior
from ..room import CONTENTS, fit_out, furnish, sitter, things_on
from ..shapes import Dice, about, bounds, box, cushion, moved, rod
from ..world import Body, Group, Spot, World
from . import decoys, groups
from .meshes import MeshLibrary

_PROPS = ("appliance", "bin", "cabinet", "cart", "goods", "other", "rack")  # kinds of mesh


def build_varied_room(dice: Dice, meshes: MeshLibrary) -> World:
    """Smaller, fuller and less tidy than a plain room, as real ones are."""
    kind = dice.choices(list(CONTENTS), (7, 2, 4, 2, 2, 1.5))[0]
    length, width = 3.4 + 6 * dice.random() ** 1.7, 2.7 + 4 * dice.random() ** 1.7
    if kind == "corridor":
        length, width = dice.uniform(6, 22), dice.uniform(1.5, 3.2)
    room = Interior(dice, length, width, dice.uniform(2.35, 3.4))
    if dice.chance(0.25):
        room.place(groups.crowd(dice, 5), by_wall=dice.chance(0.2))
    if dice.chance(0.35):
        room.windows(dice.randint(1, 2), dice.uniform(1, 2.4), (0.8, room.height - 0.3))
    if room.height > 2.7 and dice.chance(0.3):
        room.beams(1, by_wall=True)
    route = furnish(room, kind, density=dice.uniform(1, 1.8))
    # In a small room much does not fit at the first try, so other sizes get their turn.
    for make, count, by_wall in dice.choices(CONTENTS[kind], k=dice.randint(2, 9)):
        if dice.chance(count):
            room.place(make(dice), dice.chance(by_wall))
    for _ in range(dice.randint(0, 4)):
        room.place(_prop(dice, meshes), by_wall=dice.chance(0.6))
    _hang_things(room)
    _strew(room)
    return _finished(room, route)


def build_varied_warehouse(dice: Dice, meshes: MeshLibrary) -> World:
    extras = [_small(dice) for _ in range(dice.randint(1, 5))]
    extras += [_prop(dice, meshes) for _ in range(dice.randint(2, 8))]
    return warehouse.build_warehouse(dice, extras)


def build_hall(dice: Dice, meshes: MeshLibrary) -> World:
    kind = dice.choice(("lobby", "lobby", "laboratory", "laboratory", "empty", "garage"))
    length, width = 9 + 30 * dice.random() ** 1.5, 6 + 18 * dice.random() ** 1.5
    hall = Interior(dice, length, width, 2.6 + (1 if kind == "garage" else 6) * dice.random() ** 2)
    start = dice.uniform(1, length - 1), dice.uniform(1, width - 1), dice.within(math.pi)
    hall.reserve((*about(1, start[0]), *about(1, start[1])))
    if kind == "garage" or dice.chance(0.65):
        size = dice.uniform(0.25, 0.9)
        column = hall.column(size)
        spots = hall.grid(dice.uniform(4, 9), dice.uniform(5, 10), size)
        hall.bodies += [Body("column", column, x, y) for x, y in spots]
        if hall.height > 2.9 and dice.chance(0.6):
            hall.beams(dice.randint(2, 6), by_wall=False)
    if dice.chance(0.4):  # a glazed front
        hall.windows(8, dice.uniform(1.2, 3), (dice.uniform(0.05, 0.9), hall.height - 0.3))
    fit_out(hall, doors=dice.randint(1, 5))
    _hang_things(hall)

    area = min(length * width, 400) / 100 * dice.uniform(0.5, 1.4)
    makers: list[tuple[Callable[[Dice], Group], float]] = [
        (_partition, 0.5),
        (groups.crowd, 0.7),
        (_small, 3.5),
        (lambda dice: _prop(dice, meshes), 4 if kind == "laboratory" else 1.2),
    ]
    if kind == "garage":
        makers.insert(0, (lambda dice: groups.indoors(groups.parked(dice, 0, 3)), 2))
    elif kind != "empty":
        rooms = ("lounge", "meeting") if kind == "lobby" else ("office", "office", "meeting")
        makers += [(make, 0.8 * count) for room in rooms for make, count, _ in CONTENTS[room]]
    for make, count in makers:
        for _ in range(int(count * area + dice.random())):
            hall.place(make(dice), by_wall=dice.chance(0.4))
    _strew(hall)
    return hall.finish(lambda _: start)


def _finished(room: Interior, route: Callable[[float], Spot]) -> World:
    """The route was laid after some things were placed, so its start may not be free."""
    world = room.finish(route)
    return replace(world, viewpoints=world.viewpoints[1:] or world.viewpoints)


def _small(dice: Dice) -> Group:
    return groups.indoors(groups.anything_small(dice))


def _prop(dice: Dice, meshes: MeshLibrary) -> Group:
    if dice.chance(0.6) and (shape := meshes.any_of(dice, _PROPS, longest=2.3)):
        return [Body("clutter", shape, kind="mesh")]
    return dice.choice((groups.stand, groups.stand, groups.potted))(dice)


def _partition(dice: Dice) -> Group:
    """A wall that stands free, a board on wheels, a counter or a flight of stairs."""
    kind, length = dice.random(), dice.uniform(1.2, 6)
    if kind < 0.45:
        return [Body("wall", decoys.wall(dice, length, dice.uniform(2, 2.6)))]
    if kind < 0.6:
        return [Body("clutter", decoys.stairs(dice, dice.randint(3, 12)))]
    if kind < 0.8:
        counter = furniture.cabinet(dice, length, 0.7, (0, 1.05))
        return [Body("clutter", counter), *things_on(dice, length, 0.7, 1.05, 5)]
    wide, frame = about(dice.uniform(1, 2)), dice.paint()
    board = box(wide, about(0.03), (0.8, 1.95), dice.paint(furniture.WHITE))
    for x in wide:
        board += box(about(0.04, x), about(0.04), (0, 1.95), frame)
        board += box(about(0.05, x), about(0.55), (0, 0.08), frame)
    return [Body("board", board)]


def _hang_things(room: Interior) -> None:
    """Shelves, screens, coats and posters on the walls, and pipes under the ceiling."""
    dice = room.dice
    for _ in range(dice.randint(0, 5)):
        kind, width, z = dice.randrange(4), dice.uniform(0.5, 1.6), dice.uniform(1.1, 1.5)
        if kind == 0:
            shelves = furniture.bookcase(dice, width, 0.3, dice.uniform(0.4, 0.85))
            room.hang("bookcase", moved(shelves, 0, 0.15, z), width)
        elif kind == 1:
            coat = cushion(about(0.45), (0, 0.2), (z - 0.5, z + 0.4), dice.paint())
            room.hang("clutter", coat, 0.45)
        else:
            depth, paint = (0.01, 0.08)[kind - 2], dice.paint(grain=0.5)
            room.hang("clutter", box(about(width), (0, depth), (z, z + 0.55 * width), paint), width)
    for _ in range(dice.choice((0, 0, 0, 1, 3)) if room.height > 2.8 else 0):
        y, radius = dice.uniform(0.3, room.width - 0.3), dice.uniform(0.03, 0.2)
        z = room.height - radius - dice.uniform(0.05, 0.3)
        pipe = rod((0, y, z), (room.length, y, z), radius, dice.paint(), 1, 8)
        room.bodies.append(Body("clutter", pipe))


def _strew(room: Interior) -> None:
    """Leave things on and under the tables, and seat people on some of the chairs."""
    dice, mess, busy = room.dice, room.dice.random(), room.dice.choice((0, 0, 0, 0.3))
    seated = np.array([(b.x, b.y) for b in room.bodies if b.kind == "person_seated"]).reshape(-1, 2)
    for body in list(room.bodies):
        extra: Group = []
        if body.label == "table":
            low, high = bounds(body.shape)
            length, width, _ = high - low
            extra = things_on(dice, 0.9 * length, 0.9 * width, high[2], int(6 * mess * length))
            if high[2] > 0.65 and dice.chance(0.6 * mess):
                crate = furniture.oddment(dice, dice.uniform(0.4, 0.6))
                extra.append(Body("clutter", crate, dice.within(0.3 * length)))
        elif body.label == "chair" and dice.chance(busy):
            taken = (np.abs(seated - (body.x, body.y)).max(1) < 0.2).any()
            extra = [] if taken else [sitter(dice)]
        room.bodies += [thing.moved(body.x, body.y, body.yaw) for thing in extra]
