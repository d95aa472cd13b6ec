"""PLY clouds and meshes, as text or in either byte order.

The vertices are read as one block. A mesh's faces pass from reader to writer as bytes, and are
decoded only by `read_faces`. No library does this: plyfile is under the GPL, and trimesh cannot
read a binary mesh that mixes triangles and quads.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path

import numpy as np

from ...cloud import Table
from ...errors import InputError
from ..columns import Columns, flattened, from_records, to_records
from ..hints import Hints
from ..limits import check_count
from .ply_header import TEXT, Element, Header, Property, split_header

_FLOAT_DIGITS = {4: "%.9g", 8: "%.17g"}  # which bring each size of float back exactly


@dataclass
class Mesh:
    """All of a PLY file but its vertices.

    Attributes:
        before: The data of the elements that precede the vertices.
        after: The data of those that follow them.
    """

    header: Header
    before: bytes = b""
    after: bytes = b""

    def rows(self, name: str) -> int:
        """Of an element; 0 if the file has no such element."""
        return self.header.elements[name].rows if name in self.header.elements else 0


def read(path: Path, _: Hints) -> Table:
    """The vertices' properties, with the rest of the file as the table's header."""
    header, body = split_header(path.read_bytes())
    if "vertex" not in header.elements:
        others = ", ".join(header.elements) or "a header"
        raise InputError(f"it has no vertex element, only {others}")
    vertices, mesh = (_read_text if header.encoding == TEXT else _read_binary)(header, body)
    return Table(from_records(vertices), "ply", mesh)


def write(path: Path, table: Table) -> None:
    """Save as binary; a mesh keeps its faces, and so its encoding."""
    records = to_records({name: _narrowed(name, a) for name, a in flattened(table.columns).items()})
    columns = from_records(records)
    mesh = table.header if isinstance(table.header, Mesh) else Mesh(Header())
    if not (mesh.before or mesh.after) or mesh.rows("vertex") != len(records):
        mesh = Mesh(Header(comments=mesh.header.comments))
    vertices = Element(len(records), [Property(k, a.dtype.str[1:]) for k, a in columns.items()])
    elements = mesh.header.elements | {"vertex": vertices}
    header = Header(mesh.header.encoding, mesh.header.comments, elements)
    with path.open("wb") as file:
        file.write(str(header).encode() + mesh.before)
        if header.encoding == TEXT:
            kinds = [values.dtype for values in columns.values()]
            digits = [_FLOAT_DIGITS[each.itemsize] if each.kind == "f" else "%d" for each in kinds]
            np.savetxt(file, records, digits)
        else:
            file.write(records.astype(_row_type(header, "vertex"), copy=False).data)
        file.write(mesh.after)


def read_faces(mesh: Mesh) -> Columns:
    """The properties of a mesh's faces. A list, such as the corners, gives a tuple for each."""
    take = _value_reader(mesh)
    try:
        for name, element in mesh.header.elements.items():
            if name != "vertex":
                columns = _decode(element, take)
                if name == "face":
                    return columns
    except (struct.error, ValueError, OverflowError) as error:
        raise InputError(f"its faces are cut off or damaged: {error}") from error
    raise InputError("it has no faces")


def _read_text(header: Header, body: bytes) -> tuple[np.ndarray, Mesh]:
    rows = [row for row in body.splitlines() if row.strip()]
    count, dtype = header.elements["vertex"].rows, _row_type(header, "vertex")
    held = max(len(rows) - (sum(each.rows for each in header.elements.values()) - count), 0)
    check_count(count, held, held)
    start = sum(header.elements[name].rows for name in _before_vertices(header))
    own = rows[start : start + count]
    before, after = (
        b"".join(row + b"\n" for row in part) for part in (rows[:start], rows[start + count :])
    )
    vertices = np.loadtxt(own, dtype, ndmin=1) if count else np.empty(0, dtype)
    return vertices, Mesh(header, before, after)


def _read_binary(header: Header, body: bytes) -> tuple[np.ndarray, Mesh]:
    count, dtype = header.elements["vertex"].rows, _row_type(header, "vertex")
    others = {
        name: each for name, each in header.elements.items() if name != "vertex" and each.rows
    }
    preceding = [name for name in _before_vertices(header) if name in others]
    start = sum(others[name].rows * _row_type(header, name).itemsize for name in preceding)
    least = sum(each.rows * _shortest_row(name, each) for name, each in others.items())
    held = max(len(body) - least, 0) // dtype.itemsize
    check_count(count, 0 if others else held, held)
    vertices = np.frombuffer(body, dtype, count, start).astype(dtype.newbyteorder("="))
    if not others:
        return vertices, Mesh(header)
    return vertices, Mesh(header, body[:start], body[start + count * dtype.itemsize :])


def _shortest_row(name: str, element: Element) -> int:
    """The fewest bytes that a row can take, given that a face has three corners or more."""
    size = 0
    for each in element.properties:
        if each.length_type:
            corners = 3 if name == "face" and each.name.startswith("vertex_ind") else 0
            size += np.dtype(each.length_type).itemsize + corners * np.dtype(each.type).itemsize
        else:
            size += np.dtype(each.type).itemsize
    return size


def _before_vertices(header: Header) -> list[str]:
    names = list(header.elements)
    return names[: names.index("vertex")]


def _row_type(header: Header, name: str) -> np.dtype:
    properties = header.elements[name].properties
    if lists := [each.name for each in properties if each.length_type]:
        raise InputError(
            f"its {name} rows vary in length (the list {lists[0]!r}), which is read only after "
            "the vertices: save it again without that list"
        )
    return np.dtype([(each.name, header.byte_order + each.type) for each in properties])


def _value_reader(mesh: Mesh) -> Callable[[str, int], tuple]:
    """A function that gives the next so many values of a type, from all but the vertices."""
    data = mesh.before + mesh.after
    words, stream = iter(data.split() if mesh.header.encoding == TEXT else ()), BytesIO(data)

    def from_text(kind: str, count: int) -> tuple:
        values = tuple(map(float if kind[0] == "f" else int, islice(words, count)))
        if len(values) < count:
            raise ValueError("the file ends early")
        return values

    def from_binary(kind: str, count: int) -> tuple:
        layout = f"{mesh.header.byte_order}{count}{np.dtype(kind).char}"
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    return from_text if mesh.header.encoding == TEXT else from_binary


def _decode(element: Element, take: Callable[[str, int], tuple]) -> Columns:
    """An element's rows, one value at a time, as their lengths may differ."""
    columns = {
        each.name: np.empty(element.rows, object if each.length_type else each.type)
        for each in element.properties
    }
    for row in range(element.rows if columns else 0):
        for name, kind, length_type in element.properties:
            if length_type:
                columns[name][row] = take(kind, int(take(length_type, 1)[0]))
            else:
                columns[name][row] = take(kind, 1)[0]
    return columns


def _narrowed(name: str, values: np.ndarray) -> np.ndarray:
    """PLY has no 64-bit integers, so they take the first of its types that holds them exactly."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return values
    for dtype in (np.int32, np.uint32, np.float64):
        if np.array_equal(values.astype(dtype).astype(values.dtype), values):
            return values.astype(dtype)
    raise InputError(f"field {name!r} needs 64-bit integers, which PLY lacks: write PCD or LAS")
