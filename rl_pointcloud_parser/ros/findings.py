"""The lines of `rlpp doctor`'s report."""

from typing import NamedTuple

OK, WARN, FAIL = "ok", "warn", "FAIL"


class Finding(NamedTuple):
    """`OK`, `WARN` or `FAIL`, what was checked, and what was found."""

    level: str
    subject: str
    text: str
