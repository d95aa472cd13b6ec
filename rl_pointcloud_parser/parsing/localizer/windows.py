"""Eye windows: upright boxes that start on the peaks of the CNN's Hough votes, and then move."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...jit import kernel
from ...sparse.dispatch import call
from ...sparse.grid import pyramid, voxelise
from ..box_codes import decode_boxes
from .evidence import Evidence

TURN = 0.05  # radians; a unit of heading
_UNIT_SHARE, _LEAST_UNIT = 0.04, 0.25  # a unit of length is this share of a side, plus voxels
_REACH = 4.5  # units beyond its first box that a window sees
_VOTERS_REACH = 2.2  # standard deviations of its voters that it sees in any case
_MOST_LAYERS = 4096  # cells along z that one class's votes take


@dataclass
class Peaks:
    """The means over the voters of W peaks. Lengths are in voxels.

    Attributes:
        xyz: (W, 3) their position.
        variance: (W, 3) of that about `centres`.
        centres: (W, 3) their vote.
        boxes: (W, BOX_WIDTH) the code of the box that they propose.
        ground: (W,) z of the ground under them.
        probabilities: (W, J) of each object class.
        voters: (W,) how many they are.
    """

    xyz: Tensor
    variance: Tensor
    centres: Tensor
    boxes: Tensor
    ground: Tensor
    probabilities: Tensor
    voters: Tensor

    def take(self, which: Tensor) -> "Peaks":
        """These peaks alone."""
        return Peaks(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def radii(self) -> Tensor:
        """(W,) the voters' horizontal spread."""
        return self.variance[:, :2].sum(1).sqrt()


@dataclass
class Windows:
    """W windows, one on each peak. Lengths are in voxels.

    A window's state is 7 numbers of units: from its anchor to each of its faces -x, -y, -z, +x, +y
    and +z (its extents), and how far it has turned about the anchor.

    Attributes:
        anchors: (W, 3).
        yaw: (W,) radians, before any turn.
        units: (W, 3) along its own axes.
        start: (W, 7) its first state.
        low, high: (W, 3) corners of the space that it sees.
    """

    peaks: Peaks
    anchors: Tensor
    yaw: Tensor
    units: Tensor
    start: Tensor
    low: Tensor
    high: Tensor

    def __len__(self) -> int:
        return len(self.anchors)

    def axes(self, states: Tensor) -> Tensor:
        """(..., W, 2) cosine and sine of the heading in (..., W, 7) states."""
        yaw = self.yaw + TURN * states[..., 6]
        return torch.stack([yaw.cos(), yaw.sin()], -1)

    def boxes(self, states: Tensor) -> Tensor:
        """(..., W, 7) centre, size and yaw in (..., W, 7) states."""
        below, above = states[..., :3] * self.units, states[..., 3:6] * self.units
        centres = self.anchors + turned((above - below) / 2, self.axes(states))
        return torch.cat([centres, below + above, self.yaw[:, None] + TURN * states[..., 6:]], -1)


class Schedule(NamedTuple):
    """How a model's windows start and move.

    Attributes:
        open: Puts a window on each peak.
        steps: Units that a face or the heading goes, in each move.
    """

    open: Callable[[Peaks], Windows]
    steps: tuple[float, ...]


def turned(xyz: Tensor, axes: Tensor) -> Tensor:
    """(..., 3) vectors turned about z by the angle whose cosine and sine are (..., 2) `axes`."""
    (x, y, z), (cos, sin) = xyz.unbind(-1), axes.unbind(-1)
    return torch.stack([cos * x - sin * y, sin * x + cos * y, z], -1)


def open_on_boxes(peaks: Peaks) -> Windows:
    """Each window starts as the box that its voters propose."""
    centres, sizes, yaw = decode_boxes(peaks.boxes)
    units = _UNIT_SHARE * sizes + _LEAST_UNIT
    extents = (sizes / (2 * units)).clamp(min=1)
    start = torch.cat([extents, extents, torch.zeros_like(yaw)[:, None]], 1)
    (x, y, z), cos, sin = ((extents + _REACH) * units).unbind(1), yaw.cos().abs(), yaw.sin().abs()
    half = torch.stack([cos * x + sin * y, sin * x + cos * y, z], 1)
    spread = _VOTERS_REACH * peaks.variance.sqrt() + 1
    low, high = (
        (centres - half).minimum(peaks.xyz - spread),
        (centres + half).maximum(peaks.xyz + spread),
    )
    return Windows(peaks, centres, yaw, units, start, low, high)


CLOSING_IN = Schedule(open_on_boxes, steps=(1.8, 1.1, 0.7, 0.4))


def find_peaks(
    evidence: Evidence, vote_cells: Sequence[float], min_voters: int
) -> tuple[Peaks, Tensor]:
    """The peaks of votes that at least `min_voters` voxels climb to.

    Args:
        vote_cells: For each object class, the voxels across a cell in which votes are counted.

    Returns:
        Those, and the (E,) peak that each voxel of evidence voted for; -1 for none.
    """
    voters = (evidence.objectness > 0.5).nonzero()[:, 0]
    peak = _climb(evidence, voters, vote_cells) if len(voters) else voters
    parts = [evidence.centres, evidence.boxes, evidence.ground[:, None], evidence.probabilities]
    found = call(_pool, evidence.xyz, torch.cat(parts, 1), voters, peak, min_voters)
    xyz, variance, means, counts, home = map(torch.from_numpy, found)
    centres, boxes, ground, probabilities = means.split([part.shape[1] for part in parts], 1)
    variance += (centres - xyz).square()
    return Peaks(xyz, variance, centres, boxes, ground[:, 0], probabilities, counts), home


def _climb(evidence: Evidence, voters: Tensor, sides: Sequence[float]) -> Tensor:
    """(V,) number of the peak that lies uphill from each vote, among the votes of its class."""
    sizes = np.array(sides, np.float32)
    votes = voxelise(
        torch.from_numpy(call(_vote_cells, evidence.centres, evidence.labels, voters, sizes))
    )
    uphill = call(_uphill, pyramid(votes.keys, 1)[0].neighbours, votes.counts)
    return torch.from_numpy(uphill).take(votes.inverse)


@kernel
def _vote_cells(
    centres: np.ndarray, labels: np.ndarray, voters: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """(V, 3) cells, in which the classes lie one above another, apart."""
    cells, low = np.empty((len(voters), 3), np.float32), np.full(3, np.inf, np.float32)
    tall = 3 * sides.max()  # height is what a partly seen object's voxels least agree on
    for n, i in enumerate(voters):
        for axis in range(3):
            cells[n, axis] = np.floor(centres[i, axis] / (sides[labels[i]] if axis < 2 else tall))
            low[axis] = min(low[axis], cells[n, axis])
    cells -= low
    layers = min(cells[:, 2].max() + 1, _MOST_LAYERS)
    for n, i in enumerate(voters):
        cells[n, 2] = int(cells[n, 2]) % _MOST_LAYERS + labels[i] * (layers + 1)
    return cells


@kernel
def _uphill(neighbours: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(C,) the cell that each reaches in 16 steps to the densest neighbour. Later rows win ties."""
    rank, uphill = 2 * counts, np.arange(len(counts))
    for cell in range(len(counts)):
        for other in neighbours[cell]:
            rank[cell] += counts[other] if other >= 0 else 0
    rank = rank * len(counts) + uphill
    for cell in range(len(counts)):
        for other in neighbours[cell]:
            if other >= 0 and rank[other] > rank[uphill[cell]]:
                uphill[cell] = other
    for _ in range(4):
        uphill = uphill[uphill]
    return uphill


@kernel
def _pool(
    xyz: np.ndarray, values: np.ndarray, voters: np.ndarray, peak: np.ndarray, least: int
) -> tuple[np.ndarray, ...]:
    """For the peaks of `least` voters or more: the mean and variance of their `xyz`, the mean of
    their `values`, and their count. Last, each voxel's peak among those."""
    counts = np.bincount(peak) if len(peak) else peak
    number, home = np.cumsum(counts >= least) - 1, np.full(len(xyz), -1)
    sizes = counts[counts >= least].astype(np.float32)
    sums = np.zeros((len(sizes), 6 + values.shape[1]))
    for n, i in enumerate(voters):
        if counts[peak[n]] >= least:
            home[i] = number[peak[n]]
            own = sums[home[i]]
            for axis in range(3):
                own[axis] += xyz[i, axis]
                own[3 + axis] += np.float64(xyz[i, axis]) ** 2
            for k in range(values.shape[1]):
                own[6 + k] += values[i, k]
    means = sums / sizes.reshape(-1, 1)
    variance = np.maximum(means[:, 3:6] - means[:, :3] ** 2, 0).astype(np.float32)
    return means[:, :3].astype(np.float32), variance, means[:, 6:].astype(np.float32), sizes, home
