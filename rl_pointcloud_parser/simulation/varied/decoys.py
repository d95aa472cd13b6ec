"""Things of the size of a person, a car or a lorry that are none. Each stands on the origin."""

import math

import numpy as np

from ..roadside import GREEN, GREY
from ..shapes import Dice, Shape, about, box, cushion, ellipsoid, leaves, loft, moved, rings, rod


def post(dice: Dice) -> Shape:
    """A bollard, a gatepost, a parking meter or a charging post."""
    height = dice.choice((dice.uniform(0.6, 1.2), dice.uniform(1.2, 2.1)))
    radius, paint = 0.03 + 0.22 * dice.random() ** 2, dice.paint(GREY)
    shape = rod((0, 0, 0), (0, 0, height), radius, paint, dice.uniform(0.7, 1), dice.choice((4, 8)))
    if dice.chance(0.2):
        shape += ellipsoid((0, 0, height), (1.5 * radius,) * 3, paint)
    elif dice.chance(0.25):
        head = about(dice.uniform(0.2, 0.6), height - 0.1)
        shape += box(about(dice.uniform(0.2, 0.45)), about(0.22), head, dice.paint())
    return shape


def tripod(dice: Dice) -> Shape:
    """With a board, an instrument or a lamp on top."""
    top, paint = dice.uniform(0.8, 1.6), dice.paint()
    hub, thickness = top * dice.uniform(0.4, 1), dice.uniform(0.012, 0.035)
    shape, spread = rod((0, 0, 0.8 * hub), (0, 0, top), 0.02, paint), dice.uniform(0.25, 0.55)
    for angle in np.arange(3) * math.tau / 3 + dice.random():
        foot = (spread * math.cos(angle), spread * math.sin(angle), 0)
        shape += rod(foot, (0, 0, hub), thickness, paint, 1, 4)
    if dice.chance(0.55):
        wide, tall = dice.uniform(0.35, 1.2), dice.uniform(0.4, 1.0)
        board = box(about(wide), about(0.02), about(tall), dice.paint(grain=0.8))
        return shape + moved(board, 0, 0.06, top, roll=dice.within(0.3))
    x, y, z = (dice.uniform(0.12, 0.4) for _ in range(3))
    return shape + cushion(about(x), about(y), (top, top + z), dice.paint())


def standing_sign(dice: Dice) -> Shape:
    """A folding board, a banner, or a notice on a stand."""
    wide, height, paint = about(dice.uniform(0.35, 1.0)), dice.uniform(1.0, 2.1), dice.paint()
    if dice.chance(0.3):
        leaf = box(wide, about(0.03), (-0.7 * height, 0), paint)
        return moved(leaf, z=0.68 * height, roll=0.25) + moved(leaf, z=0.68 * height, roll=-0.25)
    bottom = dice.choice((0.08, height * dice.uniform(0.4, 0.8)))
    shape = box(wide, about(dice.choice((0.02, 0.02, 0.2))), (bottom, height), paint)
    shape += rod((0, 0, 0), (0, 0, bottom), 0.025, paint)
    return shape + box(about(0.45), about(0.35), (0, 0.05), paint)


def coat_stand(dice: Dice) -> Shape:
    height, paint = dice.uniform(1.6, 1.95), dice.paint()
    shape = rod((0, 0, 0), (0, 0, height), 0.022, paint) + rod((0, 0, 0), (0, 0, 0.04), 0.2, paint)
    for turn in np.arange(4) * math.pi / 2:
        hook = rod((0, 0, height - 0.25), (0.2, 0, height - 0.05), 0.012, paint, 1, 3)
        if dice.chance(0.45):
            hem = height - dice.uniform(0.8, 1.3)
            outline = rings(6, [(0.1, 0.22, hem), (0.09, 0.19, height - 0.4), (0.02, 0.03, height)])
            hook += moved(loft(outline, dice.paint()), 0.14, 0, -0.08)
        shape += moved(hook, yaw=turn)
    return shape


def ladder(dice: Dice) -> Shape:
    height, paint = dice.uniform(1.1, 2.4), dice.paint(GREY)
    shape: Shape = []
    for y in about(0.5 * height):
        for x in about(0.5):
            shape += rod((x, y, 0), (0.7 * x, 0, height), 0.028, paint, 1, 4)
        for z in np.arange(0.25, height, 0.27):
            shape += box(about(0.42), about(0.08, y * (1 - z / height)), about(0.03, z), paint)
    return shape


def upright(dice: Dice) -> Shape:
    """A drum, a stack of boxes or tyres, a tall cone, a gas bottle or a furled parasol."""
    height, radius, paint = dice.uniform(0.7, 2.0), dice.uniform(0.12, 0.38), dice.paint()
    kind = dice.randrange(4)
    if kind == 0:
        cone = rod((0, 0, 0), (0, 0, min(height, 1.1)), 0.2, paint, 0.15, 7)
        return cone + box(about(0.45), about(0.45), (0, 0.05), paint)
    if kind == 1:
        outline = [(radius, radius, 0), (radius, radius, 0.85 * height), (0.05, 0.05, height)]
        return loft(rings(9, outline), paint)
    if kind == 2:
        furled = rod((0, 0, 0.9), (0, 0, height + 0.9), 0.6 * radius, paint, 0.2, 6)
        return furled + rod((0, 0, 0), (0, 0, 0.9), 0.03, paint)
    shape: Shape = []
    for z in np.arange(0, height, 0.35):
        crate = box(about(dice.uniform(0.3, 0.6)), about(2 * radius), (z, z + 0.35), dice.paint())
        shape += moved(crate, dice.within(0.05), dice.within(0.05), yaw=dice.within(0.3))
    return shape


def shrub(dice: Dice) -> Shape:
    """A clipped or a wild shrub, or a sapling, about as tall as a person."""
    height, radius = dice.uniform(1.0, 2.3), dice.uniform(0.2, 0.55)
    foliage = dice.paint(GREEN, depth=dice.uniform(0.02, 0.12), grain=0.35)
    stem = dice.choice((0.0, 0.1, dice.uniform(0.3, 0.6))) * height
    centre, radii = (0, 0, (height + stem) / 2), np.array([radius, radius, (height - stem) / 2])
    shape = rod((0, 0, 0), centre, dice.uniform(0.02, 0.06), dice.paint(), 1, 4)
    shape += ellipsoid(centre, dice.uniform(0.2, 0.95) * radii, foliage)
    return shape + leaves(dice, centre, radii, 160, dice.uniform(0.06, 0.14), foliage)


def container(dice: Dice) -> Shape:
    """A freight container or a site cabin, ribbed or plain."""
    length, height = dice.choice((3.0, 6.1, 6.1, 12.2)), dice.uniform(2.3, 2.9)
    paint, gap = dice.paint(), dice.choice((0.0, 0.0, 0.15))
    shape = box(about(length), about(2.4), (gap, height), paint)
    for x in np.arange(-length / 2, length / 2, 0.55) if dice.chance(0.6) else ():
        shape += box((x, x + 0.25), about(2.48), (0, height), paint)
    return shape


def shed(dice: Dice) -> Shape:
    """A shed, a kiosk, a garage or an open shelter."""
    x, y = about(dice.uniform(2, 8)), about(dice.uniform(1.5, 4))
    eaves, paint = dice.uniform(1.9, 3.2), dice.paint()
    gable = ((y[0] - 0.2, eaves), (0, eaves + dice.uniform(0.05, 0.9)), (y[1] + 0.2, eaves))
    roof = loft(np.array([[(1.05 * end, *corner) for corner in gable] for end in x]), dice.paint())
    if dice.chance(0.7):
        return roof + box(x, y, (-0.2, eaves), paint)
    panes = paint._replace(opacity=dice.uniform(0.1, 1))
    shape = roof + box(x, (y[1], y[1]), (0.15, eaves), panes)
    for end in x:
        shape += box((end, end), y, (0.15, eaves), panes)
        for side in y:
            shape += box(about(0.1, end), about(0.1, side), (0, eaves), paint)
    return shape


def wall(dice: Dice, length: float, height: float) -> Shape:
    """A wall with or without piers, or a hoarding on legs."""
    paint, thickness = dice.paint(), dice.uniform(0.05, 0.45)
    gap = dice.uniform(0.1, 0.35) * height if height > 1.8 and dice.chance(0.25) else -0.2
    shape = box(about(length), about(thickness), (gap, height), paint)
    if gap > 0 or dice.chance(0.4):
        for x in np.linspace(-length / 2, length / 2, 2 + int(length / 3)):
            shape += box(about(0.25, x), about(thickness + 0.15), (-0.2, height + 0.1), paint)
    return shape


def block(dice: Dice) -> Shape:
    """A kerb stone, a boulder or a concrete barrier."""
    length, paint = dice.uniform(0.6, 4), dice.paint(GREY)
    kind = dice.randrange(3)
    if kind == 0:
        solid = dice.choice((box, cushion))
        return solid(
            about(length), about(dice.uniform(0.2, 1.2)), (0, dice.uniform(0.12, 0.55)), paint
        )
    if kind == 1:
        radii = [dice.uniform(0.25, 0.8) for _ in range(3)]
        return ellipsoid((0, 0, 0.5 * radii[2]), np.array(radii) * (1.3, 1, 0.7), paint)
    top = dice.uniform(0.6, 1.1)
    outline = ((-0.3, 0), (-0.1, 0.4 * top), (-0.08, top), (0.08, top), (0.1, 0.4 * top), (0.3, 0))
    return loft(np.array([[(x, *corner) for corner in outline] for x in about(length)]), paint)


def stairs(dice: Dice, count: int) -> Shape:
    """Steps that rise towards -y."""
    wide, paint = about(dice.uniform(1.2, 5)), dice.paint(GREY)
    return [
        part
        for i in range(count)
        for part in box(wide, (-0.3 * count - 0.6, -0.3 * i), (0.17 * i, 0.17 * (i + 1)), paint)
    ]
