"""Rows of numbers in text, as scanners, spreadsheets and people write them.

This finds where the rows begin and how they are spelled; pandas then reads them.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from io import StringIO
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError, NoCloud

_SEPARATORS = ("\t", ";", "|", ",", " ")  # rarest first: a comma may also be a decimal mark
_BLANKS = ' \t;|,"\x1a'
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%)+ *")  # but not a spreadsheet's #DIV/0!
_NO_VALUE = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
# Before 3.1, pandas is out in a float's last digit unless asked; since then, asking is deprecated.
_OLD_PANDAS = [int(part) for part in pd.__version__.split(".")[:2]] < [3, 1]
_EXACT = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
_SAMPLE = 300  # lines from which the layout is inferred
_LOOKALIKES = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"})


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    point, group = re.escape(decimal), re.escape(thousands)
    whole = rf"[1-9]\d{{0,2}}({group}\d{{3}})+|\d+" if thousands else r"\d+"
    return re.compile(rf"(?i)[-+]?((({whole})({point}\d*)?|{point}\d+)(e[-+]?\d+)?|nan|inf)")


# By decimal mark and thousands mark, plainest first.
_SPELLINGS = {
    (decimal, thousands): _spelling(decimal, thousands)
    for thousands, decimal in product(("", ",", ".", "'", " "), ".,")
    if decimal != thousands
}
_NUMBER = re.compile("|".join(each.pattern[4:] for each in _SPELLINGS.values()), re.IGNORECASE)


@dataclass
class Sheet:
    """The rows of a text file.

    Attributes:
        names: The header row, if there is one.
        columns: Numbers, or strings where a column holds anything else.
        lines: The number in the file of each row's line.
        counts: The lines that hold only a count of rows, as PTS has before each scan.
        unknown_header: With no `names`, the line above the rows if it has a word for each column.
        commented: Whether that line is a comment.
    """

    names: list[str] | None
    columns: list[np.ndarray]
    lines: list[int]
    counts: list[int]
    unknown_header: list[str] = field(default_factory=list)
    commented: bool = False

    def numbers(self, index: int) -> np.ndarray:
        """A column that must be numeric, or an error that names the first cell that is not."""
        column = self.columns[index]
        if column.dtype.kind in "fiu":
            return column
        values = pd.to_numeric(column, errors="coerce")
        wrong = np.flatnonzero(np.isnan(values) & ~pd.Series(column).isin([*_NO_VALUE, np.nan]))
        if len(wrong):
            # One bad cell leaves its whole column as text, in the file's own spelling.
            row = next((row for row in wrong if not _NUMBER.fullmatch(column[row])), wrong[0])
            raise InputError(
                f"line {self.lines[row]}, column {index + 1}: {column[row]!r} is not a number"
            )
        return np.asarray(values)


def read_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet:
    """Read a file's rows, past any titles, comments and empty rows.

    `is_header` tells the row of column names from a title.
    """
    text = path.read_text("utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise InputError("it is binary or UTF-16: save it as UTF-8 text")
    if not text.isascii():
        text = text.translate(_LOOKALIKES)
    lines = text.split("\n")
    filled = [index for index, line in enumerate(lines) if line.strip(_BLANKS)]
    head = [lines[index] for index in filled[:_SAMPLE]]
    separator = max(_SEPARATORS, key=lambda mark: sum(_is_row(_split(h, mark)) for h in head))
    names, start = _find_header(head, separator, is_header)
    counts = [int(line) for line in head[:start] if line.strip().isdecimal()][-1:]
    titles = set(head[:start])  # which come again where files were joined
    rows = []
    for index in filled[start:]:
        line = lines[index].lstrip()
        if line.rstrip().isdecimal() and counts:
            counts.append(int(line))
        elif not (line[0] in "#/%" and _COMMENT.match(line)) and lines[index] not in titles:
            rows.append(index + 1)
    if not rows:
        return Sheet(names, [np.empty(0) for _ in names or ()], [], counts)
    columns = _read_rows([lines[row - 1] for row in rows], rows, separator, len(names or ()))
    sheet = Sheet(names, columns, rows, counts)
    if start and not names:
        mark = _COMMENT.match(above := head[start - 1])
        marks = (separator, " ", ",") if mark else (separator,)
        splits = (_split(above[mark.end() if mark else 0 :], each) for each in marks)
        sheet.unknown_header = next((words for words in splits if len(words) == len(columns)), [])
        sheet.commented = bool(mark)
    return sheet


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = [
        c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_row(cells: list[str]) -> bool:
    """Whether a line, split this way, has three numbers and no cell with several."""
    others = [cell.split() for cell in cells if not _NUMBER.fullmatch(cell)]
    unsplit = any(len(words) > 1 and all(map(_NUMBER.fullmatch, words)) for words in others)
    return len(cells) - len(others) >= 3 and not unsplit


def _is_damaged_row(cells: list[str]) -> bool:
    """Such a line must be reported, and not passed over as a title."""
    numbers = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
    return len(cells) > 1 and (numbers[0] or (len(cells) > 2 and all(numbers[1:])))


def _find_header(
    head: list[str], separator: str, is_header: Callable[[list[str]], bool]
) -> tuple[list[str] | None, int]:
    """The column names, if any, and the index in `head` of the first row."""
    split = [_split(line, separator) for line in head]
    comment = [_COMMENT.match(line) for line in head]
    rows = [index for index, cells in enumerate(split) if _is_row(cells) and not comment[index]]
    usual = Counter(len(split[index]) for index in rows).most_common(1)
    start = next((index for index in rows if len(split[index]) == usual[0][0]), len(head))
    while start and not comment[start - 1] and _is_damaged_row(split[start - 1]):
        start -= 1
    for index in reversed(range(start)):
        line = head[index][mark.end() if (mark := comment[index]) else 0 :]
        if separator == " ":  # a unit belongs to the name before it
            line = re.sub(r" +(?=[(\[])", "", line)
        # The names are sometimes spaced where the numbers have commas, or the other way round.
        splits = (_split(line, each) for each in (separator, *_SEPARATORS))
        if names := next((names for names in splits if is_header(names)), None):
            below = [k for k in range(index + 1, start) if len(split[k]) > 1 and not comment[k]]
            start = next((k for k in below if any(map(_NUMBER.fullmatch, split[k]))), start)
            if below and below[0] < start:  # a row of units
                units = [unit.strip("()[]-") for unit in split[below[0]]] + [""] * len(names)
                names = [f"{n} ({u})" if u else n for n, u in zip(names, units, strict=False)]
            if not rows and any(map(_is_row, split[index + 1 :])):
                raise InputError("every row begins as a comment does, with #, // or %")
            return names, start
    if not rows:
        raise NoCloud("no line holds three numbers")
    return None, start


def _number_spelling(cells: list[str]) -> tuple[str, str]:
    """The decimal mark and thousands mark that fit every number in a sample."""
    numbers = [cell for cell in dict.fromkeys(cells) if _NUMBER.fullmatch(cell)]
    fitting = [key for key, form in _SPELLINGS.items() if all(map(form.fullmatch, numbers))]
    with_comma = next((cell for cell in numbers if "," in cell), None)
    if not fitting:
        raise InputError(f"its numbers are spelled in more than one way, such as {with_comma!r}")
    if with_comma and {decimal for decimal, _ in fitting} == {".", ","}:
        raise InputError(
            f"the comma in {with_comma!r} may mark decimals or thousands: "
            "save the file with decimal points and no thousands marks"
        )
    return fitting[0]


def _read_rows(rows: list[str], lines: list[int], separator: str, width: int) -> list[np.ndarray]:
    sample = [_split(row, separator) for row in rows[:: len(rows) // _SAMPLE + 1]]
    decimal, thousands = _number_spelling([cell for cells in sample for cell in cells])
    width = width or Counter(map(len, sample)).most_common(1)[0][0]
    widest = max(width, *map(len, sample))
    # Names, and codes with leading zeros, stay as they were typed.
    texts = {
        index
        for cells in sample
        for index, cell in enumerate(cells)
        if re.fullmatch(r"0\d+", cell) or not (cell in _NO_VALUE or _NUMBER.fullmatch(cell))
    }
    trailing = "" if separator == " " else f"{separator} "
    frame = pd.read_csv(
        StringIO("\n".join([row.rstrip(trailing) for row in rows] if trailing else rows)),
        sep=r"\s+" if separator == " " else separator,
        names=range(widest + 1),
        index_col=False,
        decimal=decimal,
        thousands=thousands or None,
        skipinitialspace=True,
        dtype=dict.fromkeys(texts, object),
        keep_default_na=False,
        na_values={k: [""] if k in texts else _NO_VALUE for k in range(widest + 1)},
        encoding_errors="surrogateescape",
        low_memory=False,
        **_EXACT,
    )
    if len(frame) != len(rows):
        raise InputError("a quoted cell runs over more than one line")
    # With blanks between cells, a missing one would shift the rest into the wrong columns.
    least = width if separator == " " else 0
    odd = frame.iloc[:, width:].notna().any(axis=1) | (frame[width - 1].isna() & bool(least))
    for row in np.flatnonzero(odd):
        if not least <= (found := len(_split(rows[row], separator))) <= width:
            raise InputError(f"line {lines[row]} has {found} cells, where {width} are expected")
    return [frame[index].to_numpy() for index in range(width)]
