"""Tell an earlier result from a file of the user's, and an unchanged input from a changed one."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..io import files
from ..io.objects import objects_path, read_objects

RESULT_FIELDS = ("label", "instance", "confidence")
OUTPUT_DIGEST = "output_sha256"  # in `made_with`; it shows whether the user has edited a result


def digest(paths: Iterable[Path]) -> str:
    """Of the files' contents. Copying keeps a date, and scans of one sensor have one size."""
    summed = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                summed.update(block)
    return summed.hexdigest()


def check_replaceable(output: Path) -> None:
    """Refuse an output that holds anything but an earlier result, as it was written."""
    if (real := output.resolve()).is_file() and real.stat().st_size and not _is_result(real):
        raise InputError(
            f"{output} exists, and is not an untouched result of an earlier parse: name another "
            "output, or give `overwrite`"
        )


def _is_result(path: Path) -> bool:
    made_with = None
    with suppress(InputError):
        made_with = read_objects(objects_path(path)).made_with
    listed = made_with is not None and made_with.get("output") == path.name
    try:
        labelled = set(RESULT_FIELDS) <= files.field_names(path)
    except InputError:  # a damaged result is known by its object list
        return listed
    if listed and made_with and OUTPUT_DIGEST in made_with:
        return bool(made_with[OUTPUT_DIGEST] == digest([path]))
    return labelled and made_with != {}  # an exported map's list names no settings
