"""What an eye window sees: the evidence in slabs across each face, and its inside from above."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...sparse.dispatch import call
from ...sparse.rows import sum_rows
from ...threads import SharedKernel
from ..box_codes import HEADING
from .evidence import WINDOWS_IN_A_PIECE, Evidence, inside
from .windows import Windows, turned

SAMPLES = 128  # at most, of a window's voxels, so that a large one costs no more to move
_LEAST_PROBABILITY = 0.03  # a window ignores the classes that its own voters find less likely
_SLABS = 6  # at each face, a unit thick: three inside, three outside
_INSIDE = 6 * _SLABS  # the first of the 4 x 4 bins that are seen from above
_TOTAL = _INSIDE + 16
_BINS = _TOTAL + 1
_SIDES = 4 * _SLABS
BOX_INPUTS = _SIDES + 17  # the last of an observation, which format 1 lacks


def observation_width(object_classes: int) -> int:
    """The length of what `View.observe` gives."""
    return 2 * _BINS + 6 + 6 + object_classes + BOX_INPUTS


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

    def depths(self, states: Tensor) -> Tensor:
        """(P, 6) units from each face outward to each voxel, in (W, 7) states."""
        cos, sin = self.windows.axes(states).T
        frames = torch.cat([cos[:, None], -sin[:, None], self.windows.units, states[:, :6]], 1)
        back, units, extents = frames.index_select(0, self.window).split([2, 3, 6], 1)
        local = turned(self.offsets, back) / units
        return torch.cat([-local, local], 1) - extents

    def observe(self, states: Tensor, step: float) -> Tensor:
        """(W, observation_width) in (W, 7) states, before a move of `step` units."""
        windows, extents = self.windows, states[:, :6]
        bins = states.new_zeros(len(states), 2 * _BINS + _SIDES)
        pairs = self.counts.cumsum(0), self.offsets, self.weights
        frames = windows.axes(states), windows.units, states
        call(_fill_bins, len(states), WINDOWS_IN_A_PIECE, *pairs, *frames, bins)
        amounts, tilts = bins.split([2 * _BINS, _SIDES], 1)
        bottom = (windows.anchors[:, 2] - windows.peaks.ground) / windows.units[:, 2] - states[:, 2]
        return torch.cat(
            [
                *(amounts.sqrt() * 3, extents / 2 - 2, self.facts, tilts * 30),
                ((extents[:, :3] + extents[:, 3:]) * windows.units).log() - 2,
                (states - windows.start) / 2,
                (bottom[:, None] / 3).tanh() * 2,
                torch.full_like(bottom[:, None], step - 1),
                self.agreement,
            ],
            1,
        )


def look_around(evidence: Evidence, windows: Windows) -> View:
    """Gather the evidence that W > 0 windows can reach, and sample it evenly along the curve."""
    peaks = windows.peaks
    wanted = peaks.probabilities > _LEAST_PROBABILITY
    counts, rows = inside(evidence, windows.low, windows.high, wanted)
    window = torch.repeat_interleave(counts, output_size=len(rows))

    alike = peaks.probabilities.take(window * wanted.shape[1] + evidence.labels.take(rows))
    alike *= evidence.objectness.take(rows)
    miss = evidence.centres.index_select(0, rows) - peaks.centres.index_select(0, window)
    x, y, z = miss.square().unbind(1)
    agrees = (1 + (x + y + z / 4) / (0.5 * peaks.radii + 0.7).square().take(window)) ** -2

    stride = (counts + SAMPLES - 1) // SAMPLES
    place = torch.arange(len(rows)) - (counts.cumsum(0) - counts).take(window)
    sampled = alike * (place % stride.take(window) == 0)
    weights = torch.stack([sampled, sampled * agrees], 1)
    of_class, own = (sum_rows(weights, window, len(windows)).float() + 1e-3).unbind(1)
    amounts = torch.stack([own * stride, of_class * stride, peaks.voters], 1).log1p() / 2 - 1.5
    heading = peaks.boxes[:, HEADING].view(-1, 2, 2).norm(dim=2) * 3 - 1.5
    vote_offset = (peaks.centres - peaks.xyz).abs() / windows.units
    return View(
        *(windows, counts, window, rows),
        offsets=evidence.xyz.index_select(0, rows) - windows.anchors.index_select(0, window),
        affinity=torch.stack([alike, agrees], 1),
        weights=weights / (2 * own).take(window)[:, None],
        facts=torch.cat([windows.units.log(), amounts, peaks.probabilities * 3], 1),
        agreement=torch.cat([heading, vote_offset.log1p()], 1),
    )


@SharedKernel
def _fill_bins(
    start: int,
    stop: int,
    ends: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    axes: np.ndarray,
    units: np.ndarray,
    states: np.ndarray,
    bins: np.ndarray,
) -> None:
    for w in range(start, stop):
        r, out, cos, sin = states[w], bins[w], axes[w, 0], axes[w, 1]
        first = ends[w - 1] if w else 0
        for p in range(first, ends[w], max((ends[w] - first + SAMPLES - 1) // SAMPLES, 1)):
            alike, own = weights[p, 0], weights[p, 1]
            x = (cos * offsets[p, 0] + sin * offsets[p, 1]) / units[w, 0]
            y = (cos * offsets[p, 1] - sin * offsets[p, 0]) / units[w, 1]
            z = offsets[p, 2] / units[w, 2]
            depth = (-x - r[0], -y - r[1], -z - r[2], x - r[3], y - r[4], z - r[5])
            beyond = (max(depth[0], depth[3]), max(depth[1], depth[4]), max(depth[2], depth[5]))
            along = ((x + r[0]) / (r[0] + r[3]), (y + r[1]) / (r[1] + r[4]))
            for face in range(6):
                if depth[face] > -3 and max(beyond[(face + 1) % 3], beyond[(face + 2) % 3]) <= 1:
                    slab = math.ceil(min(depth[face], 3)) + 2
                    out[2 * (face * _SLABS + slab)] += alike
                    out[2 * (face * _SLABS + slab) + 1] += own
                    if face % 3 < 2:
                        side = (face - face // 3) * _SLABS + slab
                        out[2 * _BINS + side] += own * (2 * along[1 - face % 3] - 1)
            if max(beyond) <= 0:
                cell = 4 * min(int(4 * along[0]), 3) + min(int(4 * along[1]), 3)
                for total in (_INSIDE + cell, _TOTAL):
                    out[2 * total] += alike
                    out[2 * total + 1] += own
