"""Draw batches in which every object is seen twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ...descriptor.accumulation import WINDOW
from ...errors import InputError
from .recipe import Variation
from .sightings import Collection, Sighting
from .views import random_views

_NEAR_FRAMES = 8  # a second sighting usually comes from within this many clouds of the first
_USUAL = Variation()
_ACCUMULATED = 0.5  # probability that a view has its track's earlier points, where there are any


@dataclass(frozen=True, eq=False)
class Batch:
    """B objects. Views i and B + i are both of object i.

    Attributes:
        points, offsets: The views end to end, as the encoder takes them.
        allowed: (B, classes) bool: the classes that each may be of.
        tracks: (B,) equal where one object was drawn more than once.
    """

    points: np.ndarray
    offsets: np.ndarray
    allowed: np.ndarray
    tracks: np.ndarray


class Batches:
    """Draws sources by their weights, and within one gives rare classes more than their share."""

    def __init__(
        self,
        collections: Iterable[Collection],
        growth: Mapping[str, tuple[float, float]],
        variation: Variation = _USUAL,
    ) -> None:
        self._variation = variation
        tracks: list[list[Sighting]] = []
        probabilities, whole = [], []
        for collection in collections:
            by_track = defaultdict(list)
            for sighting in collection.sightings:
                by_track[sighting.track].append(sighting)
            sizes = Counter(seen[0].meaning for seen in by_track.values())
            shares = np.array([sizes[seen[0].meaning] ** -0.6 for seen in by_track.values()])
            probabilities += list(collection.weight * shares / shares.sum())
            whole += [collection.whole] * len(by_track)
            tracks += by_track.values()
        label_sets = [seen[0].meaning for seen in tracks]
        self.classes = sorted({name for names in label_sets for name in names})
        if len(self.classes) < 2:
            raise InputError(f"training needs objects of two classes or more, not {self.classes}")

        self._probabilities, self._whole = (
            np.array(probabilities) / sum(probabilities),
            np.array(whole),
        )
        self._allowed = np.array([[name in m for name in self.classes] for m in label_sets])
        self._growth = np.log([sorted(growth.get(m[0], (1, 1))) for m in label_sets])
        self._first = np.cumsum([0, *map(len, tracks)])
        sightings = [sighting for seen in tracks for sighting in seen]
        self._xyz = np.concatenate([each.xyz for each in sightings])
        self._rgb = np.concatenate([each.rgb for each in sightings])
        self._offsets = np.cumsum([0, *(len(each.xyz) for each in sightings)])
        self._own = np.array([each.own for each in sightings])
        self._stamps = np.array([each.stamp for each in sightings])

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        """`count` objects, each reshaped a little into a new one and then seen twice."""
        tracks = rng.choice(len(self._probabilities), count, p=self._probabilities)
        first, stop = self._first[tracks], self._first[tracks + 1]
        a = rng.integers(first, stop)
        window = np.where(rng.random(count) < 0.8, _NEAR_FRAMES, stop - first)
        b = rng.integers(np.maximum(first, a - window), np.minimum(stop, a + window + 1))
        a, b = np.minimum(a, b), np.maximum(a, b)
        rows = np.r_[a, b]
        accumulated = rng.random(2 * count) < _ACCUMULATED
        # The later view must not hold the very points of the earlier one.
        accumulated[count:] &= self._stamps[b] - self._stamps[a] >= WINDOW
        starts = self._offsets[rows]
        stops = np.where(accumulated, self._offsets[rows + 1], starts + self._own[rows])

        stretches = rng.normal(0, 0.05, (count, 3))
        # Two sightings have different headings, so they can only share a stretch that has none.
        stretches[a != b, 1] = stretches[a != b, 0]
        grown = rng.uniform(*self._growth[tracks].T) * (rng.random(count) < 0.4)
        points, offsets = random_views(
            self._xyz,
            self._rgb,
            np.c_[starts, stops],
            np.tile(np.exp(stretches + grown[:, None]), (2, 1)),
            np.tile(self._whole[tracks], 2),
            *(self._variation.seen_again, self._variation.colourless, int(rng.integers(2**32))),
        )
        if self._variation.recoloured:
            orders = rng.permuted(np.tile([3, 4, 5], (count, 1)), axis=1)
            orders[rng.random(count) >= self._variation.recoloured] = 3, 4, 5
            columns = np.tile(orders, (2, 1)).repeat(np.diff(offsets), 0)
            points[:, 3:] = np.take_along_axis(points, columns, 1)
        return Batch(points, offsets, self._allowed[tracks], tracks)
