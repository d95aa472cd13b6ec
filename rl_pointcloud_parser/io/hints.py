"""What a user may tell the readers, where a file leaves it unsaid or says it wrongly."""

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError


class Hints(NamedTuple):
    """Each is ignored by the formats that it does not apply to.

    Attributes:
        columns: Names for the first columns of a text file or a plain array, in order.
        crs: In place of a LAS file's own: a code such as `EPSG:32633`, or `none` for metres.
    """

    columns: tuple[str, ...] = ()
    crs: str | None = None

    @classmethod
    def of(cls, columns: str | Sequence[str] | None, crs: str | None) -> "Hints":
        """From what a user typed. The names may be one string, with commas between them."""
        words = columns.replace(",", " ").split() if isinstance(columns, str) else columns or ()
        names = tuple(word.lower() if word in ("X", "Y", "Z") else word for word in words)
        if names and (len(set(names)) < len(names) or not {"x", "y", "z"} <= set(names)):
            raise InputError(
                f"`columns` must name each column once, in order, with x, y and z among them, as "
                f"id,y,x,z does: not {','.join(names)}"
            )
        return cls(names, crs)


NO_HINTS = Hints()
