"""Network layers over rows of voxels. Inference on the CPU takes the fused kernels."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from . import gradients, kernels
from .buffers import new_tensor
from .dispatch import as_array, call, check_picks, check_rows, check_table, uses_numba
from .quantise import Mlp, as_pairs, quantised
from .simd import FAST_FLOAT16, FAST_INT16

_NO_TABLE = torch.empty(0, 0, dtype=torch.int32)
_GATHERED_AT_ONCE = 2**26  # values
WIDTH_STEP = 32  # the kernels' widest vector; every layer's output width is a multiple


def padded(width: int) -> int:
    """The least width that the kernels take and that holds `width` outputs."""
    return -(-width // WIDTH_STEP) * WIDTH_STEP


def _fused(x: Tensor) -> bool:
    return uses_numba(x) and not torch.is_grad_enabled()


def use_half_precision(network: nn.Module) -> None:
    """Speed up a finished network's inference, as far as its device gains by it.

    Float16 between layers halves the traffic to memory, and 16-bit integers a CPU's matrix work.
    """
    on_gpu = next(network.parameters()).is_cuda
    for layer in network.modules():
        if on_gpu:
            if isinstance(layer, Linear | Block | RunLSTM):
                layer.half()
            continue
        if FAST_FLOAT16 and isinstance(layer, Linear) and not layer.last:
            layer.stored = torch.half
        if FAST_INT16 and isinstance(layer, Block | Linear | RunLSTM):
            layer.quantise()


class Linear(nn.Module):
    """`x @ weight + bias`, plus `skip` (or `skip[rows]`) where that is given.

    A network's `last` layer always gives float32 on the CPU.
    """

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0, last: bool = False) -> None:
        super().__init__()
        if outputs != padded(outputs):
            raise ValueError(f"a layer's width must be a multiple of {WIDTH_STEP}, not {outputs}")
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(1, outputs))
        self.last, self.stored = last, torch.float32
        self._quantised: tuple[np.ndarray, float] | None = None

    def quantise(self) -> None:
        """From now on, infer on the CPU with a 16-bit copy of the present weights."""
        if len(self.weight) % WIDTH_STEP == 0:
            self._quantised = as_pairs(self.weight.detach().double().numpy())

    def forward(self, x: Tensor, skip: Tensor | None = None, rows: Tensor | None = None) -> Tensor:
        if _fused(x):
            return self._run_kernel(x, skip, rows)
        if skip is None:
            return self.activate(x, relu=False)
        return self.activate(x, relu=False) + (skip if rows is None else skip.index_select(0, rows))

    def activate(self, x: Tensor, relu: bool = True) -> Tensor:
        """The layer and a ReLU in one pass."""
        if uses_numba(x):
            run = gradients.Affine.apply if torch.is_grad_enabled() else gradients.run_linear
            return run(x.float(), self.weight, self.bias, relu)
        x = x if torch.is_autocast_enabled(x.device.type) else x.to(self.weight.dtype)
        out = torch.addmm(self.bias[0], x, self.weight)
        return out.relu_() if relu else out

    def _run_kernel(self, x: Tensor, skip: Tensor | None, rows: Tensor | None) -> Tensor:
        count = 0 if skip is None else len(x)
        rows = torch.arange(count, dtype=torch.int32) if rows is None or not count else rows.int()
        return gradients.run_linear(
            x, self.weight, self.bias, False, skip, rows, self.stored, self._quantised
        )


def perceptron(x: Tensor, first: Linear, second: Linear, last: Linear) -> Tensor:
    """Three layers, with a ReLU after each of the first two."""
    if not _fused(x):
        return last(second.activate(first.activate(x)))
    check_rows(x, len(first.weight))
    layers = tuple(as_array(p) for each in (first, second, last) for p in (each.weight, each.bias))
    out = new_tensor(len(x), last.weight.shape[1])
    call(kernels.perceptron, len(x), kernels.TILE // 2, x.float(), layers, out)
    return out


class PlainSkip(nn.Module):
    """`x + skip[rows]`. Inference on the CPU overwrites `x`."""

    def forward(self, x: Tensor, skip: Tensor, rows: Tensor) -> Tensor:
        if not _fused(x):
            return x + skip.index_select(0, rows)
        check_rows(x, skip.shape[1])
        check_picks(rows, len(x), skip)
        call(kernels.add_rows, len(x), kernels.piece_for(20 * x.shape[1]), skip, rows, x)
        return x


def normalise(x: Tensor) -> Tensor:
    """Layer normalisation with no gain, which the next layer's weights would only repeat."""
    if uses_numba(x):
        return gradients.Normalise.apply(x)
    return functional.layer_norm(x, x.shape[1:], eps=kernels.NORM_EPSILON)


def convolve(x: Tensor, table: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    """Depthwise sparse convolution of (N, C) rows, by an (M, T) table and (T, C) taps: (M, C)."""
    if uses_numba(x):
        check_rows(x, taps.shape[1])
        check_table(table, len(taps), None)
        return gradients.Convolve.apply(x, table, taps, bias)
    # In parts, as all the gathered rows of a large tile would take gigabytes.
    padded_rows, taps = functional.pad(x, (0, 0, 1, 0)), taps.to(x.dtype)
    parts = (table + 1).split(_GATHERED_AT_ONCE // taps.numel())
    sums = [(functional.embedding(part, padded_rows, 0) * taps).sum(1) for part in parts]
    return (sums[0] if len(sums) == 1 else torch.cat(sums)) + bias


class Block(nn.Module):
    """Depthwise convolution, layer norm and a two-layer MLP.

    With 27 taps it reads a level's neighbours, with 8 it pools siblings into the next level, and
    with none it sees each row alone. Unless it pools, its input is added to its output, and in
    training each row passes the block by with the probability `drop_path`.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, taps: int, dropout: float = 0.0):
        super().__init__()
        self.residual, self.drop_path = taps != 8, 0.0
        self.taps = nn.Parameter(torch.randn(taps, inputs) * 0.3)
        self.tap_bias = nn.Parameter(torch.zeros(1, inputs))
        self.expand = Linear(inputs, hidden, gain=2**0.5)
        self.dropout = nn.Dropout(dropout)
        self.project = Linear(hidden, outputs, gain=0.3 if self.residual else 1.0)
        self._quantised: Mlp | None = None

    def quantise(self) -> None:
        """From now on, infer on the CPU with a 16-bit copy of the present weights."""
        self._quantised = quantised(*self._mlp())

    def _mlp(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.expand.weight, self.expand.bias, self.project.weight, self.project.bias

    def forward(self, x: Tensor, table: Tensor | None = None) -> Tensor:
        if _fused(x):
            return self._run_kernel(x, table)
        y = x if table is None else convolve(x, table, self.taps, self.tap_bias)
        y = self.project(self.dropout(self.expand.activate(normalise(y))))
        if not self.residual:
            return y
        if not (self.training and self.drop_path):
            return x + y
        return x.addcmul(y, functional.dropout(y.new_ones(len(y), 1), self.drop_path))

    def _run_kernel(self, x: Tensor, table: Tensor | None) -> Tensor:
        check_rows(x, self.taps.shape[1])
        if table is not None:
            check_table(table, len(self.taps), len(x) if self.residual else None)
        hidden, outputs = self.project.weight.shape
        out = new_tensor(len(x if table is None else table), outputs, dtype=x.dtype)
        mlp = self._quantised or Mlp(tuple(map(as_array, self._mlp())))  # type: ignore[arg-type]
        piece = kernels.piece_for(hidden * (x.shape[1] + outputs))
        table = _NO_TABLE if table is None else table
        convolution = x, table, self.taps, self.tap_bias
        call(kernels.block, len(out), piece, *convolution, *mlp, self.residual, out)
        return out


class RunLSTM(nn.Module):
    """An LSTM over (N, C) rows that starts afresh every `run` rows, so that runs go in parallel."""

    def __init__(self, width: int, run: int) -> None:
        super().__init__()
        self.run = run
        self.cell = nn.LSTM(width, width, batch_first=True)
        self._quantised: tuple[np.ndarray, float, np.ndarray] | None = None

    def quantise(self) -> None:
        """From now on, infer on the CPU with a 16-bit copy of the present weights."""
        weight, _, bias = self._joined()
        self._quantised = *as_pairs(weight.astype(np.float64)), bias

    def _joined(self) -> tuple[np.ndarray, float, np.ndarray]:
        """The kernel's weight, scale and bias."""
        from_x, from_h, *biases = self.cell.parameters()
        return as_array(torch.cat([from_x, from_h], 1).T), 0.0, as_array(torch.add(*biases)[None])

    def forward(self, x: Tensor) -> Tensor:
        count, width = x.shape
        if not count:
            return x
        if _fused(x):
            check_rows(x, self.cell.input_size)
            out, piece = new_tensor(count, width, dtype=x.dtype), kernels.RUNS_AT_ONCE * self.run
            call(kernels.lstm, count, piece, x, *self._quantised or self._joined(), self.run, out)
            return out
        x = x.to(next(self.cell.parameters()).dtype)
        runs = functional.pad(x, (0, 0, 0, -count % self.run)).view(-1, self.run, width)
        return self.cell(runs)[0].flatten(0, 1)[:count]
