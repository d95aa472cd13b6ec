"""From the RNN's logits to one label and at most one object for every voxel."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..sparse.rows import likeliest, sum_rows
from .localizer.localizer import Contents
from .rnn import Logits
from .settings import ModelSettings

_LEAST_FIT = 0.25  # a voxel with a lower probability of being of its object's class is handed back
_LEAST_RETAINED = 0.5  # of a window's voxels, after non-maximum suppression
_SCORE_FLOOR = 0.1  # added to R1 in a window's rank, so that size counts for a doubted one too
_BID_STEPS = 64  # to a logit; whole numbers leave room for the window's number to break ties


@dataclass
class Decisions:
    """For M voxels and W windows.

    Attributes:
        labels: (M,) class.
        confidence: (M,) probability that the class is right.
        owner: (M,) the window whose object the voxel belongs to; -1 for none.
        window_labels: (W,) class of each window's object.
    """

    labels: Tensor
    confidence: Tensor
    owner: Tensor
    window_labels: Tensor


def decide(logits: Logits, contents: Contents, settings: ModelSettings) -> Decisions:
    """A window's voxels take its object's class. Those handed back keep the scene's label."""
    for name, bias in settings.logit_bias.items():
        logits.scene[:, settings.classes.index(name)] += bias
    confidence, labels = likeliest(logits.scene)
    count, voxels = len(contents.scores), len(labels)
    kept = (logits.belongs > 0).nonzero()[:, 0]
    window, rows = contents.window.take(kept), contents.rows.take(kept)
    probabilities = logits.windows.index_select(0, kept).T.contiguous().softmax(0)

    claimed = window.bincount(minlength=count)
    totals = sum_rows(probabilities.T, window, count).T.float()
    agreement, window_labels = (totals / claimed.clamp(min=1)).max(0)
    alive = window_labels >= len(settings.background)
    # Large, sure windows choose first. One that loses most of its claim to them was a duplicate.
    rank = (claimed * (contents.scores + _SCORE_FLOOR)).argsort(stable=True).argsort()
    won = _contest(rank.take(window), rows, alive.take(window), voxels)
    retained = window[won].bincount(minlength=count)
    alive &= (retained > _LEAST_RETAINED * claimed) & (retained >= settings.min_voxels)
    # Between distinct objects, a voxel goes to the one that the RNN is surer of.
    sureness = (logits.belongs.take(kept) * _BID_STEPS).long() * count + window
    fitting = probabilities.gather(0, window_labels.take(window)[None])[0]
    allowed = alive.take(window) & (fitting > _LEAST_FIT)
    won = _contest(sureness, rows, allowed, voxels).nonzero()[:, 0]

    window, rows = window.take(won), rows.take(won)
    labels[rows] = window_labels.take(window)
    confidence[rows] = (fitting.take(won) + agreement.take(window)) / 2
    owner = torch.full_like(labels, -1).index_put_((rows,), window)
    log_odds = confidence.logit(1e-6) / settings.temperature + settings.calibration_bias
    return Decisions(labels, log_odds.sigmoid(), owner, window_labels)


def _contest(bids: Tensor, rows: Tensor, allowed: Tensor, voxels: int) -> Tensor:
    """(P,) bool: whether each allowed bid is the highest for its voxel."""
    bids = bids.masked_fill(~allowed, -1)
    highest = bids.new_zeros(voxels).scatter_reduce_(0, rows, bids, "amax")
    return bids == highest.take(rows)
