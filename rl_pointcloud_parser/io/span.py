"""A stretch of a recording."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from ..errors import InputError
from .transforms import SECOND

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Span:
    """From `start` seconds after the first cloud, for `duration` seconds."""

    start: float = 0.0
    duration: float = math.inf

    def __post_init__(self) -> None:
        if not (0 <= self.start < math.inf and self.duration > 0):
            raise InputError("`start` cannot be negative, and `duration` must be more than 0")

    def select(
        self, items: Iterable[_Item], time_of: Callable[[_Item], int]
    ) -> Iterator[tuple[int, _Item]]:
        """The index and value of each item within the span. Times are nanoseconds."""
        first, begun = None, False
        for number, item in enumerate(items):
            first = time_of(item) if first is None else first
            elapsed = time_of(item) - first - round(self.start * SECOND)
            if elapsed / SECOND >= self.duration:
                break
            if begun := begun or elapsed >= 0:
                yield number, item
        if first is not None and not begun:
            raise InputError(f"the recording has no cloud from `start` {self.start:g} on")


WHOLE = Span()
