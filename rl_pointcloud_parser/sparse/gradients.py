"""The CPU kernels with their gradients, for training.

On tall, narrow matrices whose height changes at every step they are twice as fast as torch's.
"""

from typing import Any

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import ndarray
from torch import Tensor
from torch.nn import functional

from ..jit import kernel
from ..threads import SharedKernel
from . import kernels
from .buffers import new_tensor
from .dispatch import call, check_picks, check_rows
from .kernels import NO_FLOOR, TILE, affine, norm_of, occupied_taps
from .simd import LANES, full, load, store, total, where_positive

_NO_ROWS = torch.empty(0, dtype=torch.int32)
_PARTS = 8  # of a weight's gradient, each summed by one thread


def run_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    relu: bool,
    skip: Tensor | None = None,
    rows: Tensor = _NO_ROWS,
    dtype: torch.dtype = torch.float32,
    quantised: tuple[ndarray, float] | None = None,
) -> Tensor:
    """`kernels.linear` on tensors. An `x` that is stored by column is read where it lies.

    Args:
        quantised: The weight as `as_pairs` gives it, for a layer with no ReLU.
    """
    (inputs, outputs), count = weight.shape, len(x)
    check_rows(x, inputs)
    out = new_tensor(count, outputs, dtype=dtype)
    if skip is not None:
        check_rows(skip, outputs)
        check_picks(rows, count, skip)
    added, piece = out if skip is None else skip, kernels.piece_for(inputs * outputs + 1000)
    if quantised is not None:
        pairs, scale = quantised
        call(kernels.quantised_linear, count, piece, x, pairs, 1 / scale, bias, added, rows, out)
        return out
    x = x.float()
    source, floor = x.detach().numpy() if x.T.is_contiguous() else x, 0.0 if relu else NO_FLOOR
    call(kernels.linear, count, piece, source, weight, bias, floor, added, rows, out)
    return out


class Affine(torch.autograd.Function):
    """`x @ weight + bias`, with or without a ReLU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
        out = run_linear(x, weight, bias, relu)
        ctx.save_for_backward(x, weight, out if relu else out.new_empty(0, 0))
        return out

    @staticmethod
    def backward(ctx: Any, *d_outs: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, out = ctx.saved_tensors
        (inputs, outputs), wanted = weight.shape, ctx.needs_input_grad[0]
        back = functional.pad(weight.T, (0, -inputs % LANES if wanted else -inputs))
        d_x = new_tensor(len(x), back.shape[1])
        piece = max(kernels.piece_for(2 * weight.numel()), -(-len(x) // _PARTS))
        parts = -(-len(x) // piece)
        d_weight, d_bias = x.new_zeros(parts, inputs, outputs), x.new_zeros(parts, 1, outputs)
        call(_affine_gradient, len(x), piece, piece, x, back, out, d_outs[0], d_x, d_weight, d_bias)
        return d_x[:, :inputs] if wanted else None, d_weight.sum(0), d_bias.sum(0), None


class Normalise(torch.autograd.Function):
    """Layer normalisation with no gain."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        check_rows(x, x.shape[1] // LANES * LANES)
        out = new_tensor(*x.shape)
        call(kernels.normalise, x, x.shape[1], 1.0, out)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outs: Tensor) -> Tensor:
        (x,) = ctx.saved_tensors
        d_x = new_tensor(*x.shape)
        call(_normalise_gradient, x, d_outs[0], d_x)
        return d_x


class Convolve(torch.autograd.Function):
    """The depthwise sparse convolution."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, table: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, table, taps)
        out = new_tensor(len(table), x.shape[1])
        call(kernels.convolve, len(out), 16 * TILE, x, table, taps, bias, out)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outs: Tensor) -> tuple[Tensor | None, ...]:
        x, table, taps = ctx.saved_tensors
        d_x, d_taps = new_tensor(*x.shape).zero_(), torch.zeros_like(taps)
        call(_convolve_gradient, x, table, taps, d_outs[0], d_x, d_taps)
        return d_x, None, d_taps, d_outs[0].sum(0, keepdim=True)


@SharedKernel
def _affine_gradient(
    first: int,
    end: int,
    piece: int,
    x: ndarray,
    back: ndarray,
    out: ndarray,
    d_out: ndarray,
    d_x: ndarray,
    d_weights: ndarray,
    d_biases: ndarray,
) -> None:
    """`back` is the transposed weight. `out` is empty where there was no ReLU."""
    zero = np.zeros((1, back.shape[1]), np.float32)
    scratch = np.empty((TILE, d_out.shape[1]), np.float32)
    d_weight, d_bias = d_weights[first // piece], d_biases[first // piece]
    for start in range(first, end, TILE):
        stop = min(start + TILE, end)
        passed = scratch[: stop - start]
        for i in range(start, stop):
            for c in range(0, d_out.shape[1], LANES):
                gradient = load(d_out, i, c)
                if len(out):
                    gradient = where_positive(load(out, i, c), gradient)
                store(passed, i - start, c, gradient)
                store(d_bias, 0, c, load(d_bias, 0, c) + gradient)
        affine(passed, back, zero, NO_FLOOR, d_x[start:stop])
        affine(x[start:stop].T, passed, d_weight, NO_FLOOR, d_weight)


@kernel
def _normalise_gradient(x: ndarray, d_out: ndarray, d_x: ndarray) -> None:
    width = x.shape[1]
    for i in range(len(x)):
        scale, shift = norm_of(x, i, width)
        plain = weighted = full(0)
        for c in range(0, width, LANES):
            plain += load(d_out, i, c)
            weighted += load(d_out, i, c) * (load(x, i, c) * full(scale) + full(shift))
        offset, slope = full(-total(plain) / width), full(-total(weighted) / width)
        for c in range(0, width, LANES):
            normal = load(x, i, c) * full(scale) + full(shift)
            store(d_x, i, c, (load(d_out, i, c) + offset + normal * slope) * full(scale))


@kernel
def _convolve_gradient(
    x: ndarray, table: ndarray, taps: ndarray, d_out: ndarray, d_x: ndarray, d_taps: ndarray
) -> None:
    for i in range(len(table)):
        left = occupied_taps(table, i)
        while left:
            t = trailing_zeros(left)
            j = table[i, np.uint64(t)]
            for c in range(0, x.shape[1], LANES):
                gradient = load(d_out, i, c)
                store(d_x, j, c, gradient * load(taps, t, c) + load(d_x, j, c))
                store(d_taps, t, c, gradient * load(x, j, c) + load(d_taps, t, c))
            left &= left - 1
