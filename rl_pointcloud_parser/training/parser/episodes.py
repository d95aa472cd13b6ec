"""Practice for eye windows: peaks of votes whose true box is known, or that are on nothing."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...parsing.localizer.evidence import Evidence
from ...parsing.localizer.view import View, look_around
from ...parsing.localizer.windows import Gait, Peaks
from .batches import Batch
from .box_iou import box_iou

_MOST_WINDOWS = 96  # of one batch


@dataclass
class Episodes:
    """W windows.

    Attributes:
        boxes: (W, 7) the true box of each one's object, in voxels; NaN where it has none.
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
    evidence: Evidence, peaks: Peaks, home: Tensor, batch: Batch, allowed: Tensor, gait: Gait
) -> Episodes | None:
    """Those of a batch's peaks from which something can be learned; None if there are none.

    Args:
        allowed: (label_sets, J) 1 where a target allows an object class.
    """
    count, voters = len(peaks.voters), home >= 0
    boxes = batch.boxes[true_objects(evidence, home, count, batch.instances)]
    peak, targets = home[voters], batch.targets[evidence.rows[voters]]
    refutes = (targets >= 0) & (allowed[targets, peaks.probabilities.argmax(1)[peak]] == 0)
    refuted = 2 * peak[refutes].bincount(minlength=count) > peaks.voters
    known = (refuted | boxes[:, 0].isfinite()).nonzero()[:, 0]
    if not len(known):
        return None
    known = known[torch.randperm(len(known))[:_MOST_WINDOWS]]
    return Episodes(
        look_around(evidence, gait.open(peaks.take(known))), boxes[known], ~refuted[known]
    )
