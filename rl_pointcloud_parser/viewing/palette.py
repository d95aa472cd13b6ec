"""One colour for each class and each instance, the same in RViz, files and pictures."""

import colorsys
import math
import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

Colour = tuple[int, int, int]

NO_LABEL: Colour = (110, 110, 110)
SEARCHING, LOCKED = (255, 176, 48), (72, 240, 104)  # eye windows
_DISTINCT = 60  # the least distance between two colours that are told apart at a glance

# Background classes are muted, so that objects stand out against them.
_COLOURS: dict[str, Colour] = {
    "ceiling": (196, 210, 222),
    "floor": (132, 142, 164),
    "wall": (208, 198, 178),
    "beam": (176, 150, 240),
    "column": (150, 88, 220),
    "window": (96, 214, 246),
    "door": (176, 108, 56),
    "table": (250, 160, 44),
    "chair": (52, 132, 250),
    "sofa": (236, 104, 196),
    "bookcase": (72, 178, 92),
    "board": (240, 226, 74),
    "road": (122, 130, 156),
    "sidewalk": (190, 166, 196),
    "terrain": (164, 190, 112),
    "vegetation": (62, 154, 84),
    "building": (216, 188, 148),
    "fence": (176, 108, 56),
    "pole": (248, 226, 64),
    "car": (52, 142, 255),
    "large_vehicle": (156, 92, 240),
    "two_wheeler": (255, 146, 36),
    "person": (248, 56, 72),
    "clutter": (44, 198, 184),
    "unlabelled": NO_LABEL,
}


@lru_cache(maxsize=1024)
def class_colour(name: str) -> Colour:
    """Red, green and blue from 0 to 255.

    A user's own class gets one from its name, which no shipped class comes near.
    """
    if name in _COLOURS:
        return _COLOURS[name]
    code = zlib.crc32(name.encode())
    while True:
        colour = _from_hsv(
            code % 360 / 360, 0.4 + (code >> 12) % 7 / 10, 0.7 + (code >> 20) % 4 / 10
        )
        if all(math.dist(colour, taken) > _DISTINCT for taken in _COLOURS.values()):
            return colour
        code = zlib.crc32(name.encode(), code)


def class_colours(classes: Sequence[str]) -> np.ndarray:
    """(256, 3) uint8 table to index with labels; rows past `classes`, such as 255, are grey."""
    table = np.full((256, 3), NO_LABEL, np.uint8)
    for label, name in enumerate(classes):
        table[label] = class_colour(name)
    return table


def instance_colours(instances: np.ndarray) -> np.ndarray:
    """(N, 3) uint8 for (N,) ids: grey for 0, and hues far apart for ids close together."""
    return np.where((instances == 0)[:, None], np.array(NO_LABEL, np.uint8), _HUES[instances % 89])


def _from_hsv(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)


_HUES = np.array([_from_hsv(i * 0.618 % 1, 0.85 - i % 3 * 0.15, 1) for i in range(89)], np.uint8)
