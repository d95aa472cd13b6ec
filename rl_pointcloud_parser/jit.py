"""The ways that kernels are compiled. Each releases the GIL, so that a node's callbacks run."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache

_PACKAGE = Path(__file__).parent
_CONSTANTS = (int, float, str, tuple, slice, np.generic, np.dtype)


class _Cache(FunctionCache):
    """Numba's own cache watches one file. A kernel also holds what it takes from other files."""

    @cached_property
    def _fingerprint(self) -> str:
        parts = sorted(set(_ingredients(self._py_func, set())))
        return hashlib.sha256(b"\0".join(parts)).hexdigest()

    def _index_key(self, signature: Any, codegen: Any) -> tuple:
        return signature, codegen.magic_tuple(), self._fingerprint

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (AttributeError, ImportError):
            # Numba unpickles an index before it checks its age, and an older release's may name a
            # class that has since been renamed.
            self.flush()
            return None


def _ingredients(function: FunctionType, seen: set[FunctionType]) -> Iterator[bytes]:
    """The source files and the constants that go into a kernel, and into those that it calls."""
    file = Path(function.__code__.co_filename)
    if function in seen or not file.is_file():
        return
    seen.add(function)
    yield _digest(file)
    names = set(_names(function.__code__))
    modules = [v for n in names if isinstance(v := function.__globals__.get(n), ModuleType)]
    scopes = [function.__globals__, *(vars(each) for each in modules if _is_ours(each, file))]
    used = [(name, scope[name]) for scope in scopes for name in names & scope.keys()]
    for name, value in [*used, *(("", cell.cell_contents) for cell in function.__closure__ or ())]:
        if isinstance(value, np.ndarray):
            yield name.encode() + value.tobytes()
        elif isinstance(value, _CONSTANTS):
            yield f"{name}={value!r}".encode()
        elif callee := getattr(value, "py_func", None) or getattr(value, "_defn", None):
            yield from _ingredients(callee, seen)  # a kernel, or an intrinsic


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _is_ours(module: ModuleType, beside: Path) -> bool:
    folder = Path(getattr(module, "__file__", None) or "").parent
    return folder == beside.parent or folder.is_relative_to(_PACKAGE)


@cache
def _digest(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


def _compiler(**options: Any) -> Callable[[Any], Any]:
    def compile_lazily(function: Any) -> Any:
        dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
        dispatcher._cache = _Cache(function)
        return dispatcher

    return compile_lazily


kernel: Any = _compiler()
inlined_kernel: Any = _compiler(inline="always")
# For loops that must vectorise, and that never meet NaN or infinity.
fast_kernel: Any = _compiler(fastmath=True)
fast_inline: Any = njit(error_model="numpy", fastmath=True, forceinline=True)
# For loops that pass the store about. Counting its arrays' references would outweigh the work.
uncounted_kernel: Any = _compiler(_nrt=False)
# Compiled only as part of the kernels that call it.
helper: Any = njit(error_model="numpy")
