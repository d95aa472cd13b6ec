"""Things that stand close together, and so are easily merged or mistaken.

They have the street model's classes, until `indoors` gives them the indoor model's.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from .. import furniture, roadside, vehicles
from ..people import bystander, person
from ..shapes import Dice, Shape, about, bounds, box, leaves, stretched
from ..world import Body, Group
from . import decoys


def crowd(dice: Dice, most: int = 7) -> Group:
    """People side by side, in a queue, in a ring or scattered. Some touch."""
    count, gap = dice.randint(2, most), 0.45 + 0.5 * dice.random() ** 2
    layout = dice.choice(("abreast", "abreast", "queue", "ring", "scattered"))
    pose = "walk" if layout != "ring" and dice.chance(0.35) else "stand"
    group = []
    for i in range(count):
        x, y, yaw = i * gap, dice.within(0.2), math.pi / 2 * (layout == "abreast")
        if layout == "ring":
            angle, radius = i * math.tau / count, max(0.4, 1.2 * gap * count / math.tau)
            x, y, yaw = radius * math.cos(angle), radius * math.sin(angle), angle + math.pi
        elif layout == "scattered":
            x, y, yaw = 0.7 * x, i % 2 * 0.8 + dice.within(0.2), dice.within(math.pi)
        shape = person(dice, pose, dice.uniform(0, math.tau))
        group.append(Body("person", shape, x + dice.within(0.04), y, 0, yaw + dice.within(0.4)))
    return group


def loner(dice: Dice) -> Group:
    return [Body("person", bystander(dice), yaw=dice.within(math.pi))]


def posts(dice: Dice) -> Group:
    shape, gap = decoys.post(dice), dice.uniform(0.7, 2.2)
    return [Body("pole", shape, i * gap) for i in range(dice.randint(2, 8))]


def stand(dice: Dice) -> Group:
    """One thing of about a person's size."""
    makers = (decoys.tripod, decoys.standing_sign, decoys.upright, decoys.ladder, decoys.coat_stand)
    make = dice.choices(makers, (3, 3, 3, 1, 1))[0]
    return [Body("clutter", make(dice), yaw=dice.within(math.pi))]


def shrubs(dice: Dice) -> Group:
    gap, count = dice.uniform(0.7, 2), dice.choice((1, 1, 1, 2, 4))
    return [Body("vegetation", decoys.shrub(dice), i * gap) for i in range(count)]


def planter(dice: Dice) -> Group:
    length, width, top = dice.uniform(0.6, 4.5), dice.uniform(0.5, 1.8), dice.uniform(0.3, 0.9)
    radii = (length / 2, width / 2, dice.uniform(0.1, 0.5))
    foliage = dice.paint(roadside.GREEN, depth=0.08)
    plants = leaves(dice, (0, 0, top + radii[2]), radii, int(80 * length), 0.13, foliage)
    trough = box(about(length), about(width), (0, top), dice.paint())
    return [Body("clutter", trough), Body("vegetation", plants)]


def blocks(dice: Dice) -> Group:
    shape = decoys.block(dice)
    pitch = 2 * bounds(shape)[1][0] + dice.choice((0.05, dice.uniform(0.3, 1.5)))
    return [Body("clutter", shape, i * pitch) for i in range(dice.randint(1, 3))]


def low_wall(dice: Dice) -> Group:
    return [Body("fence", decoys.wall(dice, dice.uniform(2, 8), dice.uniform(0.3, 1.5)))]


def structure(dice: Dice) -> Group:
    """Something as big as a lorry, often behind things whose shadows cut it into slivers."""
    height = dice.uniform(1.8, 4)
    if dice.chance(0.45):
        label = "fence" if height < 2.6 else "building"
        group = [Body(label, decoys.wall(dice, dice.uniform(3, 14), height))]
    else:
        group = [Body("building", dice.choice((decoys.container, decoys.shed))(dice))]
    low, high = bounds(group[0].shape)
    for _ in range(dice.choice((0, 1, 2))):
        before = dice.choice((posts, shrubs, stand, loner))(dice)[:5]
        x, y = dice.uniform(low[0], 0), high[1] + dice.uniform(0.6, 2)
        group += [body.moved(x, y) for body in before]
    return group


def cycles(dice: Dice) -> Group:
    """Two-wheelers parked handlebar to handlebar."""
    gap, yaw = dice.uniform(0.55, 1.0), dice.uniform(1.1, 2)
    return [
        Body("two_wheeler", vehicles.two_wheeler(dice, False), i * gap, dice.within(0.15), 0, yaw)
        for i in range(dice.randint(1, 6))
    ]


def rider(dice: Dice) -> Group:
    return [Body("two_wheeler", vehicles.two_wheeler(dice, True), yaw=dice.within(math.pi))]


def vehicle(dice: Dice, large: float) -> tuple[str, Shape]:
    """A class and a shape. The chance of a large vehicle is `large`."""
    if not dice.chance(large):
        return "car", vehicles.any_car(dice)
    if dice.chance(0.25):
        return "large_vehicle", vehicles.van(dice)
    factors = (dice.uniform(0.88, 1.05), dice.uniform(0.95, 1.05), dice.uniform(0.9, 1.1))
    return "large_vehicle", stretched(vehicles.large_vehicle(dice), factors)


def parked(dice: Dice, large: float = 0.08, most: int = 6) -> Group:
    """Vehicles door to door or bumper to bumper, and at times someone beside them."""
    abreast, group, x = dice.chance(0.7), [], 0.0
    for _ in range(dice.randint(1, most)):
        label, shape = vehicle(dice, large)
        half = bounds(shape)[1]
        yaw = math.pi / 2 * abreast + dice.choice((0, math.pi)) + dice.within(0.03)
        group.append(Body(label, shape, x + half[int(abreast)], dice.within(0.25), 0, yaw))
        if dice.chance(0.12):
            y = dice.choice((-1, 1)) * (half[int(not abreast)] + dice.uniform(0.5, 0.8))
            group.append(loner(dice)[0].moved(group[-1].x, y))
        x += 2 * half[int(abreast)] + dice.uniform(0.25, 1.0)
    return group


def bystanding(dice: Dice) -> Group:
    """Someone right beside a shrub, a post or a stand."""
    other = dice.choice((shrubs, shrubs, posts, stand))(dice)[:1]
    return other + [body.moved(dice.uniform(0.55, 0.9), 0) for body in loner(dice)]


def potted(dice: Dice) -> Group:
    return [Body("clutter", furniture.plant(dice, dice.uniform(1.0, 2.1)))]


def litter(dice: Dice) -> Group:
    return [Body("clutter", roadside.street_clutter(dice), yaw=dice.within(0.5))]


_SMALL: dict[Callable[[Dice], Group], float] = {
    crowd: 2,
    loner: 2.5,
    bystanding: 1,
    posts: 2,
    stand: 3,
    shrubs: 2,
    planter: 1,
    blocks: 1,
    low_wall: 0.7,
    cycles: 1.2,
    potted: 0.5,
    litter: 2,
}


def anything_small(dice: Dice) -> Group:
    """Any of the groups that fit on a pavement or in a lobby."""
    return dice.choices(list(_SMALL), list(_SMALL.values()))[0](dice)


def indoors(group: Group) -> Group:
    """With the indoor model's classes, to which a car or a shrub is clutter."""
    labels = {"person": "person", "building": "wall", "fence": "wall"}
    return [replace(b, label=labels.get(b.label, "clutter"), kind=b.label) for b in group]
