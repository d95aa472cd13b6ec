"""The voxels that may belong to objects, and which of them lie in each of many boxes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...jit import inlined_kernel, kernel
from ...sparse.dispatch import as_array, call
from ...sparse.rows import likeliest
from ...threads import SharedKernel
from ..box_codes import CENTRE
from ..cnn import VOTE_UNIT, Features, split_head
from ..features import Grid

_WINDOWS_IN_A_PIECE = 128  # that a thread takes at a time
_LEAST_OBJECTNESS = 0.25
_CHUNK = 32  # consecutive voxels lie close together, so one test rules out this many


@dataclass
class Evidence:
    """E voxels in Morton order. Lengths are in voxels.

    Attributes:
        rows: (E,) rows of the grid.
        xyz: (E, 3).
        centres: (E, 3) where each thinks that its object's centre is.
        boxes: (E, BOX_WIDTH) the code of the box that it proposes for that object.
        ground: (E,) z of the ground under it.
        probabilities: (E, J) probability of each object class.
        labels: (E,) the likeliest object class, from 0 to J - 1.
        objectness: (E,) probability of any object class.
    """

    rows: Tensor
    xyz: Tensor
    centres: Tensor
    boxes: Tensor
    ground: Tensor
    probabilities: Tensor
    labels: Tensor
    objectness: Tensor


def gather_evidence(grid: Grid, features: Features) -> Evidence:
    """Keep the voxels that the CNN does not plainly give to the background.

    The evidence is on the CPU, wherever the CNN ran. What follows is many small steps, which a GPU
    would take longer to start than to do.
    """
    logits, votes, boxes = split_head(features.head.cpu(), features.logits.shape[1])
    softmax = features.softmax if features.head.is_cpu else likeliest(logits, features.backgrounds)
    rows = (softmax.tail > _LEAST_OBJECTNESS).nonzero()[:, 0]
    probabilities = logits.index_select(0, rows).T.contiguous().softmax(0)[features.backgrounds :]
    objectness, probabilities = probabilities.sum(0), probabilities.T.contiguous()
    xyz, boxes = grid.xyz.cpu().index_select(0, rows), boxes.index_select(0, rows)
    centres = xyz + votes.index_select(0, rows) * VOTE_UNIT
    boxes[:, CENTRE].mul_(VOTE_UNIT).add_(xyz)
    ground = xyz[:, 2] - grid.height.cpu().take(rows)
    labels = likeliest(probabilities).column  # quicker than torch's argmax on short rows
    return Evidence(rows, xyz, centres, boxes, ground, probabilities, labels, objectness)


def inside(evidence: Evidence, low: Tensor, high: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The evidence in each of W > 0 boxes.

    Args:
        low, high: (W, 3) corners.
        wanted: (W, J) bool, the labels that each box takes.

    Returns:
        (W,) counts, and the rows of `evidence`, box after box, each box's in Morton order.
    """
    chunks = call(_bounds, evidence.xyz, evidence.xyz)
    voxels = as_array(evidence.xyz), as_array(evidence.labels), chunks, _bounds(*chunks)
    counts = np.zeros(len(low), np.int64)
    for _ in range(2):  # the first pass only counts
        ends = counts.cumsum()
        rows = np.empty(ends[-1], np.int64)
        call(_inside, len(low), _WINDOWS_IN_A_PIECE, voxels, low, high, wanted, counts, ends, rows)
    return torch.from_numpy(counts), torch.from_numpy(rows)


@SharedKernel
def _inside(
    start: int,
    stop: int,
    voxels: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    low: np.ndarray,
    high: np.ndarray,
    wanted: np.ndarray,
    counts: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
) -> None:
    xyz, labels, chunks, groups = voxels
    for w in range(start, stop):
        own = rows[ends[w] - counts[w] : ends[w]]
        counts[w] = _scan(xyz, labels, chunks, groups, low[w], high[w], wanted[w], own)


@kernel
def _bounds(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """(2, chunks, 3) corners of the box about each chunk of boxes."""
    bounds = np.empty((2, (len(low) + _CHUNK - 1) // _CHUNK, 3), np.float32)
    bounds[0], bounds[1] = np.inf, -np.inf
    for i in range(len(low)):
        for axis in range(3):
            bounds[0, i // _CHUNK, axis] = min(bounds[0, i // _CHUNK, axis], low[i, axis])
            bounds[1, i // _CHUNK, axis] = max(bounds[1, i // _CHUNK, axis], high[i, axis])
    return bounds


@inlined_kernel
def _overlaps(bounds: np.ndarray, i: int, low: np.ndarray, high: np.ndarray) -> bool:
    overlaps = True
    for axis in range(3):
        overlaps &= (bounds[1, i, axis] >= low[axis]) & (bounds[0, i, axis] < high[axis])
    return overlaps


@kernel
def _scan(
    xyz: np.ndarray,
    labels: np.ndarray,
    chunks: np.ndarray,
    groups: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    wanted: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Count the voxels in one box, and list as many as `rows` holds."""
    count = 0
    for group in range(groups.shape[1]):
        if not _overlaps(groups, group, low, high):
            continue
        for chunk in range(group * _CHUNK, min(group * _CHUNK + _CHUNK, chunks.shape[1])):
            if not _overlaps(chunks, chunk, low, high):
                continue
            for i in range(chunk * _CHUNK, min(chunk * _CHUNK + _CHUNK, len(xyz))):
                found = wanted[labels[i]]
                for axis in range(3):
                    found &= (xyz[i, axis] >= low[axis]) & (xyz[i, axis] < high[axis])
                if count < len(rows):
                    rows[count] = i
                count += found
    return count
