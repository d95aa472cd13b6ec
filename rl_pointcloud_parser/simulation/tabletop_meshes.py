"""Scanned and modelled things for a table, from the meshes that are small enough to stand there."""

import math
from functools import cache
from pathlib import Path

import numpy as np

from .shapes import Dice, Shape, moved, rotation
from .tabletop_prints import ink, printed
from .varied.meshes import MeshLibrary, read_mesh

_LENGTHS = (0.035, 0.52)  # metres, of the longest side; less is lost in a camera's noise


def mesh_thing(path: Path) -> Shape:
    """A mesh as an upright thing. Its file's name decides its print, so it can be known again."""
    triangles = read_mesh(path)[1]
    # A scan may lie askew on its turntable, and its box would then be too large.
    corners, yaws = triangles.reshape(-1, 3), np.linspace(0, math.pi / 2, 30, endpoint=False)
    yaw = min(yaws, key=lambda yaw: np.ptp(rotation(yaw)[:2] @ corners.T, axis=1).prod())
    dice = Dice(path.stem)
    shape = moved([(triangles, ink(dice))], yaw=yaw)
    return printed(dice, shape) if dice.chance(0.7) else shape


@cache
def training_things(library: MeshLibrary) -> list[Shape]:
    """The library's `small` things and `goods` that suit a table. None of them is held out."""
    paths = [*library.files("small"), *library.files("goods")]
    return [
        mesh_thing(path)
        for path in paths
        if _LENGTHS[0] < np.ptp(read_mesh(path)[1], axis=(0, 1)).max() < _LENGTHS[1]
    ]
