"""When each point of a sweep was taken. No two drivers agree on the name, the unit or the zero."""

import numpy as np

from ..cloud import Cloud, is_valid, spread_rows
from .columns import find

_NAMES = ("t", "time", "timestamp", "offsettime", "timeoffset", "times", "timestamps", "stamps")
_UNITS = (1.0, 1e-3, 1e-6, 1e-9)  # seconds
_SHORTEST, _LONGEST = 1e-6, 1.0  # seconds that a sweep may take
_USUAL_PERIOD, _SLOW_PERIOD = 0.1, 0.4  # seconds, for a sensor whose own is not known yet
_OVERRUN = 1.5  # periods that a sweep may take
_SAMPLE = 512


def time_field(cloud: Cloud) -> str | None:
    """The name of the field that holds the points' times."""
    return find(cloud.fields, _NAMES)


def point_times(cloud: Cloud, period: float | None = None) -> np.ndarray | None:
    """(N,) float32 seconds from the cloud's stamp, or None if no field gives a likely sweep.

    The unit is the largest in which the sweep fits the `period`, the seconds between clouds. A
    stray time, such as a zero among absolute ones, is interpolated from its neighbours'.
    """
    name = time_field(cloud)
    values = None if name is None else cloud.fields[name]
    if values is None or values.ndim != 1 or values.dtype.kind not in "fiu":
        return None
    rows = spread_rows(len(cloud), _SAMPLE)
    # Slots with no return may hold any time.
    few = np.sort(values[rows][is_valid(*cloud.xyz[rows].T)].astype(np.float64))
    if not len(few := few[np.isfinite(few)]):
        return None
    tail = len(few) // 10
    low, middle, high = few[tail], few[len(few) // 2], few[-1 - tail]
    stamp, span = (cloud.stamp or 0) * 1e-9, (high - low) / 0.8

    # Narrower types cannot hold a Unix time to better than a second.
    absolute = [u for u in _UNITS if abs(middle * u - stamp) < _LONGEST < stamp]
    on_header_clock = values.itemsize == 8 and bool(absolute)
    unit = absolute[0] if on_header_clock else _unit(span, max(-low, high), period)
    if not _SHORTEST <= span * unit <= _OVERRUN * _LONGEST:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        times = ((values - middle) * unit).astype(np.float32)
    sound = np.abs(times) <= _OVERRUN * max(span * unit, min(period or _USUAL_PERIOD, _LONGEST))
    if not sound.all():
        times[~sound] = np.interp(np.flatnonzero(~sound), np.flatnonzero(sound), times[sound])
    if on_header_clock:
        return times + np.float32(middle * unit - stamp)
    if abs(middle * unit) <= _LONGEST:  # already from the stamp
        return times + np.float32(middle * unit)
    return times - times.min()  # on another clock; such drivers stamp the first point


def _unit(span: float, largest: float, period: float | None) -> float:
    """Seconds in one unit of times that cover `span` and are up to `largest` in size."""
    longest = _OVERRUN * min(period or _SLOW_PERIOD, _LONGEST)
    if span > longest and largest <= 1:  # shares of the sweep, from 0 to 1
        return period or _USUAL_PERIOD
    return next((unit for unit in _UNITS if span * unit <= longest), _UNITS[-1])
