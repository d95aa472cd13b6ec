"""Tell an earlier result from a file of the user's, and an unchanged input from a changed one."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..io import files
from ..io.objects import objects_path, read_objects

RESULT_FIELDS = ("label", "instance", "confidence")


def digest(paths: Iterable[Path]) -> str:
    """Of the files' contents. Copying keeps a date, and scans of one sensor have one size."""
    summed = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                summed.update(block)
    return summed.hexdigest()


def check_replaceable(output: Path) -> None:
    """Refuse an output that holds anything but an earlier result."""
    if (real := output.resolve()).is_file() and real.stat().st_size and not _is_result(real):
        raise InputError(
            f"{output} exists, and is not a result of an earlier parse: name another output, or "
            "give `overwrite`"
        )


def _is_result(path: Path) -> bool:
    try:
        return set(RESULT_FIELDS) <= files.field_names(path)
    except InputError:  # a damaged result is known by its object list
        with suppress(InputError):
            return read_objects(objects_path(path)).made_with.get("output") == path.name
        return False
