"""Sort things into those like the examples, those unlike them, and those that might be either."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum

import numpy as np

from .things import Thing

# Factors on the examples' least and greatest length, width and height.
_ALIKE = np.array([(0.9, 0.85, 0.6), (1.15, 1.2, 1.5)])
_WHOLE = np.array([(0.85, 0.75, 0.0), (1.3, 1.4, 2.0)])  # of what may be one, and is seen whole
_PARTIAL = np.array([(0.4, 0.0, 0.0), (1.5, 1.6, 2.0)])  # and of what is seen in part
_WELL_SEEN = 0.25  # of the views that the least seen example has


class Likeness(Enum):
    """Training leaves out what is `DOUBTFUL`, so that an unnamed example is no counterexample."""

    ALIKE, DOUBTFUL, UNLIKE = range(3)


class Examples:
    """The things that the user named.

    Attributes:
        taken_for: The first model's commonest class for them.
        stretch: The factor by which others of their kind may be taller or lower.
    """

    def __init__(self, things: Sequence[Thing], least_score: float) -> None:
        sizes = np.array([thing.size for thing in things])
        self._range = np.array([sizes.min(0), sizes.max(0)])
        self.stretch = round(float(np.clip(sizes[:, 2].max() / sizes[:, 2].min(), 1.1, 2)), 2)
        self._vectors, self._least_score = np.array([thing.vector for thing in things]), least_score
        self._least_views = _WELL_SEEN * min(len(thing.views) for thing in things)
        self._still = all(thing.box is not None for thing in things)
        counts = sum((thing.labels for thing in things), Counter[str]())
        self.taken_for = counts.most_common(1)[0][0]

    def likeness(self, thing: Thing) -> Likeness:
        """By its class, its size and its embedding."""
        whole = len(thing.views) >= self._least_views and (thing.box is not None or not self._still)
        label = thing.labels.most_common(1)[0][0]
        if label != self.taken_for or not self._fits(thing.size, _WHOLE if whole else _PARTIAL):
            return Likeness.UNLIKE
        close = (self._vectors @ thing.vector).max() >= self._least_score
        sure = whole and close and self._fits(thing.size, _ALIKE)
        return Likeness.ALIKE if sure else Likeness.DOUBTFUL

    def may_be(self, label: str, size: np.ndarray) -> bool:
        """Whether an object of this true class and (3,) whole size could be one of them."""
        return label == self.taken_for and self._fits(size, _WHOLE)

    def _fits(self, size: np.ndarray, factors: np.ndarray) -> bool:
        low, high = self._range * factors
        return bool(((size >= low) & (size <= high)).all())
