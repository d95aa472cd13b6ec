"""Many objects in one picture, each with a caption and a little of its surroundings."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..atomic import replacing
from .display import Display
from .palette import Colour
from .picture import BACKGROUND, INK, compose, render

_SIDE, _CAPTION, _COLUMNS = 200, 22, 8  # pixels, pixels, and tiles
_PLACE = 1000  # pixels high
_SURROUNDINGS = (84, 90, 104)
_MOST_POINTS = 6000  # of a tile's object, and of its surroundings


class Tile(NamedTuple):
    """The (N, 3) level points of an object and of a cloud `around` it, seen from a (3,) `eye`."""

    caption: str
    colour: Colour
    xyz: np.ndarray
    around: np.ndarray
    eye: np.ndarray


def save_contact_sheet(path: Path, tiles: Sequence[Tile], place: Display | None = None) -> None:
    """Write a PNG of at least one tile. Above them, a `place` has each caption's first word."""
    height, above = _SIDE + _CAPTION, 0 if place is None else _PLACE
    width = _SIDE * (_COLUMNS if place else min(len(tiles), _COLUMNS))
    image = Image.new("RGB", (width, above + height * math.ceil(len(tiles) / _COLUMNS)), BACKGROUND)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    if place is not None:
        picture, projection = compose(place, "", "", (width, above))
        marks, taken = ImageDraw.Draw(picture), [np.full(2, np.inf)]
        for tile in tiles:
            spot = (tile.xyz.mean(0) - place.origin) @ projection[:3] + projection[3]
            if np.abs(taken - spot).max(1).min() > _CAPTION:
                taken.append(spot)
                marks.text(
                    tuple(spot),
                    tile.caption.split()[0],
                    INK,
                    font,
                    "mm",
                    stroke_width=3,
                    stroke_fill=BACKGROUND,
                )
        image.paste(picture)
    for number, tile in enumerate(tiles):
        left, top = number % _COLUMNS * _SIDE, above + number // _COLUMNS * height
        image.paste(render(_shown(tile), 2 * _SIDE, 2 * _SIDE)[0].reduce(2), (left, top + _CAPTION))
        pen.text((left + 8, top + 6), tile.caption, INK, font)
    with replacing(path) as draft:
        image.save(draft)


def _shown(tile: Tile) -> Display:
    low, high = tile.xyz.min(0), tile.xyz.max(0)
    middle, margin = (low + high) / 2, (high - low).max() * np.array([0.3, 0.3, 0.15])
    near = tile.around[((tile.around > low - margin) & (tile.around < high + margin)).all(1)]
    parts = [each[:: len(each) // _MOST_POINTS + 1] for each in (tile.xyz, near)]
    rgb = np.repeat(np.array([tile.colour, _SURROUNDINGS], np.uint8), list(map(len, parts)), 0)
    x, y, _ = middle - tile.eye
    return Display(np.concatenate(parts) - middle, rgb, [], [], math.atan2(y, x), middle)
