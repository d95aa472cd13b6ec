"""The header of a PLY file: its encoding, and the properties of each element."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...errors import InputError

TEXT, LITTLE_ENDIAN, BIG_ENDIAN = "ascii", "binary_little_endian", "binary_big_endian"

_HEADER = re.compile(rb"(?s)\W*ply\s(.*?)[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r|$)")
_LONGEST_HEADER = 1 << 20  # bytes
_NAMES = {
    **{"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort"},
    **{"i4": "int", "u4": "uint", "f4": "float", "f8": "double"},
}
# Writers also spell a type as NumPy does, such as "float32".
_TYPES = {word: kind for kind, name in _NAMES.items() for word in (name, np.dtype(kind).name, kind)}


class Property(NamedTuple):
    """A column. Types are NumPy's, such as "f4". A list also has the type of its length."""

    name: str
    type: str
    length_type: str = ""

    def __str__(self) -> str:
        prefix = f"list {_NAMES[self.length_type]} " if self.length_type else ""
        return f"property {prefix}{_NAMES[self.type]} {self.name}"


class Element(NamedTuple):
    """A table, such as the vertices or the faces."""

    rows: int
    properties: list[Property]


@dataclass
class Header:
    """What a file says of its data. `str` gives it as it is written.

    Attributes:
        encoding: `TEXT`, `LITTLE_ENDIAN` or `BIG_ENDIAN`.
        comments: The `comment` and `obj_info` lines, whole.
        elements: By name, in the order of their data.
    """

    encoding: str = LITTLE_ENDIAN
    comments: list[str] = field(default_factory=list)
    elements: dict[str, Element] = field(default_factory=dict)

    @property
    def byte_order(self) -> str:
        """As NumPy and `struct` spell it."""
        return ">" if self.encoding == BIG_ENDIAN else "<"

    def __str__(self) -> str:
        lines = ["ply", f"format {self.encoding} 1.0", *self.comments]
        for name, element in self.elements.items():
            lines += [f"element {name} {element.rows}", *map(str, element.properties)]
        return "".join(f"{line}\n" for line in (*lines, "end_header"))


def split_header(data: bytes) -> tuple[Header, bytes]:
    """A file's header, and the data after it."""
    if (found := _HEADER.match(data, endpos=_LONGEST_HEADER)) is None:
        raise InputError("it has no header from 'ply' to 'end_header', as a PLY file does")
    header, properties = Header(encoding=""), None
    for line in found[1].decode("ascii", "ignore").splitlines():
        match line.split():
            case []:
                pass
            case ["comment" | "obj_info", *_]:
                header.comments.append(line.strip())
            case ["format", encoding, "1.0"] if encoding in (TEXT, LITTLE_ENDIAN, BIG_ENDIAN):
                header.encoding = encoding
            case ["element", name, rows] if rows.isdecimal() and name not in header.elements:
                properties = list[Property]()
                header.elements[name] = Element(int(rows), properties)
            case ["property", kind, name] if properties is not None and kind in _TYPES:
                properties.append(Property(name, _TYPES[kind]))
            case ["property", "list", length, kind, name] if (
                properties is not None and length in _TYPES and kind in _TYPES
            ):
                properties.append(Property(name, _TYPES[kind], _TYPES[length]))
            case _:
                raise InputError(f"its header has a line that PLY does not allow: {line[:80]!r}")
    if not header.encoding:
        raise InputError("its header has no format line, as a PLY file does")
    return header, data[found.end() :]
