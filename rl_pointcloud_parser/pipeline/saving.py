"""Where a store is saved: over its own earlier state, or in a new folder beside another's."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..atomic import Busy, WriteLock
from ..errors import InputError
from ..mapping.storage import FILE_NAME, map_file
from ..stored import saved_header

Revisions = dict[Path, str]


class Placement(NamedTuple):
    """Where a loaded map lies.

    Attributes:
        transform: (4, 4) from the frame that it was saved in to that of `Scan.steady_pose`; None
            while the robot has not been found in it.
    """

    transform: np.ndarray | None


class SavedFile:
    """One file of a map's folder, which no other writer can have while this one uses it.

    Attributes:
        revisions: Of the files that the store's present contents were loaded from or saved to.
            Only those may be replaced.
        last_path: The `map_path` that was last claimed, or "".
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.revisions: Revisions = {}
        self.last_path = ""
        self._locks: dict[Path, WriteLock] = {}

    def at(self, map_path: str) -> Path:
        """The file that a `map_path` names."""
        if not map_path:
            raise InputError("map_path is not set: give the map's folder")
        file = map_file(map_path)
        return file if self.name == FILE_NAME else file.with_name(self.name)

    def claim(self, map_path: str) -> Path:
        """Become the one writer of the file, and check that its folder can be written to."""
        file = self.at(map_path)
        if file not in self._locks:
            lock = WriteLock(file)
            self.release()
            self._locks[file] = lock
        tempfile.TemporaryFile(dir=file.parent).close()
        self.last_path = map_path
        return file

    def release(self) -> None:
        """Let others write."""
        while self._locks:
            self._locks.popitem()[1].release()

    def is_own(self, file: Path) -> bool:
        """Whether a file holds an earlier state of the store's present contents."""
        return saved_header(file).get("revision") in self.revisions.values()

    def writer(
        self,
        map_path: str,
        write: Callable[[Path], str],
        overwrite: bool,
        last_chance: bool,
        foreign: bool = False,
    ) -> Callable[[], str]:
        """Choose the file now, and give the call that writes it, on any thread.

        Args:
            overwrite: Replace whatever is there.
            last_chance: If another writer has the file, save beside it rather than be refused.
            foreign: The store does not belong with the folder's map, so it is saved beside that.
        """
        wanted, revisions = self.at(map_path), self.revisions
        try:
            self.claim(map_path)
            free = overwrite or not (wanted.exists() or foreign) or self.is_own(wanted)
        except Busy:
            if not last_chance:
                raise
            free = False
        file = wanted if free else self._beside(wanted)

        def run() -> str:
            done = write(file)
            revisions[file] = saved_header(file)["revision"]
            return done if free else f"{done}, and left {wanted} as it was"

        return run

    def _beside(self, wanted: Path) -> Path:
        """The same file in the folder `NAME-2`, or `NAME-3`, and so on."""
        for number in count(2):
            if wanted.name == self.name:
                home = wanted.parent.resolve()
                file = home.with_name(f"{home.name}-{number}") / self.name
            else:
                file = wanted.with_name(f"{wanted.stem}-{number}") / self.name
            if self.is_own(file) if file.exists() else _is_new(file.parent):
                with suppress(Busy):
                    self._locks[file] = self._locks.get(file) or WriteLock(file)
                    return file
        raise AssertionError


def _is_new(folder: Path) -> bool:
    """Whether a folder is unused, or is the one that the run's other store has just begun."""
    return not folder.exists() or WriteLock.any_in(folder)
