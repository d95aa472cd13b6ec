"""From the RNN's logits to one label and at most one object for every voxel."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..jit import kernel
from ..sparse.dispatch import call
from ..sparse.rows import likeliest
from .localizer.localizer import Contents
from .rnn import Logits
from .settings import ModelSettings

_LEAST_FIT = 0.25  # a voxel with a lower probability of being of its object's class is handed back
_LEAST_RETAINED = 0.5  # of a window's voxels, after non-maximum suppression
_SCORE_FLOOR = 0.1  # added to R1 in a window's rank, so that size counts for a doubted one too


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
    confidence, labels, _ = likeliest(logits.scene)
    kept = (logits.belongs > 0).nonzero()[:, 0]
    probabilities = logits.windows.index_select(0, kept).T.contiguous().softmax(0)
    claims = (each[kept] for each in (contents.window, contents.rows, logits.belongs))
    rules = len(settings.background), settings.min_voxels
    owner, window_labels = map(
        torch.from_numpy,
        call(_settle, *claims, probabilities, contents.scores, *rules, labels, confidence),
    )
    log_odds = confidence.logit(1e-6) / settings.temperature + settings.calibration_bias
    return Decisions(labels, log_odds.sigmoid(), owner, window_labels)


@kernel
def _settle(
    window: np.ndarray,
    rows: np.ndarray,
    sureness: np.ndarray,
    probabilities: np.ndarray,
    scores: np.ndarray,
    backgrounds: int,
    min_voxels: int,
    labels: np.ndarray,
    confidence: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's owner and each window's class, from P claims and their (K, P) probabilities.

    The voxels that are won get their new `labels` and `confidence`.
    """
    claimed, totals = np.zeros(len(scores)), np.zeros((len(scores), len(probabilities)))
    for p, w in enumerate(window):
        claimed[w] += 1
        for k in range(len(probabilities)):
            totals[w, k] += probabilities[k, p]
    classes = np.array([each.argmax() for each in totals], np.int64)
    alive = classes >= backgrounds
    # Large, sure windows choose first. One that loses most of its claim to them was a duplicate.
    rank, retained = claimed * (scores + _SCORE_FLOOR), np.zeros(len(scores))
    for p in _winners(rank[window], rows, alive[window], len(labels)):
        retained[window[p]] += 1
    alive &= (retained > _LEAST_RETAINED * claimed) & (retained >= min_voxels)
    # Between distinct objects, a voxel goes to the one that the RNN is surer of.
    fitting = probabilities.ravel()[classes[window] * len(window) + np.arange(len(window))]
    owner = np.full(len(labels), -1)
    for p in _winners(sureness, rows, alive[window] & (fitting > _LEAST_FIT), len(labels)):
        w = window[p]
        owner[rows[p]], labels[rows[p]] = w, classes[w]
        confidence[rows[p]] = (fitting[p] + totals[w, classes[w]] / claimed[w]) / 2
    return owner, classes


@kernel
def _winners(bids: np.ndarray, rows: np.ndarray, allowed: np.ndarray, voxels: int) -> np.ndarray:
    """The allowed claims whose bids are the highest for their voxels. The later wins a tie."""
    best = np.full(voxels, -1, np.int32)
    for p, row in enumerate(rows):
        if allowed[p] and (best[row] < 0 or bids[p] >= bids[best[row]]):
            best[row] = p
    return np.flatnonzero(best[rows] == np.arange(len(rows)))
