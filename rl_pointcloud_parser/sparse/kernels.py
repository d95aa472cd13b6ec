"""The CPU's forms of the layers. Each works a tile of rows at a time, inside the cache.

Arrays are C-ordered float32. Output widths are multiples of `LANES`; biases have shape (1, C). The
kernels for inference also take rows of float16, and some take weights as pairs of int16 (see
`simd`). Loads are unchecked, so `layers` checks the shapes first.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import ndarray

from ..jit import inlined_kernel, kernel
from ..threads import SharedKernel
from .quantise import LARGEST_VALUE
from .simd import (
    LANES,
    begin_sums,
    broadcast,
    end_sums,
    full,
    load,
    maximum,
    minimum,
    multiply_add,
    sign_bits,
    store,
    total,
)

TILE = 48
RUNS_AT_ONCE = 12  # of an LSTM
NORM_EPSILON = 1e-5
_PRODUCTS_IN_A_PIECE = 2_000_000
NO_FLOOR = float(np.finfo(np.float32).min)


def piece_for(products: int) -> int:
    """Rows in a thread's piece of work, whole tiles of them, where a row takes so many products."""
    return TILE * (_PRODUCTS_IN_A_PIECE // (TILE * products) + 1)


@kernel
def affine(
    x: ndarray, weight: ndarray, bias: ndarray, floor: float, out: ndarray, unit: float = 1.0
) -> None:
    """`out = maximum(x @ weight + bias, floor)`, six rows at a time.

    `bias` has one row, or is `out` itself to accumulate. A product of integers counts in `unit`s.
    """
    last, low, each = len(out) - 1, full(floor), int(len(bias) > 1)
    for c in range(0, weight.shape[1], LANES):
        for r0 in range(0, len(out), 6):
            r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
            r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
            s0 = begin_sums(weight, load(bias, r0 * each, c))
            s1 = begin_sums(weight, load(bias, r1 * each, c))
            s2 = begin_sums(weight, load(bias, r2 * each, c))
            s3 = begin_sums(weight, load(bias, r3 * each, c))
            s4 = begin_sums(weight, load(bias, r4 * each, c))
            s5 = begin_sums(weight, load(bias, r5 * each, c))
            for k in range(len(weight)):
                w = load(weight, k, c)
                s0 = multiply_add(broadcast(x, r0, k), w, s0)
                s1 = multiply_add(broadcast(x, r1, k), w, s1)
                s2 = multiply_add(broadcast(x, r2, k), w, s2)
                s3 = multiply_add(broadcast(x, r3, k), w, s3)
                s4 = multiply_add(broadcast(x, r4, k), w, s4)
                s5 = multiply_add(broadcast(x, r5, k), w, s5)
            scale, late_bias = full(unit), load(bias, 0, c)
            store(out, r0, c, maximum(end_sums(s0, scale, late_bias), low))
            store(out, r1, c, maximum(end_sums(s1, scale, late_bias), low))
            store(out, r2, c, maximum(end_sums(s2, scale, late_bias), low))
            store(out, r3, c, maximum(end_sums(s3, scale, late_bias), low))
            store(out, r4, c, maximum(end_sums(s4, scale, late_bias), low))
            store(out, r5, c, maximum(end_sums(s5, scale, late_bias), low))


@inlined_kernel
def occupied_taps(table: ndarray, i: int) -> int:
    """A bit for each tap of row `i` that is not empty; a branch on each would be mispredicted."""
    taps, empty = table.shape[1], sign_bits(table, i, 0)
    if taps == 27:
        empty |= sign_bits(table, i, 8) << 8 | sign_bits(table, i, 16) << 16
        empty |= sign_bits(table, i, 19) << 19
    return ~empty & (1 << taps) - 1


@kernel
def _convolve(x: ndarray, table: ndarray, taps: ndarray, bias: ndarray, out: ndarray) -> None:
    """`out[i] = bias + sum(x[table[i, t]] * taps[t])` over 8 or 27 taps, less the empty ones."""
    for i in range(len(table)):
        occupied = occupied_taps(table, i)
        # Two vectors at a time while there are two, as each loop's end is mispredicted.
        for c in range(0, x.shape[1] - LANES, 2 * LANES):
            left, first, second = occupied, load(bias, 0, c), load(bias, 0, c + LANES)
            while left:
                t = trailing_zeros(left)
                j, left = table[i, np.uint64(t)], left & left - 1
                first += load(x, j, c) * load(taps, t, c)
                second += load(x, j, c + LANES) * load(taps, t, c + LANES)
            store(out, i, c, first)
            store(out, i, c + LANES, second)
        if x.shape[1] % (2 * LANES):
            c = x.shape[1] - LANES
            left, first = occupied, load(bias, 0, c)
            while left:
                t = trailing_zeros(left)
                j, left = table[i, np.uint64(t)], left & left - 1
                first += load(x, j, c) * load(taps, t, c)
            store(out, i, c, first)


@inlined_kernel
def norm_of(x: ndarray, i: int, width: int) -> tuple[float, float]:
    """The scale and shift that give `x[i, :width]` a mean of 0 and a variance of 1."""
    share = np.float32(1) / np.float32(width)
    sums = squares = full(0)
    for c in range(0, width, LANES):
        value = load(x, i, c)
        sums += value
        squares += value * value
    mean = total(sums) * share
    variance = max(total(squares) * share - mean * mean, np.float32(0))
    scale = np.float32(1) / np.sqrt(variance + np.float32(NORM_EPSILON))
    return scale, -mean * scale


@kernel
def normalise(x: ndarray, width: int, gain: float, out: ndarray) -> None:
    """Layer normalisation of the first `width` columns, with one gain for all."""
    for i in range(len(x)):
        scale, shift = norm_of(x, i, width)
        for c in range(0, width, LANES):
            store(out, i, c, load(x, i, c) * full(scale * gain) + full(shift * gain))


@SharedKernel
def linear(
    first: int,
    end: int,
    x: ndarray,
    weight: ndarray,
    bias: ndarray,
    floor: float,
    skip: ndarray,
    rows: ndarray,
    out: ndarray,
) -> None:
    """`out = maximum(x @ weight + bias, floor)`, plus `skip[rows]` unless `rows` is empty."""
    for start in range(first, end, TILE):
        stop = min(start + TILE, end)
        affine(x[start:], weight, bias, floor, out[start:stop])
        _add_rows(skip, rows[start:stop], out[start:])


@SharedKernel
def perceptron(
    start: int, stop: int, x: ndarray, layers: tuple[ndarray, ...], out: ndarray
) -> None:
    """Three `layers`, each a weight and a bias, with a ReLU after each of the first two."""
    first = np.empty((stop - start, len(layers[2])), np.float32)
    second = np.empty((stop - start, len(layers[4])), np.float32)
    affine(x[start:], layers[0], layers[1], 0.0, first)
    affine(first, layers[2], layers[3], 0.0, second)
    affine(second, layers[4], layers[5], NO_FLOOR, out[start:stop])


@SharedKernel
def quantised_linear(
    first: int,
    end: int,
    x: ndarray,
    pairs: ndarray,
    unit: float,
    bias: ndarray,
    skip: ndarray,
    rows: ndarray,
    out: ndarray,
) -> None:
    """`linear` with no floor, whose weights are `pairs` of int16 that count in `unit`s.

    Nothing bounds `x` beforehand, so each tile is scaled by its own largest values.
    """
    staged = np.empty((TILE, len(pairs)), pairs.dtype)
    for start in range(first, end, TILE):
        stop = min(start + TILE, end)
        gain = _gain_for(x[start:stop], 1e-6)
        for i in range(stop - start):
            for c in range(0, x.shape[1], LANES):
                store(staged, i, c, load(x, start + i, c) * full(gain))
        affine(staged, pairs, bias, NO_FLOOR, out[start:stop], unit / gain)
        _add_rows(skip, rows[start:stop], out[start:])


@kernel
def _gain_for(x: ndarray, least: float) -> float:
    """What scales `x`, and any value up to `least`, to fit the 16-bit products."""
    squares = full(0)
    for i in range(len(x)):
        for c in range(0, x.shape[1], LANES):
            squares = maximum(squares, load(x, i, c) * load(x, i, c))
    return LARGEST_VALUE / max(np.sqrt(total(squares)), least)


@kernel
def _add_rows(skip: ndarray, rows: ndarray, out: ndarray) -> None:
    for i in range(len(rows)):
        for c in range(0, out.shape[1], LANES):
            store(out, i, c, load(out, i, c) + load(skip, rows[i], c))


@SharedKernel
def add_rows(start: int, stop: int, skip: ndarray, rows: ndarray, out: ndarray) -> None:
    """`out += skip[rows]`."""
    _add_rows(skip, rows[start:stop], out[start:])


@SharedKernel
def block(
    first: int,
    end: int,
    x: ndarray,
    table: ndarray,
    taps: ndarray,
    tap_bias: ndarray,
    mlp: tuple[ndarray, ndarray, ndarray, ndarray],
    scales: tuple[float, float, float],
    residual: bool,
    out: ndarray,
) -> None:
    """Depthwise convolution (unless `table` is empty), norm, two-layer MLP and residual.

    `mlp` is each layer's weight and bias. `scales` are the norm's gain and each layer's unit.
    """
    (weight1, bias1, weight2, bias2), (gain, unit1, unit2) = mlp, scales
    summed = np.empty((TILE, x.shape[1]), np.float32)
    normal = np.empty((TILE, len(weight1)), weight1.dtype)
    hidden = np.empty((TILE, len(weight2)), weight1.dtype)
    for start in range(first, end, TILE):
        stop = min(start + TILE, end)
        if len(table):
            _convolve(x, table[start:stop], taps, tap_bias, summed)
            normalise(summed[: stop - start], x.shape[1], gain, normal)
        else:
            normalise(x[start:stop], x.shape[1], gain, normal)
        affine(normal, weight1, bias1, 0.0, hidden[: stop - start], unit1)
        affine(hidden, weight2, bias2, NO_FLOOR, out[start:stop], unit2)
        if residual:
            for i in range(start, stop):
                for c in range(0, out.shape[1], LANES):
                    store(out, i, c, load(out, i, c) + load(x, i, c))


@SharedKernel
def convolve(
    start: int, stop: int, x: ndarray, table: ndarray, taps: ndarray, bias: ndarray, out: ndarray
) -> None:
    """The depthwise convolution alone, for training."""
    _convolve(x, table[start:stop], taps, bias, out[start:])


@kernel
def _tanh(x: Any) -> Any:
    """The (7, 6) Padé approximant, which is within 1e-4 and reaches 1 at the clamp."""
    x = minimum(maximum(x, full(-4.97)), full(4.97))
    s = x * x
    above = ((s + full(378)) * s + full(17325)) * s + full(135135)
    below = ((full(28) * s + full(3150)) * s + full(62370)) * s + full(135135)
    return x * above / below


@kernel
def _sigmoid(x: Any) -> Any:
    return _tanh(x * full(0.5)) * full(0.5) + full(0.5)


@SharedKernel
def lstm(
    start: int,
    stop: int,
    x: ndarray,
    weight: ndarray,
    scale: float,
    bias: ndarray,
    run: int,
    out: ndarray,
) -> None:
    """An LSTM over each `run` rows, of which a piece has up to `RUNS_AT_ONCE`.

    `weight` is (2 C, 4 C), from [x, h] to the gates i, f, g, o. With a `scale`, it is in int16.
    """
    width, gain = x.shape[1], _gain_for(x[start:stop], 1.0) if scale else 1.0
    joined = np.zeros((RUNS_AT_ONCE, len(weight)), weight.dtype)
    cell = np.zeros((RUNS_AT_ONCE, width), np.float32)
    gates = np.empty((RUNS_AT_ONCE, 4 * width), np.float32)
    for step in range(run):
        runs = (stop - start - step + run - 1) // run
        for r in range(runs):
            for c in range(0, width, LANES):
                store(joined, r, c, load(x, start + r * run + step, c) * full(gain))
        affine(joined, weight, bias, NO_FLOOR, gates[:runs], 1 / (gain * scale))
        for r in range(runs):
            for c in range(0, width, LANES):
                kept = _sigmoid(load(gates, r, width + c)) * load(cell, r, c)
                new = _sigmoid(load(gates, r, c)) * _tanh(load(gates, r, 2 * width + c))
                hidden = _sigmoid(load(gates, r, 3 * width + c)) * _tanh(kept + new)
                store(cell, r, c, kept + new)
                store(joined, r, width + c, hidden * full(gain))
                store(out, start + r * run + step, c, hidden)
