"""What an eye window sees: the evidence in slabs across each face, and its inside from above."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...jit import fast_inline, kernel
from ...sparse.dispatch import as_array, call
from ...threads import SharedKernel
from ..box_codes import HEADING
from .evidence import Evidence, inside
from .windows import TURN, Windows

SAMPLES = 128  # at most, of a window's voxels, so that a large one costs no more to move
_WINDOWS_IN_A_PIECE = 32  # that a thread takes at a time
_LEAST_PROBABILITY = 0.03  # a window ignores the classes that its own voters find less likely
_SLABS = 6  # at each face, a unit thick: three inside, three outside
_INSIDE = 6 * _SLABS  # the first of the 4 x 4 bins that are seen from above
_TOTAL = _INSIDE + 16
_BINS = _TOTAL + 1
_SIDES = 4 * _SLABS
_FACTS = 6  # of a window, before its classes
BOX_INPUTS = _SIDES + 17  # the last of an observation, which format 1 lacks


def observation_width(object_classes: int) -> int:
    """The length of what `View.observe` gives."""
    return 2 * _BINS + 6 + _FACTS + object_classes + BOX_INPUTS


@dataclass
class View:
    """P pairs of a window and a voxel that it sees, window after window, along the Morton curve.

    Attributes:
        counts: (W,) pairs of each window.
        window: (P,) from 0 to W - 1.
        rows: (P,) of the evidence.
        offsets: (P, 3) voxels from the window's anchor.
        affinity: (P, 2) how alike the two are in class, and in the centre voted for, from 0 to 1.
        weights: (P, 2) evidence of the window's class, and of its very object; 0 if not sampled.
        facts: (W, 6 + J) what no move changes: scale, amount of evidence, and class.
        agreement: (W, 5) how well the voters agree on the heading, and on where the object is.
    """

    windows: Windows
    counts: Tensor
    window: Tensor
    rows: Tensor
    offsets: Tensor
    affinity: Tensor
    weights: Tensor
    facts: Tensor
    agreement: Tensor

    def beyond(self, states: Tensor) -> Tensor:
        """(P, 3) units by which each voxel lies outside its window along each of that one's axes,
        in (W, 7) states. All three are negative for a voxel inside."""
        ends, offsets, _, yaw, units, *_ = self._arrays
        return torch.from_numpy(call(_beyond, ends, offsets, yaw, units, states))

    def observe(self, states: Tensor, step: float) -> Tensor:
        """(W, observation_width) in (W, 7) states, before a move of `step` units."""
        out = states.new_zeros(len(states), observation_width(self.facts.shape[1] - _FACTS))
        call(_observe, len(states), _WINDOWS_IN_A_PIECE, self._arrays, states, float(step), out)
        return out

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        windows = self.windows
        clearance = (windows.anchors[:, 2] - windows.peaks.ground) / windows.units[:, 2]
        pairs = self.counts.cumsum(0), self.offsets, self.weights
        own = windows.yaw, windows.units, windows.start, clearance, self.facts, self.agreement
        return tuple(map(as_array, pairs + own))


def look_around(evidence: Evidence, windows: Windows) -> View:
    """Gather the evidence that W > 0 windows can reach, and sample it evenly along the curve."""
    peaks = windows.peaks
    counts, rows = inside(
        evidence, windows.low, windows.high, peaks.probabilities > _LEAST_PROBABILITY
    )
    voxels = evidence.xyz, evidence.centres, evidence.labels, evidence.objectness
    own = windows.anchors, peaks.centres, peaks.radii, peaks.probabilities
    *pairs, seen = map(torch.from_numpy, call(_pair_up, counts, rows, *voxels, *own))
    window, offsets, affinity, weights = pairs
    amounts = torch.cat([seen, peaks.voters[:, None]], 1).log1p() / 2 - 1.5
    heading = peaks.boxes[:, HEADING].reshape(-1, 2, 2).norm(dim=2) * 3 - 1.5
    vote_offset = (peaks.centres - peaks.xyz).abs() / windows.units
    return View(
        *(windows, counts, window, rows, offsets, affinity, weights),
        facts=torch.cat([windows.units.log(), amounts, peaks.probabilities * 3], 1),
        agreement=torch.cat([heading, vote_offset.log1p()], 1),
    )


@fast_inline
def _stride(count: int) -> int:
    return max((count + SAMPLES - 1) // SAMPLES, 1)


@kernel
def _pair_up(
    counts: np.ndarray,
    rows: np.ndarray,
    xyz: np.ndarray,
    votes: np.ndarray,
    labels: np.ndarray,
    objectness: np.ndarray,
    anchors: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    probabilities: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """A view's `window`, `offsets`, `affinity` and `weights`; and (W, 2) how much evidence each
    window sees of its very object, and of its class."""
    window, offsets = np.empty_like(rows), np.empty((len(rows), 3), np.float32)
    affinity, weights = np.empty((len(rows), 2), np.float32), np.zeros((len(rows), 2), np.float32)
    seen, first = np.empty((len(counts), 2), np.float32), 0
    for w, count in enumerate(counts):
        scale = 1 / (0.5 * radii[w] + 0.7) ** 2
        for p in range(first, first + count):
            i, miss = rows[p], 0.0
            for axis in range(3):
                offsets[p, axis] = xyz[i, axis] - anchors[w, axis]
                miss += (votes[i, axis] - centres[w, axis]) ** 2 * (1 if axis < 2 else 0.25)
            window[p], affinity[p, 0] = w, probabilities[w, labels[i]] * objectness[i]
            affinity[p, 1] = 1 / (1 + miss * scale) ** 2
        stride, of_class, own = _stride(count), 1e-3, 1e-3
        for p in range(first, first + count, stride):
            of_class, own = of_class + affinity[p, 0], own + affinity[p, 0] * affinity[p, 1]
        for p in range(first, first + count, stride):
            weights[p, 0] = affinity[p, 0] / (2 * own)
            weights[p, 1] = weights[p, 0] * affinity[p, 1]
        seen[w, 0], seen[w, 1], first = own * stride, of_class * stride, first + count
    return window, offsets, affinity, weights, seen


@fast_inline
def _frame(yaw: np.ndarray, units: np.ndarray, states: np.ndarray, w: int) -> tuple[float, ...]:
    """What `_depths` needs of a window's axes: their directions, over their units."""
    angle = yaw[w] + np.float32(TURN) * states[w, 6]
    cos, sin, x, y = np.cos(angle), np.sin(angle), units[w, 0], units[w, 1]
    return cos / x, sin / x, -sin / y, cos / y, np.float32(1) / units[w, 2]


@fast_inline
def _depths(
    offsets: np.ndarray, p: int, frame: tuple[float, ...], r: np.ndarray
) -> tuple[float, ...]:
    """Units from each of the six faces outward to a voxel, in the state `r`."""
    x = frame[0] * offsets[p, 0] + frame[1] * offsets[p, 1]
    y = frame[2] * offsets[p, 0] + frame[3] * offsets[p, 1]
    z = frame[4] * offsets[p, 2]
    return -x - r[0], -y - r[1], -z - r[2], x - r[3], y - r[4], z - r[5]


@kernel
def _beyond(
    ends: np.ndarray, offsets: np.ndarray, yaw: np.ndarray, units: np.ndarray, states: np.ndarray
) -> np.ndarray:
    out = np.empty_like(offsets)
    for w in range(len(ends)):
        frame, state = _frame(yaw, units, states, w), states[w]
        for p in range(ends[w - 1] if w else 0, ends[w]):
            depth = _depths(offsets, p, frame, state)
            for axis in range(3):
                out[p, axis] = max(depth[axis], depth[axis + 3])
    return out


@SharedKernel
def _observe(
    begin: int,
    stop: int,
    view: tuple[np.ndarray, ...],
    states: np.ndarray,
    step: float,
    observations: np.ndarray,
) -> None:
    ends, offsets, weights, yaw, units, start, clearance, facts, agreement = view
    for w in range(begin, stop):
        state, out = states[w], observations[w]
        bins, extents, rest = out[: 2 * _BINS], out[2 * _BINS :], out[-BOX_INPUTS + _SIDES :]
        tilts, frame = out[-BOX_INPUTS:], _frame(yaw, units, states, w)
        _fill_bins(offsets, weights, ends[w - 1] if w else 0, ends[w], frame, state, bins, tilts)
        for k in range(len(bins)):
            bins[k] = 3 * np.sqrt(bins[k])
        for k in range(_SIDES):
            tilts[k] *= 30
        for k in range(6):
            extents[k] = state[k] / 2 - 2
        for k in range(facts.shape[1]):
            extents[6 + k] = facts[w, k]
        for k in range(3):
            rest[k] = np.log((state[k] + state[k + 3]) * units[w, k]) - 2
        for k in range(7):
            rest[3 + k] = (state[k] - start[w, k]) / 2
        rest[10], rest[11] = 2 * np.tanh((clearance[w] - state[2]) / 3), step - 1
        for k in range(agreement.shape[1]):
            rest[12 + k] = agreement[w, k]


@kernel
def _fill_bins(
    offsets: np.ndarray,
    weights: np.ndarray,
    first: int,
    end: int,
    frame: tuple[float, ...],
    r: np.ndarray,
    bins: np.ndarray,
    tilts: np.ndarray,
) -> None:
    """Both weights in each bin; and in each side's slab, towards which end the evidence lies."""
    for p in range(first, end, _stride(end - first)):
        alike, own, depth = weights[p, 0], weights[p, 1], _depths(offsets, p, frame, r)
        beyond = (max(depth[0], depth[3]), max(depth[1], depth[4]), max(depth[2], depth[5]))
        along = (-depth[0] / (r[0] + r[3]), -depth[1] / (r[1] + r[4]))
        for face in range(6):
            if depth[face] > -3 and max(beyond[(face + 1) % 3], beyond[(face + 2) % 3]) <= 1:
                slab = math.ceil(min(depth[face], 3)) + 2
                bins[2 * (face * _SLABS + slab)] += alike
                bins[2 * (face * _SLABS + slab) + 1] += own
                if face % 3 < 2:
                    tilts[(face - face // 3) * _SLABS + slab] += own * (2 * along[1 - face % 3] - 1)
        if max(beyond) <= 0:
            cell = 4 * min(int(4 * along[0]), 3) + min(int(4 * along[1]), 3)
            for total in (_INSIDE + cell, _TOTAL):
                bins[2 * total] += alike
                bins[2 * total + 1] += own
