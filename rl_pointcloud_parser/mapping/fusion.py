"""Fold a scan's points into voxels: mean position and colour, label votes, and instances."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..cloud import INVALID, Cloud
from ..errors import InputError
from ..geometry.validity import is_valid_within
from ..geometry.voxels import key_at, key_step
from ..jit import helper, kernel
from .store import PAGE, TILE, TOP_LABELS, Store, probe

HIT = 16  # evidence that a scan gives to each voxel it hits
_MAX_EVIDENCE = 3 * HIT
_MEAN_OVER = 64  # points; older ones fade, so that a repainted wall changes colour
_SHARES = 1 / np.arange(_MEAN_OVER + 1, dtype=np.float32).clip(1)
_VOTE_DECAY = np.float32(0.95)  # at each new vote, so that a label can change
_FILLER = 1e12  # metres; a point further out is left out, and not refused as too far
_NEIGHBOUR_VOTE = 0.3  # beside a voxel's own
_STEPS = np.array([key_step(*step) for step in product((-1, 0, 1), repeat=3) if any(step)])


class Readings(NamedTuple):
    """What a cloud says about each point. An array that the cloud lacks is empty."""

    rgb: np.ndarray
    intensity: np.ndarray
    labels: np.ndarray
    instances: np.ndarray
    confidence: np.ndarray


def plain(values: np.ndarray, dtype: type) -> np.ndarray:
    """An array in one layout whatever the driver's, so that each kernel is compiled once."""
    return np.require(values, dtype, ("C", "A", "W"))


def readings_of(cloud: Cloud) -> Readings:
    """The cloud's colour and intensity, and its fields `label`, `instance` and `confidence`."""

    def column(values: np.ndarray | None, dtype: type, *width: int) -> np.ndarray:
        return np.zeros((0, *width), dtype) if values is None else plain(values, dtype)

    labels, instances, confidence = map(cloud.fields.get, ("label", "instance", "confidence"))
    if any(field is not None and field.ndim != 1 for field in (labels, instances, confidence)):
        raise InputError("label, instance and confidence must have one value for each point")
    if labels is not None and not ((labels >= 0) & (labels <= INVALID)).all():
        raise InputError(f"labels must be from 0 to 255, not {labels.min()} to {labels.max()}")
    return Readings(
        column(cloud.rgb, np.uint8, 3),
        column(cloud.intensity, np.float32),
        column(labels, np.uint8),
        column(instances, np.uint32),
        column(confidence, np.float32),
    )


@kernel
def transformed(xyz: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """(N, 3) points after a (4, 4) transform, with NaN for the invalid ones."""
    points = np.empty_like(xyz)
    for row in range(len(xyz)):
        x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        x = x if is_valid_within(x, y, z, _FILLER) else np.nan
        for k in range(3):
            along = transform[k, 0] * x + transform[k, 1] * y + transform[k, 2] * z
            points[row, k] = along + transform[k, 3]
    return points


@kernel
def select(
    points: np.ndarray, labels: np.ndarray, sensor: np.ndarray, max_range: float
) -> tuple[np.ndarray, np.ndarray]:
    """Valid rows within `max_range` of the sensor, and their keys: -1 where the grid has ended.

    Of consecutive points in one voxel, the middle one stands for all.
    """
    rows, keys = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    count = 0
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        range2 = (x - sensor[0]) ** 2 + (y - sensor[1]) ** 2 + (z - sensor[2]) ** 2
        if range2 <= max_range**2 and not (len(labels) and labels[row] == INVALID):
            rows[count], keys[count] = row, key_at(x, y, z)
            count += 1
    # With no branch, since where a run ends cannot be predicted.
    starts, runs = np.zeros(count + 1, np.int32), 0
    for i in range(1, count):
        starts[runs + 1] = i
        runs += keys[i] != keys[i - 1]
    runs += count > 0
    starts[runs] = count
    for run in range(runs):
        middle = (starts[run] + starts[run + 1] - run % 2) // 2  # of two middles, each in turn
        rows[run], keys[run] = rows[middle], keys[middle]
    return rows[:runs], keys[:runs]


@kernel
def fuse(
    store: Store,
    slots: np.ndarray,
    rows: np.ndarray,
    points: np.ndarray,
    readings: Readings,
    sensor: np.ndarray,
    scan: int,
    first_instance: int,
) -> None:
    """Add points to their voxels.

    Args:
        slots: (K,) the voxel for each of `rows`.
        rows: Rows of `points` and `readings`. Only the first K are added.
        points: (N, 3) in voxels, as is (3,) `sensor`.
        scan: The scan's number, from 1.
        first_instance: Added to each instance, to keep those of different trackers apart.
    """
    offsets, cells, pages = store.offsets, store.cells, store.pages
    rgb, intensity, labels, instances, confidence = readings
    for i in range(len(slots)):
        slot, row = np.uint32(slots[i]), np.uint64(rows[i])
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        cell = cells[slot]
        if cell.seen != scan:
            cell.seen = pages[pages[slot // PAGE].tile].seen = scan
            cell.evidence = min(cell.evidence + HIT, _MAX_EVIDENCE)
            cell.hits = min(cell.hits + 1, 255)
            range2 = (x - sensor[0]) ** 2 + (y - sensor[1]) ** 2 + (z - sensor[2]) ** 2
            cell.range = max(cell.range, min(np.sqrt(range2), 65535))
            # One vote a scan: its points err together, and a near scan has many more of them.
            if len(labels):
                instance = instances[row] if len(instances) else 0
                certainty = confidence[row] if len(confidence) else 1.0
                _vote(cell, labels[row], certainty, instance + first_instance if instance else 0)

        cell.points = min(cell.points + 1, _MEAN_OVER)
        share = _SHARES[cell.points]
        for k, along in enumerate((x, y, z)):
            offset = np.float32(along - np.floor(along / TILE) * TILE)
            offsets[slot, k] += share * (offset - offsets[slot, k])
        if len(intensity) and np.isfinite(intensity[row]):
            cell.intensity += share * (intensity[row] - cell.intensity)
        if len(rgb):
            cell.coloured = min(cell.coloured + 1, _MEAN_OVER)
            share = _SHARES[cell.coloured]
            for k in range(3):
                cell.colour[k] = (1 - share) * cell.colour[k] + share * 256 * rgb[row, k] + 0.5


@helper
def _vote(cell: np.record, label: int, certainty: float, instance: int) -> None:
    leader = cell.labels[0]
    cell.weight = cell.weight * _VOTE_DECAY + 1
    for k in range(TOP_LABELS):
        cell.votes[k] *= _VOTE_DECAY
    certainty = min(certainty, 1.0) if certainty > 0.01 else 0.01  # NaN too
    k = 0
    while k < TOP_LABELS - 1 and cell.labels[k] != label:
        k += 1
    votes = certainty + (cell.votes[k] if cell.labels[k] == label else 0)
    while k and votes > cell.votes[k - 1]:
        cell.votes[k], cell.labels[k] = cell.votes[k - 1], cell.labels[k - 1]
        k -= 1
    cell.votes[k], cell.labels[k] = votes, label
    if k == 0 and (instance or label != leader):
        cell.instance = instance


@kernel
def poll_neighbours(store: Store, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label and instance of each voxel once the 26 around it have voted too.

    A sparse sensor on the move seldom hits one voxel twice, but it does hit the next.
    """
    table, keys, cells = store.table, store.keys, store.cells
    labels, instances = np.empty(len(slots), np.uint8), np.empty(len(slots), np.uint32)
    votes, near = np.zeros(256), np.empty(27, np.int64)
    for i, slot in enumerate(slots):
        near[0], count = slot, 1
        for step in _STEPS:
            near[count] = table[probe(table, keys, keys[slot] + step)] - 1
            count += near[count] >= 0
        best = cells[slot].labels[0]
        for n in range(count):
            cell = cells[near[n]]
            for k in range(TOP_LABELS):
                votes[cell.labels[k]] += cell.votes[k] * (_NEIGHBOUR_VOTE if n else 1)
                best = cell.labels[k] if votes[cell.labels[k]] > votes[best] else best
        labels[i], instances[i] = best, 0
        for n in range(count - 1, -1, -1):  # its own instance comes last, and so wins
            cell = cells[near[n]]
            if cell.labels[0] == best and (cell.instance or n == 0):
                instances[i] = cell.instance
            for k in range(TOP_LABELS):
                votes[cell.labels[k]] = 0
    return labels, instances


@kernel
def instances_near(store: Store, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(N,) the instance of a voxel with the same label, at or beside each of (N, 3) points."""
    table, keys, cells = store.table, store.keys, store.cells
    found = np.zeros(len(points), np.uint32)
    for i in range(len(points)):
        key = key_at(points[i, 0], points[i, 1], points[i, 2])
        for k in range(-1, len(_STEPS) if key >= 0 else -1):
            slot = table[probe(table, keys, key + _STEPS[k] if k >= 0 else key)] - 1
            if slot >= 0 and cells[slot].instance and cells[slot].labels[0] == labels[i]:
                found[i] = cells[slot].instance
                break
    return found


@kernel
def slots_with_instances(store: Store) -> np.ndarray:
    """The slots of the voxels that belong to an object."""
    slots, count = np.empty(store.tally[0].voxels + 1, np.int32), 0
    for page in range(store.tally[0].pages):
        for slot in range(page * PAGE, page * PAGE + store.pages[page].fill):
            slots[count] = slot
            count += store.cells[slot].instance != 0
    return slots[:count].copy()
