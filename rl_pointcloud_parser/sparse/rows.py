"""Reductions of rows, where torch's own are slow on the CPU or do not repeat on a GPU."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..jit import fast_kernel
from ..threads import SharedKernel
from .dispatch import uses_numba

_LARGEST_SUM = 2**62
_PIECE, _TILE = 4096, 128  # rows
_NEGLIGIBLE = np.float32(-16)  # a logit this far below the highest adds nothing to a float32 sum


class Softmax(NamedTuple):
    """Of each of M rows: the highest probability, its column, and the sum of the last columns."""

    highest: Tensor
    column: Tensor
    tail: Tensor


def likeliest(logits: Tensor, first: int = 0) -> Softmax:
    """A summary of the softmax of (M, K) logits, whose tail begins at the column `first`."""
    if not uses_numba(logits):
        probabilities = logits.softmax(1)
        return Softmax(*probabilities.max(1), probabilities[:, first:].sum(1))
    out = tuple(np.empty(len(logits), kind) for kind in (np.float32, np.int64, np.float32))
    _summarise(len(logits), _PIECE, logits.detach().numpy(), first, *out)
    return Softmax(*map(torch.from_numpy, out))


def sum_rows(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """(count, C) float64 sums of the (N, C) `values` in each of the (N,) `groups`."""
    values = values.double()
    if uses_numba(values) or not len(values):
        return values.new_zeros(count, values.shape[1]).index_add_(0, groups, values)
    # A GPU adds in any order, which changes a sum of floats but not one of integers.
    unit = values.abs().amax(0).clamp(min=1e-30) * (len(values) / _LARGEST_SUM)
    whole = (values / unit).round().long()
    return whole.new_zeros(count, whole.shape[1]).index_add_(0, groups, whole) * unit


@SharedKernel
def _summarise(
    start: int,
    stop: int,
    logits: np.ndarray,
    first: int,
    highest: np.ndarray,
    column: np.ndarray,
    tail: np.ndarray,
) -> None:
    tile = np.zeros((logits.shape[1], _TILE), np.float32)  # by column, so that rows vectorise
    for begin in range(start, stop, _TILE):
        end = min(begin + _TILE, stop)
        for i in range(end - begin):
            for k in range(len(tile)):
                tile[k, i] = logits[np.uint64(begin + i), k]
        _summarise_tile(tile, first, highest[begin:end], column[begin:end], tail[begin:end])


@fast_kernel
def _summarise_tile(
    tile: np.ndarray, first: int, highest: np.ndarray, column: np.ndarray, tail: np.ndarray
) -> None:
    peak, best = tile[0].copy(), np.zeros(_TILE, np.int32)
    for k in range(1, len(tile)):
        for i in range(_TILE):
            best[i] = np.int32(k) if tile[k, i] > peak[i] else best[i]
            peak[i] = max(peak[i], tile[k, i])
    sums, one = np.zeros((2, _TILE), np.float32), np.float32(1)
    for k in range(len(tile)):
        own = sums[int(k >= first)]
        for i in range(_TILE):
            # The library's exp does not vectorise. This is exp(x / 32) ** 32, by a cubic.
            x = max(tile[k, i] - peak[i], _NEGLIGIBLE) * np.float32(1 / 32)
            x = one + x * (one + x * (np.float32(1 / 2) + x * np.float32(1 / 6)))
            for _ in range(5):
                x *= x
            own[i] += x
    for i in range(len(highest)):
        highest[i], column[i] = one / (sums[0, i] + sums[1, i]), best[i]
        tail[i] = sums[1, i] * highest[i]
