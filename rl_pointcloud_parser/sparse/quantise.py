"""Weights in 16-bit integers, which x86 multiplies twice as fast as floats.

A block's input is layer-normalised, which bounds every value in its MLP. So the scales need no
calibration data, no sum can overflow, and the error is about that of float16.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

LARGEST_VALUE, _LARGEST_WEIGHT, _LARGEST_SUM = 2**13, 2**15 - 1, 2**31 - 2**27


class Mlp(NamedTuple):
    """Two layers as `kernels.block` takes them.

    Attributes:
        layers: Each one's weight and bias.
        scales: The gain of the norm before them, and the unit of each one's sums.
    """

    layers: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
    scales: tuple[float, float, float] = (1.0, 1.0, 1.0)


@torch.no_grad()
def quantised(weight1: Tensor, bias1: Tensor, weight2: Tensor, bias2: Tensor) -> Mlp:
    """From (C, H) and (H, D) weights with their (1, H) and (1, D) biases."""
    w1, b1, w2, b2 = (each.cpu().double().numpy() for each in (weight1, bias1, weight2, bias2))
    length = np.sqrt(len(w1))  # of a normalised row, at most
    largest_hidden = (length * np.linalg.norm(w1, axis=0) + np.abs(b1)).max()
    gain, hidden_gain = LARGEST_VALUE / length, LARGEST_VALUE / max(largest_hidden, 1e-9)
    (pairs1, scale1), (pairs2, scale2) = as_pairs(w1), as_pairs(w2)
    layers = pairs1, (b1 * hidden_gain).astype(np.float32), pairs2, b2.astype(np.float32)
    return Mlp(layers, (gain, hidden_gain / (gain * scale1), 1 / (hidden_gain * scale2)))


def as_pairs(weight: np.ndarray) -> tuple[np.ndarray, float]:
    """A (2 K, C) weight as (K, C) int32, each the int16 of two consecutive rows; and its scale."""
    size = np.abs(weight) + 1e-12
    scale = min(_LARGEST_WEIGHT / size.max(), _LARGEST_SUM / LARGEST_VALUE / size.sum(0).max())
    whole = np.rint(weight * scale).astype(np.int16).reshape(-1, 2, weight.shape[1])
    return np.ascontiguousarray(whole.transpose(0, 2, 1)).view(np.int32)[..., 0].copy(), scale
