"""Practice for eye windows: the peaks of votes about which the truth says something."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...parsing.box_codes import HEADING, decode_boxes, encode_boxes
from ...parsing.localizer.evidence import Evidence
from ...parsing.localizer.view import View, look_around
from ...parsing.localizer.windows import Peaks, Schedule, turned
from .batches import Batch
from .box_iou import box_iou

_MOST_WINDOWS = 96  # of one batch
_SHIFT, _STRETCH, _TURN = 0.07, 0.1, 0.08  # of a side, of a side, and radians


@dataclass
class Episodes:
    """W windows.

    Attributes:
        boxes: (W, 7) the true box of each one's object, in voxels; NaN if there is no object, or
            its box is not known.
        right_class: (W,) whether the window has its object's class.
    """

    view: View
    boxes: Tensor
    right_class: Tensor

    def iou(self, states: Tensor) -> Tensor:
        """(..., W) in (..., W, 7) states, with the true boxes."""
        return box_iou(self.view.windows.boxes(states), self.boxes).nan_to_num()


def true_objects(evidence: Evidence, home: Tensor, count: int, instances: Tensor) -> Tensor:
    """(count,) the instance that most of each peak's voters belong to; 0 for none."""
    voters = home >= 0
    votes = instances.new_zeros(count, int(instances.max()) + 1)
    where = home[voters], instances[evidence.rows[voters]]
    return votes.index_put_(where, votes.new_ones(()), accumulate=True).argmax(1)


def make_episodes(
    evidence: Evidence,
    peaks: Peaks,
    home: Tensor,
    batch: Batch,
    allowed: Tensor,
    schedule: Schedule,
    jitter: float,
) -> Episodes | None:
    """Those of a batch's peaks from which something can be learned; None if there are none.

    Args:
        allowed: (label_sets, J) 1 where a target allows an object class.
        jitter: The share of the proposed boxes that are made worse.
    """
    count, voters = len(peaks.voters), home >= 0
    boxes = batch.boxes[true_objects(evidence, home, count, batch.instances)]
    peak, targets = home[voters], batch.targets[evidence.rows[voters]]
    classes = peaks.probabilities.argmax(1)
    fits = allowed[targets, classes[peak]] > 0

    def most(voting: Tensor) -> Tensor:
        return 2 * peak[voting & (targets >= 0)].bincount(minlength=count) > peaks.voters

    # Without the right windows that have no box, a source with no boxes would show only false ones.
    refuted, confirmed = most(~fits), most(fits & (allowed[targets].sum(1) == 1))
    known = (refuted | confirmed | boxes[:, 0].isfinite()).nonzero()[:, 0]
    if not len(known):
        return None
    rarity = classes[known].bincount()[classes[known]].float().rsqrt()
    known = known[rarity.multinomial(min(len(known), _MOST_WINDOWS))]
    windows = schedule.open(_jittered(peaks.take(known), jitter))
    return Episodes(look_around(evidence, windows), boxes[known], ~refuted[known])


def _jittered(peaks: Peaks, share: float) -> Peaks:
    """The CNN proposes better boxes on its own training data than it will in use."""
    centres, sizes, yaw = decode_boxes(peaks.boxes)
    noise = torch.randn(len(yaw), 7) * (torch.rand(len(yaw), 1) < share)
    shift = turned(noise[:, :3] * (_SHIFT * sizes + 0.2), torch.stack([yaw.cos(), yaw.sin()], 1))
    worse = (
        centres + shift,
        sizes * (_STRETCH * noise[:, 3:6]).exp(),
        yaw[:, None] + _TURN * noise[:, 6:],
    )
    codes = encode_boxes(torch.cat(worse, 1))
    # The heading's code keeps its length, which says how well the voters agree.
    old, new = (each[:, HEADING].view(-1, 2, 2) for each in (peaks.boxes, codes))
    new *= old.norm(dim=2, keepdim=True) / (new.norm(dim=2, keepdim=True) + 1e-6)
    return replace(peaks, boxes=codes.where(noise[:, :1] != 0, peaks.boxes))
