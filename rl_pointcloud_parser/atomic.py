"""Write a file so that a crash leaves either the old one or the new one, and by one writer."""

import fcntl
import os
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError
from .guard import check_outputs


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, with its suffix, that takes its place if the block succeeds."""
    check_outputs(path)
    (folder := path.parent.resolve()).mkdir(parents=True, exist_ok=True)
    draft = folder / f".{uuid.uuid4().hex[:8]}.draft{path.suffix}"
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(folder / path.name)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # the draft's name would puzzle
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


class Busy(InputError):
    """Another writer has the file."""


class WriteLock:
    """The sole right to write a file, until it is released or its process ends, however that is.

    Raises:
        Busy: Another holds it.
        InputError: The file's folder cannot be made or written to.
    """

    def __init__(self, path: Path) -> None:
        marker = path.with_name(f".{path.name}.lock")
        made = [folder for folder in path.parents if not folder.exists()]
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = _lock(marker)
        except BlockingIOError as error:
            raise Busy(f"another writer has {path}: give each its own folder") from error
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from error
        self.release = weakref.finalize(self, _unlock, marker, descriptor, made)

    @staticmethod
    def any_in(folder: Path) -> bool:
        """Whether a writer holds any file of a folder."""
        for marker in folder.glob(".*.lock"):
            with suppress(FileNotFoundError), marker.open("rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
        return False


def _lock(marker: Path) -> int:
    while True:
        with marker.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the marker since it was opened.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), marker.stat()):
                    return os.dup(file.fileno())


def _unlock(marker: Path, descriptor: int, made: list[Path]) -> None:
    with suppress(OSError):  # the folders that were made stay if anything was written
        marker.unlink()
        for folder in made:
            folder.rmdir()
    os.close(descriptor)
