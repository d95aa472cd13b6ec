"""Name the columns of a table that has no header, or refuse to where its values leave doubt."""

import logging

import numpy as np

from ..errors import InputError
from .columns import NAME_THEM, Columns

_LARGEST_COORDINATE, _HIGHEST = 1e8, 1e5  # metres, in any map projection
_LEAST_ROWS, _LEAST_TICKS = 3, 10  # that show a column to be whole numbers, or to be a clock

logger = logging.getLogger(__name__)


def name_columns(
    arrays: list[np.ndarray], given: tuple[str, ...] = (), intensity_first: bool = False
) -> Columns:
    """As `given`; or x y z, and then intensity and colour where their values tell.

    `intensity_first` says that the format puts intensity before colour, as PTS does.
    """
    if len(arrays) < max(len(given), 3):
        wanted = f"`columns` names {len(given)}" if given else "a point needs x, y and z"
        raise InputError(f"{wanted}, but rows have {len(arrays)} columns")
    names = [f"column_{index + 1}" for index in range(len(arrays))]
    names[: len(given) or 3] = given or "xyz"
    if given:
        return dict(zip(names, arrays, strict=True))
    if len(arrays) > 3 and (meaning := _other_meaning(arrays)):
        raise InputError(f"column 1 {meaning}, so it is not taken for x: {NAME_THEM}")
    starts = [start for start in (3, 4) if _is_colour(arrays[start : start + 3])]
    if len(starts) == 2 and not intensity_first:
        logger.warning("colour may begin in column 4 or 5, so it is not used: add a header row")
    elif starts:
        names[starts[-1] : starts[-1] + 3] = "red", "green", "blue"
    if len(arrays) in (4, 5) or names[4:5] == ["red"]:
        names[3] = "intensity"
    return dict(zip(names, arrays, strict=True))


def _other_meaning(arrays: list[np.ndarray]) -> str | None:
    """What the first of four or more columns plainly is, if that is no coordinate."""
    if not all(map(_is_numeric, arrays[:4])):
        return None if _is_numeric(arrays[0]) else "holds names"
    rows = np.stack(arrays[:4], axis=1)[:100_000].astype(np.float64)
    first, second, third, fourth = rows[np.isfinite(rows).all(axis=1)].T
    if len(first) < _LEAST_ROWS:
        return None
    steps, whole = np.diff(first), _is_whole(first)
    one_way = (steps > 0).all() or (steps < 0).all()
    if whole and len(first) > _LEAST_ROWS and one_way and np.median(np.abs(steps)) == 1:
        return "counts the rows"
    if all(
        len(np.unique(each)) <= len(each) / 2 for each in (first, second)
    ):  # a grid, whose x is regular too
        return None
    if whole and not any(map(_is_whole, (second, third, fourth))):
        return "holds only whole numbers, as a point's number does"
    if not ((steps >= 0).all() and len(ticks := steps[steps > 0])):
        return None
    # A cloud may be sorted by x, but it then rises unevenly, and its third column is a height.
    even = (
        len(ticks) >= _LEAST_TICKS
        and np.ptp(np.quantile(ticks, (0.2, 0.8))) < np.median(ticks) / 10
    )
    if (even and not whole) or first[0] > _LARGEST_COORDINATE or abs(third[0]) > _HIGHEST:
        return "only rises, as a time does"
    return None


def _is_whole(values: np.ndarray) -> bool:
    return bool((values % 1 == 0).all())


def _is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "fiu"


def _is_colour(arrays: list[np.ndarray]) -> bool:
    if len(arrays) < 3 or not all(map(_is_numeric, arrays)):
        return False
    values = np.stack(arrays, axis=1)
    if not ((values >= 0) & (values <= 65535)).all():
        return False
    if (values <= 1).all():
        return not np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01)  # normals
    return _is_whole(values)
