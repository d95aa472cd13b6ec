"""Choose between a kernel's two forms: numba for CPU tensors, torch for any others."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

_torch_only = ContextVar("torch_only", default=False)


@contextmanager
def torch_kernels() -> Iterator[None]:
    """Run the GPU's code on CPU tensors too, which is how it is tested without a GPU."""
    token = _torch_only.set(True)
    try:
        yield
    finally:
        _torch_only.reset(token)


@contextmanager
def torch_on_one_thread() -> Iterator[None]:
    """Keep this thread's torch calls on it, within the block.

    They are small, and beside a busy program each would wait longer for OpenMP than it gains.
    """
    torch.get_num_threads()  # a thread's first call sets torch's own count, which would undo ours
    with _openmp().limit(limits=1):
        yield


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def uses_numba(tensor: torch.Tensor) -> bool:
    """Whether work on this tensor goes to the numba kernels."""
    return tensor.is_cpu and not _torch_only.get()


def call(function: Any, *args: Any) -> Any:
    """Call a numba kernel on CPU tensors, which it sees as arrays that share their memory."""
    return function(*(as_array(a) if isinstance(a, torch.Tensor) else a for a in args))


def as_array(tensor: torch.Tensor) -> np.ndarray:
    """A CPU tensor as a kernel takes it."""
    array = tensor.detach().contiguous().numpy()
    return array.view(np.uint16) if tensor.dtype is torch.half else array  # numba has no float16


def check_rows(x: torch.Tensor, width: int) -> None:
    """Refuse what is not (M, `width`) floats, as a kernel would read past its end."""
    if x.ndim != 2 or x.shape[1] != width or x.dtype not in (torch.float32, torch.half):
        raise ValueError(f"expected (M, {width}) floats, not {tuple(x.shape)} of {x.dtype}")


def check_picks(rows: torch.Tensor, count: int, source: torch.Tensor) -> None:
    """Refuse what is not `count` int32 rows of `source`."""
    picked = rows.numpy().view(np.uint32)  # so that a negative row is a large one
    if len(picked) != count or picked.max(initial=0) >= max(len(source), count == 0):
        raise ValueError(f"expected {count} rows of a tensor that has {len(source)}")


def check_table(table: torch.Tensor, taps: int, rows: int | None) -> None:
    """Refuse what is not an int32 table of 8 or 27 `taps`, with so many `rows` if that is given."""
    shape = (len(table) if rows is None else rows, taps)
    if table.shape != shape or taps not in (8, 27) or table.dtype != torch.int32:
        raise ValueError(f"expected {shape} int32, not {tuple(table.shape)} of {table.dtype}")
