"""True boxes, from the `boxes.tsv` beside a source's clouds."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..io.columns import plain_name
from ..io.sheets import read_sheet

_NEEDED = ("frame", "class", "x", "y", "l", "w", "yaw")
_BOX = ("x", "y", "z", "l", "w", "h", "yaw")


class Box(NamedTuple):
    """An object's class, its (7,) centre, size and yaw, and how many points show it."""

    label: str
    box: np.ndarray
    points: float
    score: float = 1.0


def read_boxes(cloud: Path, classes: Mapping[str, str | None]) -> list[Box]:
    """A cloud's rows of the table, less the names whose class is None. z and h may be NaN."""
    path = cloud.with_name("boxes.tsv")
    try:
        sheet = read_sheet(path, lambda names: set(_NEEDED) <= set(map(plain_name, names)))
        if not sheet.names:
            raise InputError(f"it needs a header row with {', '.join(_NEEDED)}")
        index = {plain_name(name): i for i, name in enumerate(sheet.names)}
        frames, names = (
            [str(cell).strip() for cell in sheet.columns[index[k]]] for k in _NEEDED[:2]
        )
        absent = np.full(len(frames), np.nan)
        boxes = np.array([sheet.numbers(index[k]) if k in index else absent for k in _BOX], float).T
        points = sheet.numbers(index["points"]) if "points" in index else [np.inf] * len(boxes)
        if not (whole := np.isfinite(boxes[:, [k in _NEEDED for k in _BOX]]).all(1)).all():
            raise InputError(f"line {sheet.lines[whole.argmin()]} lacks a number")
        if unknown := sorted(set(names) - set(classes)):
            raise InputError(f"the recipe's `boxes` lacks {unknown}: give each a class, or null")
    except (InputError, OSError) as error:
        raise InputError(f"cannot read the boxes in {path}: {error}") from error
    return [
        Box(label, box, count)
        for frame, name, box, count in zip(frames, names, boxes, points, strict=True)
        # A spreadsheet drops a frame's leading zeros.
        if frame.lstrip("0") == cloud.stem.lstrip("0") and (label := classes[name])
    ]
