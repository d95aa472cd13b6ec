"""Losses for labels that may stand for several classes, for votes, and for boxes."""

import torch
from torch import Tensor
from torch.nn import functional

from ...parsing.box_codes import CENTRE, HEADING, SIZE, encode_boxes
from ...parsing.cnn import VOTE_UNIT

_HEADING_WEIGHT = 0.3


def allowed_classes(label_sets: list[tuple[str, ...]], classes: tuple[str, ...]) -> Tensor:
    """(label_sets, K) float: 1 where a meaning allows a class."""
    return torch.tensor([[float(name in meaning) for name in classes] for meaning in label_sets])


def label_loss(logits: Tensor, targets: Tensor, points: Tensor, allowed: Tensor) -> Tensor:
    """Cross-entropy on the set of allowed classes, plus one minus the soft mean IoU.

    Args:
        logits: (M, K).
        targets: (M,) rows of `allowed`; -1 where unlabelled.
        points: (M,) points in each voxel. Scores count points, so full voxels weigh a bit more.
    """
    weight = points.float().pow(0.25) * (targets >= 0)
    probabilities = logits.T.contiguous().softmax(0)  # classes first: torch is slow on short rows
    right = probabilities * allowed.T.index_select(1, targets.clamp(min=0))
    likelihood = right.sum(0) + 1e-9
    entropy = -(likelihood.log() * weight).sum() / weight.sum().clamp(min=1)

    truth = (right / likelihood).detach() * weight  # a set's share goes by the network's own belief
    overlap, size = (probabilities * truth).sum(1), truth.sum(1)
    iou = overlap / (size + (probabilities * weight).sum(1) - overlap + 1e-6)
    present = size / (size + 5)
    return entropy + ((1 - iou) * present).sum() / present.sum().clamp(min=1)


def vote_loss(votes: Tensor, xyz: Tensor, instances: Tensor) -> Tensor:
    """How far the CNN's (M, 3) votes miss their objects' centroids, relative to their radii."""
    rows = instances.nonzero()[:, 0]
    ids, xyz = instances[rows], xyz[rows].double()
    sizes = ids.bincount()[ids]
    centres = xyz.new_zeros(int(instances.max()) + 1, 3).index_add_(0, ids, xyz)[ids]
    wanted = (centres / sizes[:, None] - xyz).float()
    radius = (ids.bincount(wanted.square().sum(1))[ids] / sizes).sqrt()
    miss = functional.smooth_l1_loss(
        votes[rows] * VOTE_UNIT, wanted, reduction="none", beta=0.3
    ).sum(1)
    weight = sizes.float().rsqrt()  # a bus does not drown out the people beside it
    return (miss / (radius + 2) * weight).sum() / weight.sum().clamp(min=1)


def box_loss(codes: Tensor, xyz: Tensor, instances: Tensor, boxes: Tensor) -> Tensor:
    """How far the CNN's (M, BOX_WIDTH) proposals miss the (I + 1, 7) true boxes that are known.

    Half the loss is on each voxel's proposal, and half on each object's mean one, from which its
    window starts.
    """
    rows = boxes[:, 0].isfinite()[instances].nonzero()[:, 0]
    ids, codes, known = instances[rows], codes[rows], boxes.nan_to_num(1.0)
    wanted, sizes = encode_boxes(known)[ids], ids.bincount(minlength=len(boxes)).clamp(min=1)
    scale = (known[:, 3:5].prod(1).sqrt() / 2 + 1)[ids, None]
    centres = (codes[:, CENTRE] * VOTE_UNIT - (wanted[:, CENTRE] - xyz[rows])) / scale
    rest = codes - wanted
    errors = torch.cat([centres, rest[:, SIZE], _HEADING_WEIGHT * rest[:, HEADING]], 1)
    means = (
        errors.new_zeros(len(boxes), errors.shape[1]).index_add_(0, ids, errors) / sizes[:, None]
    )
    own, mean = (
        functional.smooth_l1_loss(each, torch.zeros_like(each), reduction="none", beta=0.03).sum(1)
        for each in (errors, means)
    )
    weight = sizes[ids].float().rsqrt()
    return ((own + mean[ids]) * weight).sum() / (2 * weight.sum().clamp(min=1))
