"""Print labels, bands and pictures on a shape, so that an edge in colour is seldom a thing's edge.

A print is made of parts of the shape, one to a colour, so it turns and moves with the shape.
"""

import colorsys

import numpy as np

from .shapes import Dice, Material, Shape, bounds


def ink(dice: Dice) -> Material:
    """A colour of packaging: white, black, or any strong one."""
    kind = dice.random()
    saturation = dice.uniform(0, 0.12) if kind < 0.3 else dice.uniform(0.25, 0.95)
    value = dice.uniform(0.05, 0.25) if 0.22 < kind < 0.36 else dice.uniform(0.45, 1)
    red, green, blue = colorsys.hsv_to_rgb(dice.random(), saturation, value)
    return dice.paint()._replace(red=red, green=green, blue=blue)


def printed(dice: Dice, shape: Shape, detail: float = 0.02) -> Shape:
    """The shape's surface in 2 to 6 colours, with triangles at most `detail` metres long."""
    triangles = _split(np.concatenate([part for part, _ in shape]), detail)
    low, high = bounds(shape)
    spots = (triangles.mean(1) - low) / np.maximum(high - low, 1e-6)
    inks = [ink(dice) for _ in range(dice.randint(2, 6))]
    colour = np.zeros(len(triangles), int)
    for _ in range(dice.randint(2, 7)):
        # A band goes all round, like the seam between two things; a panel is bounded twice.
        inside = np.ones(len(triangles), bool)
        for axis in dice.sample(range(3), dice.choice((1, 2, 2))):
            inside &= np.abs(spots[:, axis] - dice.random()) < dice.uniform(0.06, 0.4)
        if dice.chance(0.4):  # a picture, or writing
            waves = dice.arrays.normal(0, dice.uniform(4, 20), (3, 4))
            colour[inside] = (np.sin(spots[inside] @ waves).sum(1) + 4).astype(int) % len(inks)
        else:
            colour[inside] = dice.randrange(1, len(inks))
    return [(triangles[colour == index], inks[index]) for index in np.unique(colour)]


def _split(triangles: np.ndarray, longest: float) -> np.ndarray:
    """(T, 3, 3) triangles halved across their longest edges until none is over `longest`."""
    done = []
    while len(triangles):
        edges = triangles - triangles[:, (1, 2, 0)]
        lengths = np.einsum("ijk,ijk->ij", edges, edges)
        large = lengths.max(1) > longest**2
        done.append(triangles[~large])
        order = (lengths[large].argmax(1) + np.arange(3)[:, None]) % 3
        a, b, c = triangles[np.flatnonzero(large), order]
        middle = (a + b) / 2
        triangles = np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])
    return np.concatenate(done)
