"""The objects that a descriptor is trained and scored on, as each cloud showed them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...cloud import Cloud
from ...descriptor.accumulation import WINDOW, Accumulator
from ...descriptor.descriptor import Descriptor
from ...descriptor.objects import Objects

_FEWEST_TO_TRAIN, _FEWEST_TO_SCORE = 25, 50  # points
_MOST_TO_TRAIN = 768


@dataclass(frozen=True, eq=False)
class Sighting:
    """One object in one cloud.

    Attributes:
        xyz: (N, 3) float32 metres about their centroid, z up.
        rgb: (N, 3) uint8; black for no colour.
        own: How many of the points, from the first, are this cloud's. For training, its track's
            earlier points follow.
        meaning: Its class, or the classes that it may be of.
        track: Equal for the sightings of one object.
        frame, stamp: Number of its cloud in its recording, and that cloud's time in nanoseconds.
    """

    xyz: np.ndarray
    rgb: np.ndarray
    own: int
    meaning: tuple[str, ...]
    track: tuple
    frame: int = 0
    stamp: int = 0

    @classmethod
    def of(cls, xyz: np.ndarray, meaning: tuple[str, ...], track: tuple, split: str) -> "Sighting":
        """An object that has no colour and no past."""
        return cls(*_stored(xyz, np.zeros(xyz.shape, np.uint8), len(xyz), split), meaning, track)

    def cloud(self) -> Cloud:
        """Its own points."""
        return Cloud(self.xyz[: self.own], self.rgb[: self.own])


@dataclass(frozen=True, eq=False)
class Collection:
    """The sightings of one source.

    Attributes:
        whole: They have sides that no one view shows.
        revisit: How many clouds later an object is looked for again.
        recordings: That they came from, where ids last.
    """

    sightings: list[Sighting] = field(default_factory=list)
    weight: float = 1.0
    whole: bool = False
    revisit: int = 0
    recordings: Sequence["Recording"] = ()


class Recording:
    """Makes sightings of one cloud's objects after another's, accumulated as the stage does it."""

    def __init__(
        self, name: Hashable, label_sets: Sequence[tuple[str, ...]], split: str, fixed: bool
    ) -> None:
        """The objects' labels index `label_sets`. `fixed` says that the clouds share one frame."""
        self._name, self._label_sets, self._split, self._fixed = name, label_sets, split, fixed
        self._accumulator, self._frame = Accumulator(), -1
        self._scored: list[tuple[Objects, int]] = []

    def add(self, objects: Objects, lasting: np.ndarray, stamp: int | None) -> Iterator[Sighting]:
        """The next cloud's sightings. `lasting` is (M,) bool: the id means the same in each cloud.

        Clouds with no stamp are taken to be too far apart to accumulate.
        """
        self._frame = frame = self._frame + 1
        stamp = frame * WINDOW if stamp is None else stamp
        tracks = objects
        if lasting.any() and self._split == "train":
            tracks = self._accumulator.update(objects, stamp, self._fixed)
        elif lasting.any():
            self._scored.append((objects, stamp))
        fewest = _FEWEST_TO_TRAIN if self._split == "train" else _FEWEST_TO_SCORE
        for i in np.flatnonzero(objects.counts >= fewest):
            seen, own = tracks if lasting[i] else objects, len(objects.points[i])
            track = (self._name, int(objects.ids[i]), None if lasting[i] else frame)
            stored = _stored(seen.points[i], seen.colours[i], own, self._split)
            yield Sighting(*stored, self._label_sets[objects.labels[i]], track, frame, stamp)

    def track_vectors(self, descriptor: Descriptor) -> dict[tuple[tuple, int], np.ndarray]:
        """By a scored sighting's track and stamp, the vector that the stage would give it."""
        accumulator, found = Accumulator(), {}
        for objects, stamp in self._scored:
            vectors = accumulator.embed(descriptor, objects, stamp, self._fixed)[1]
            for id_, vector in zip(objects.ids.tolist(), vectors, strict=True):
                found[(self._name, id_, None), stamp] = vector
        return found


def _stored(
    xyz: np.ndarray, rgb: np.ndarray, own: int, split: str
) -> tuple[np.ndarray, np.ndarray, int]:
    if split == "train" and own > _MOST_TO_TRAIN:
        chosen = np.random.default_rng(0).choice(own, _MOST_TO_TRAIN, replace=False)
        rows, own = np.r_[chosen, own : len(xyz)], _MOST_TO_TRAIN
        xyz, rgb = xyz[rows], rgb[rows]
    return (xyz - xyz.mean(0, np.float64)).astype(np.float32), rgb, own
