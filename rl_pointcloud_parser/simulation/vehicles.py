"""Cars, lorries, buses and two-wheelers. They head along +x, with the origin under the middle."""

import math
from collections.abc import Sequence

import numpy as np

from .people import person
from .shapes import Dice, Shape, about, box, cushion, loft, moved, rod, stretched

_TYRE = (0.08, 0.08, 0.08)

# Length, height, and the shares of the length at which the rear window starts and ends and the
# windscreen starts and ends.
_Style = tuple[float, float, tuple[float, float, float, float]]
_CARS = (
    (4.65, 1.45, (0.13, 0.3, 0.56, 0.75)),  # saloon
    (4.1, 1.48, (0.02, 0.15, 0.56, 0.78)),  # hatchback
    (3.4, 1.5, (0.02, 0.1, 0.58, 0.82)),  # city car
    (4.7, 1.5, (0.02, 0.12, 0.56, 0.74)),  # estate
    (4.6, 1.72, (0.02, 0.11, 0.58, 0.74)),  # off-roader
    (4.85, 1.9, (0.01, 0.05, 0.68, 0.86)),  # van
)
_PICKUP = (5.7, 1.9, (0.35, 0.38, 0.63, 0.77))


def car(dice: Dice, style: _Style | None = None) -> Shape:
    length, height, (back, roof, screen, bonnet) = style or dice.choice(_CARS)
    length, height = length * dice.uniform(0.93, 1.07), height * dice.uniform(0.95, 1.05)
    half = 0.55 + 0.075 * length + dice.within(0.04)
    sill, belt = dice.uniform(0.17, 0.28), height * dice.uniform(0.58, 0.66)
    paint = dice.paint(reflectivity=0.01 + 0.6 * dice.random() ** 2)
    glass = dice.paint((0.1, 0.13, 0.16), reflectivity=0.04, opacity=dice.uniform(0.1, 0.7))

    def hull(*sections: tuple[float, float, float, float], tuck: float = 0.88) -> np.ndarray:
        return _sections([((at - 0.5) * length, half * w, *z) for at, w, *z in sections], tuck)

    nose = belt * dice.uniform(0.72, 0.9)
    body = hull(
        (0, 0.75, sill + 0.2, belt * 0.85),
        (0.05, 0.95, sill + 0.08, belt),
        (0.25, 1, sill, belt),
        (bonnet, 1, sill, belt),
        (0.94, 0.93, sill, nose),
        (1, 0.62, sill + 0.08, nose - 0.14),
    )
    cabin = hull(
        (back, 0.84, belt - 0.05, belt),
        (roof, 0.92, belt - 0.05, height - 0.05),
        (screen, 0.92, belt - 0.05, height - 0.05),
        (bonnet, 0.86, belt - 0.05, belt),
        tuck=0.78,
    )
    top = hull(
        (roof - 0.02, 0.72, height - 0.12, height - 0.05),
        ((roof + screen) / 2, 0.8, height - 0.12, height),
        (screen + 0.02, 0.72, height - 0.12, height - 0.05),
    )
    shape = loft(body, paint) + loft(cabin, paint if height > 1.8 and dice.chance(0.4) else glass)
    shape += loft(top, paint)
    for y in (-half, half):
        for low, high in ((back, roof), (screen - 0.11, screen - 0.11), (bonnet, screen)):
            foot, head = (low - 0.5) * length, (high - 0.5) * length
            shape += rod((foot, 0.88 * y, belt), (head, 0.74 * y, height - 0.08), 0.06, paint, 1, 3)
        shape += box(
            about(0.2, (screen - 0.62) * length),
            about(0.45, y / 2),
            (belt, belt + 0.25),
            dice.paint(_TYRE),
        )
    plate = dice.paint((0.9, 0.9, 0.85), reflectivity=dice.uniform(0.5, 1))
    shape += box(about(length + 0.02), about(0.5), about(0.11, sill + 0.28), plate)
    return shape + _wheels(dice, (-0.3 * length, 0.31 * length), half, 0.14 + 0.12 * height)


def any_car(dice: Dice) -> Shape:
    """From a two-seater to a big off-roader; some are so dark that they return little."""
    length, height, windows = dice.choice((*_CARS, *_CARS[:2], _CARS[4]))
    length = min(max(length * dice.uniform(0.84, 1.08), 2.7), 5.0)
    (body, paint), *rest = car(dice, (length, height * dice.uniform(0.95, 1.04), windows))
    if dice.chance(0.15):
        paint = paint._replace(reflectivity=dice.uniform(0.001, 0.008))
    return stretched([(body, paint), *rest], (1, dice.uniform(0.93, 1.07), 1))


def van(dice: Dice) -> Shape:
    """A delivery van or a camper, which is too tall for a car."""
    return car(dice, (dice.uniform(5.4, 7), dice.uniform(2.35, 2.8), (0.005, 0.02, 0.76, 0.88)))


def large_vehicle(dice: Dice) -> Shape:
    """A bus, a box lorry, an articulated lorry, a tanker, an open lorry or a pickup."""
    if dice.chance(0.15):
        return car(dice, _PICKUP)
    kind = dice.choice(("bus", "bus", "box", "box", "articulated", "tanker", "open"))
    length = dice.uniform(*{"bus": (8, 13), "articulated": (12, 16.5)}.get(kind, (5.2, 9.5)))
    half, height = min(0.8 + length / 20, 1.27), min(2.1 + length / 10, 3.7) + dice.within(0.3)
    rear, front, wide = -length / 2, length / 2, about(2 * half)
    paint, load = dice.paint((0.9, 0.9, 0.9)), dice.paint((0.85, 0.85, 0.85))
    glass = dice.paint((0.1, 0.13, 0.16), reflectivity=0.05, opacity=dice.uniform(0.25, 0.9))
    cab, roof = (rear, height) if kind == "bus" else (front - 2, dice.uniform(0.7, 0.9) * height)
    belt, eaves = 0.5 * roof, 0.84 * roof
    rake = dice.uniform(0.05, 0.3 if kind == "bus" else 0.9)
    shape = _wheels(dice, (rear + 0.22 * length, front - 1.4), half, 0.3 + length / 60)
    lower = [
        (cab, half, 0.35, belt),
        (front - 0.3, half, 0.35, belt),
        (front, half * 0.85, 0.4, belt),
    ]
    shape += loft(_sections(lower, 0.98), paint)
    upper = [
        (cab, half, belt, eaves),
        (front - rake, half, belt, eaves),
        (front, half * 0.85, belt, belt),
    ]
    shape += loft(_sections(upper, 0.96), glass)
    shape += loft(_sections([(x, half, eaves, roof) for x in (cab, front - rake)], 0.85), paint)
    for x in np.arange(cab + 0.1, front - rake, 1.45):
        shape += box(about(0.16, x), wide, (belt, eaves), paint)
    if kind == "bus":
        return shape
    bed, deck = (rear, cab - dice.uniform(0.1, 0.5)), dice.uniform(0.8, 1.2)
    shape += box((rear, cab), about(1.2), (0.45, deck), dice.paint(_TYRE))
    if kind == "articulated":
        shape += _wheels(dice, (rear + 0.22 * length - 1.3, cab - 1.8), half, 0.52)
    if kind == "tanker":
        return shape + rod((rear, 0, deck + half), (bed[1], 0, deck + half), half, load, 1, 10)
    if kind != "open":
        return shape + box(bed, wide, (deck, height), load)
    shape += box(bed, wide, (deck, deck + dice.uniform(0.2, 1.0)), load)
    return shape + cushion(
        about(2, sum(bed) / 2), about(1.6), (deck, deck + dice.uniform(0.3, 1.6)), paint
    )


def two_wheeler(dice: Dice, ridden: bool) -> Shape:
    """A bicycle, a scooter or a motorcycle. A rider counts as a part of it."""
    paint, tyre = dice.paint(), dice.paint(_TYRE)
    motor = dice.chance(0.5)
    base, radius = dice.uniform(0.52, 0.58) + 0.15 * motor, dice.uniform(0.3, 0.35) - 0.05 * motor
    seat, bar = dice.uniform(0.85, 1.0) - 0.12 * motor, dice.uniform(0.95, 1.15)
    stem = (base - 0.22, 0, bar)
    shape = rod((base, 0, radius), stem, 0.03 + 0.04 * motor, paint)
    shape += box(about(0.05, stem[0]), about(dice.uniform(0.5, 0.75)), about(0.05, bar), paint)
    for x in (-base, base):
        if motor:
            shape += rod((x, -0.07, radius), (x, 0.07, radius), radius, tyre, 1, 8)
        else:
            spokes = tyre._replace(opacity=0.3)
            shape += rod((x, -0.02, radius), (x, 0.02, radius), radius, spokes, 1, 8)
    if motor:
        wide = about(dice.uniform(0.35, 0.55))
        shape += cushion((-base - 0.2, 0.1), wide, (0.35, seat), paint)
        shape += cushion((-0.2, base - 0.2), wide, (0.18, dice.choice((0.35, seat + 0.1))), paint)
        shape += cushion((base - 0.35, base), wide, (0.5, bar + dice.uniform(-0.1, 0.25)), paint)
    else:
        crank, saddle, hub = (-0.1, 0, 0.28), (-0.25, 0, seat), (-base, 0, radius)
        for ends in ((crank, saddle), (crank, stem), (saddle, stem), (hub, saddle), (hub, crank)):
            shape += rod(*ends, 0.028, paint, 1, 3)
        shape += box(about(0.26, -0.27), about(0.15), about(0.06, seat), tyre)
    if dice.chance(0.3):
        shape += cushion(
            about(0.38, -base - 0.05), about(0.4), about(0.3, seat + 0.1), dice.paint()
        )
    if ridden:
        return shape + moved(person(dice, "ride", seat=seat), -0.25)
    return moved(shape, roll=dice.within(0.18))


def _sections(sections: Sequence[tuple[float, ...]], tuck: float) -> np.ndarray:
    """Six-sided cross-sections, from (x, half width, bottom, top), that narrow at the top."""
    x, half, bottom, top = np.array(sections).T[..., None]
    y = half * (0.96, 1, tuck, -tuck, -1, -0.96)
    z = bottom + (top - bottom) * (0, 0.65, 1, 1, 0.65, 0)
    return np.stack([x + 0 * y, y, z], -1)


def _wheels(dice: Dice, axles: tuple[float, ...], half: float, radius: float) -> Shape:
    tyre = dice.paint(_TYRE)
    hub = radius * math.cos(math.pi / 8)
    return [
        part
        for x in axles
        for y in (-half, half - 0.24)
        for part in rod((x, y, hub), (x, y + 0.24, hub), radius, tyre, 1, 8)
    ]
