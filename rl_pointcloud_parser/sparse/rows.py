"""Reductions of rows, where torch's own are slow on the CPU or do not repeat on a GPU."""

import numpy as np
import torch
from torch import Tensor

from ..threads import SharedKernel
from .dispatch import uses_numba

_LARGEST_SUM = 2**62
_PIECE = 4096  # rows
_NEGLIGIBLE = np.float32(-9)  # a logit this far below the highest adds 0.01% to a softmax's sum


def highest(logits: Tensor) -> Tensor:
    """(M,) greatest value in each row of (M, K) logits."""
    return _peaks_of(logits, False)[0] if uses_numba(logits) else logits.amax(1)


def likeliest(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The highest probability in each row's softmax, and its column."""
    if not uses_numba(logits):
        return tuple(logits.softmax(1).max(1))  # type: ignore[return-value]
    return _peaks_of(logits, True)


def sum_rows(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """(count, C) float64 sums of the (N, C) `values` in each of the (N,) `groups`."""
    values = values.double()
    if uses_numba(values) or not len(values):
        return values.new_zeros(count, values.shape[1]).index_add_(0, groups, values)
    # A GPU adds in any order, which changes a sum of floats but not one of integers.
    unit = values.abs().amax(0).clamp(min=1e-30) * (len(values) / _LARGEST_SUM)
    whole = (values / unit).round().long()
    return whole.new_zeros(count, whole.shape[1]).index_add_(0, groups, whole) * unit


def _peaks_of(logits: Tensor, softmax: bool) -> tuple[Tensor, Tensor]:
    peaks, columns = logits.new_empty(len(logits)), logits.new_empty(len(logits), dtype=torch.long)
    _peaks(len(logits), _PIECE, logits.detach().numpy(), softmax, peaks.numpy(), columns.numpy())
    return peaks, columns


@SharedKernel
def _peaks(
    start: int,
    stop: int,
    logits: np.ndarray,
    softmax: bool,
    peaks: np.ndarray,
    columns: np.ndarray,
) -> None:
    for i in range(start, stop):
        peak, column = logits[i, 0], 0
        for k in range(1, logits.shape[1]):
            column = k if logits[i, k] > peak else column
            peak = logits[i, k] if logits[i, k] > peak else peak
        summed = np.float32(1)
        for k in range(logits.shape[1] if softmax else 0):
            if k != column and logits[i, k] - peak > _NEGLIGIBLE:
                summed += np.exp(logits[i, k] - peak)
        peaks[i], columns[i] = 1 / summed if softmax else peak, column
