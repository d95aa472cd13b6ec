"""Eye windows: upright boxes that start on the peaks of the CNN's Hough votes, and then move."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import torch
from torch import Tensor

from ...sparse.grid import pyramid, voxelise
from ...sparse.rows import sum_rows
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
    xyz, centres = evidence.xyz[voters].double(), evidence.centres[voters].double()
    peak = _climb(centres.float(), evidence.labels[voters], vote_cells) if len(voters) else voters
    parts = [
        *(xyz, xyz.square(), centres, evidence.boxes[voters]),
        *(
            evidence.ground[voters, None],
            evidence.probabilities[voters],
            torch.ones_like(xyz[:, :1]),
        ),
    ]
    sums = sum_rows(torch.cat(parts, 1), peak, len(voters))
    enough = sums[:, -1] >= min_voters
    number = (enough.cumsum(0) - 1).masked_fill(~enough, -1)
    home = torch.full_like(evidence.rows, -1).index_put_((voters,), number[peak])

    sums = sums[enough]
    means = (sums / sums[:, -1:]).split([part.shape[1] for part in parts], 1)
    xyz, squares, centres, boxes, ground, probabilities, _ = means
    variance = (squares - xyz.square()).clamp(min=0) + (centres - xyz).square()
    columns = xyz, variance, centres, boxes, ground[:, 0], probabilities, sums[:, -1]
    return Peaks(*(column.float() for column in columns)), home


def _climb(centres: Tensor, labels: Tensor, sides: Sequence[float]) -> Tensor:
    """(V,) number of the peak that lies uphill from each vote, among the votes of its class."""
    # Cells are tall, as height is what a partly seen object's voxels least agree on.
    cells = (centres / centres.new_tensor([[s, s, 3 * max(sides)] for s in sides])[labels]).floor()
    cells = cells - cells.amin(0)
    layers = cells[:, 2] % _MOST_LAYERS
    cells[:, 2] = layers + labels * (layers.max() + 2)  # classes lie one above another, apart
    votes = voxelise(cells)
    around = pyramid(votes.keys, 1)[0].neighbours.long()
    counts = torch.nn.functional.pad(votes.inverse.bincount(), (0, 1))  # row -1 is empty
    # The row number breaks ties, and can be read back from the highest neighbour.
    rank = counts.clone()
    density = 2 * counts[:-1] + counts.take(around).sum(1)
    rank[:-1] = density * len(counts) + torch.arange(len(around))
    uphill = rank.take(around).amax(1) % len(counts)
    for _ in range(4):
        uphill = uphill.take(uphill)
    return uphill.take(votes.inverse)
