"""Keep a command's outputs off its inputs.

Within `guarding`, readers `protect` what they read, and every writer calls `check_outputs`. Maps,
galleries and checkpoints are updated in place, so their readers do not.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, count
from pathlib import Path

from .errors import InputError

_inputs: ContextVar[dict[object, Path] | None] = ContextVar("inputs", default=None)


@contextmanager
def guarding() -> Iterator[None]:
    """A block in which no input is written over. An inner block shares the outer one's inputs."""
    outer = _inputs.get()
    token = _inputs.set({} if outer is None else outer)
    try:
        yield
    finally:
        _inputs.reset(token)


def protect(*paths: Path | None) -> None:
    """Note these files or folders as inputs."""
    if (inputs := _inputs.get()) is not None:
        inputs.update({_identity(path): path for path in paths if path and path.exists()})


def check_outputs(*paths: Path | None) -> None:
    """Refuse to write over an input, under any of its names, or twice to one place."""
    written, inputs = [path for path in paths if path], _inputs.get() or {}
    places: set[Path] = set()
    for path in written:
        if same := inputs.get(_identity(path)):
            raise InputError(f"{path} is the input {same}, which is never written over")
        if _real(path) in places:
            raise InputError(f"two outputs have the same name: {path}")
        places.add(_real(path))


def _identity(path: Path) -> object:
    # Resolved first, as `new/../scan.laz` does not exist until its writer has made `new`.
    if not (path := _real(path)).exists():
        return path
    status = path.stat()
    return status.st_dev, status.st_ino


def _real(path: Path) -> Path:
    try:
        return path.resolve()
    except RuntimeError as error:
        raise InputError(f"{path} is a link that leads back to itself") from error


def unused_name(path: Path) -> Path:
    """`path` or, if anything has its stem, the first free one of `NAME-2`, `NAME-3` and so on."""
    taken = {each.name.split(".")[0] for each in path.parent.glob("*")}
    stem, dot, suffix = path.name.partition(".")
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return path.with_name(next(name for name in names if name not in taken) + dot + suffix)
