"""Re-identification: recognise an object after the tracker has lost it."""

from dataclasses import dataclass

import numpy as np

from ..geometry.transforms import moved
from .descriptor import Thresholds
from .gallery import NAME_BYTES, Gallery
from .objects import ROOTED, Objects, place_radius

MOST_SENSORS = 16

_SENSOR_BIT = 28  # each sensor's tracker has its own ids, so a track's top bits name the sensor
_IN_VIEW = 600_000_000  # nanoseconds for which what another sensor saw is not lost
_LINK = 2_000_000_000  # nanoseconds after which an unseen id may have been given to another object
_MARGIN = 0.04  # of score, by which a match on looks alone must beat every other object
_TOP_SPEED = 30.0  # metres a second
_MOST_WEIGHT = 300.0  # of past sightings, so that a vector follows an object that changes


@dataclass(frozen=True, eq=False)
class Matches:
    """What is known of each object of a scan. Ids are 0 and places NaN where there is none.

    Attributes:
        earlier: (M,) the id that this very object had before.
        earlier_scores: (M,) score of that match.
        earlier_centers: (M, 3) where it was last seen under that id.
        nearest: (M,) id of the other object, in view or remembered, that is most like it.
        nearest_scores: (M,) score of that one.
        nearest_centers: (M, 3) where that one is, or was last seen.
    """

    earlier: np.ndarray
    earlier_scores: np.ndarray
    earlier_centers: np.ndarray
    nearest: np.ndarray
    nearest_scores: np.ndarray
    nearest_centers: np.ndarray


class Reidentifier:
    """Keeps a gallery of the objects met so far, each with the mean vector of its sightings.

    A wrong match is worse than none, and a street is full of look-alikes. So an object is
    re-identified in only two cases: it stands where a still one like it stood; or it is very like
    one lost object that could have got here, and clearly less like every other.
    """

    def __init__(self, gallery: Gallery, thresholds: Thresholds, fewest: int = 20) -> None:
        """Objects of under `fewest` points say too little to be remembered or matched."""
        self.gallery = gallery
        self._thresholds = thresholds
        self._fewest = fewest
        self._turn = int(gallery.entries["seen"].max(initial=0))
        self._sensor = np.uint32(0)
        self.unlink()

    def unlink(self) -> None:
        """Take every id from now on to be a new track, as after a restart of the tracker."""
        self.gallery.entries["track"] = 0

    def move(self, transform: np.ndarray) -> None:
        """Carry the remembered places through a (4, 4) jump of the fixed frame."""
        entries = self.gallery.entries
        for place in ("center", "start", "before"):
            entries[place] = moved(entries[place], transform)

    def update(
        self, objects: Objects, vectors: np.ndarray, stamp: int, fixed: bool, sensor: int = 0
    ) -> Matches:
        """Take in one scan's objects, whose ids are their tracks', and their (M, 64) vectors.

        `fixed` says that their frame is the same from scan to scan. `stamp` is in nanoseconds.
        `sensor` is the number of the one that took the scan, under `MOST_SENSORS`.
        """
        self._turn, self._sensor = self._turn + 1, np.uint32(sensor << _SENSOR_BIT)
        centers = objects.centers if fixed else np.full_like(objects.centers, np.nan)
        entries = self.gallery.entries
        entries["track"][np.abs(entries["stamp"] - stamp) > _LINK] = 0
        rows = self._remember(objects, vectors, centers, stamp)
        self._reidentify(objects, rows)
        return self._matches(objects, vectors)

    def _rows(self, ids: np.ndarray) -> np.ndarray:
        tracks = self.gallery.entries["track"]
        linked = np.flatnonzero(tracks)
        row_of = dict(zip(tracks[linked].tolist(), linked.tolist(), strict=True))
        return np.array([row_of.get(track, -1) for track in (ids ^ self._sensor).tolist()], int)

    def _remember(
        self, objects: Objects, vectors: np.ndarray, centers: np.ndarray, stamp: int
    ) -> np.ndarray:
        """Fold the sightings into their entries. Gives (M,) rows, -1 for an object with none."""
        gallery, rows, counts = self.gallery, self._rows(objects.ids), objects.counts
        gallery.entries["seen"][rows[rows >= 0]] = self._turn
        room = gallery.capacity - np.count_nonzero(rows >= 0)
        for i in np.flatnonzero((rows < 0) & (counts >= self._fewest))[:room]:
            rows[i] = row = gallery.add(
                vectors[i], objects.points[i], turn=self._turn, rgb=objects.colours[i]
            )
            entry = gallery.entries[row]
            entry["id"], entry["track"] = objects.ids[i], objects.ids[i] ^ self._sensor
            entry["start"] = centers[i]

        entries, known = gallery.entries, np.flatnonzero(rows >= 0)
        at = rows[known]
        entries["center"][at], entries["stamp"][at] = centers[known], stamp
        entries["name"][at] = [objects.names[i].encode()[:NAME_BYTES] for i in known]
        # A fuller sighting counts for more.
        weights = np.sqrt(counts[known]) * (counts[known] >= self._fewest)
        self._blend(at, vectors[known], weights)
        kept = np.array([len(objects.points[i]) for i in known], int)
        for i in known[kept > entries["points"][at]]:
            gallery.keep_shape(rows[i], objects.points[i], objects.colours[i])
        return rows

    def _blend(self, rows: np.ndarray, vectors: np.ndarray, weights: np.ndarray) -> None:
        past = self.gallery.entries["weight"][rows]
        sums = self.gallery.vectors[rows] * past[:, None] + vectors * weights[:, None]
        self.gallery.vectors[rows] = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
        self.gallery.entries["weight"][rows] = np.minimum(past + weights, _MOST_WEIGHT)

    def _reidentify(self, objects: Objects, rows: np.ndarray) -> None:
        """Merge each track that is a lost object into one entry with it, best matches first."""
        gallery, entries = self.gallery, self.gallery.entries
        unmatched = np.flatnonzero(rows >= 0)
        unmatched = unmatched[entries["score"][rows[unmatched]] == 0]
        radii = place_radius(objects.widths)
        table = gallery.scores(gallery.vectors[rows[unmatched]])
        xs, found = entries["center"][:, 0].copy(), []
        for i, scores in zip(unmatched, table, strict=True):
            # Only what is very like it, or near it, can matter; most of a large gallery is neither.
            near = np.abs(xs - xs[rows[i]]) < radii[i]
            near |= scores >= self._thresholds.same - _MARGIN
            near[rows[i]] = False
            rooted = objects.names[i] in ROOTED
            old = self._lost_match(rows[i], np.flatnonzero(near), scores, radii[i], rooted)
            if old is not None:
                found.append((scores[old], rows[i], old))
        merged: list[int] = []
        for score, row, old in sorted(found, reverse=True):
            if old not in merged:
                merged.append(old)
                entry = entries[row]
                entry["id"], entry["before"] = entries["id"][old], entries["center"][old]
                entry["score"] = score
                self._blend(np.array([row]), gallery.vectors[[old]], entries["weight"][[old]])
        gallery.remove(np.array(merged, int))

    def _lost_match(
        self, row: int, rows: np.ndarray, scores: np.ndarray, radius: float, rooted: bool
    ) -> int | None:
        alike, same = self._thresholds.alike, self._thresholds.same
        entries, new = self.gallery.entries, self.gallery.entries[row]
        # Two objects that were in view together are two objects.
        lost = rows[entries["seen"][rows] < new["born"]]
        tracks, ages = entries["track"][lost], np.abs(entries["stamp"][lost] - new["stamp"])
        of_another = (tracks > 0) & ((tracks ^ new["track"]) >> _SENSOR_BIT > 0)
        lost = lost[~(of_another & (ages < _IN_VIEW))]
        if not len(lost):
            return None
        centers = entries["center"][lost]
        away = np.linalg.norm(centers - new["center"], axis=1)
        stayed = away < radius
        if np.linalg.norm(new["center"] - new["start"]) < radius and stayed.any():
            stayed &= np.linalg.norm(centers - entries["start"][lost], axis=1) < 2 * radius
            stayed &= scores[lost] >= alike
            if stayed.any():
                return lost[stayed][scores[lost[stayed]].argmax()]

        best = scores[lost].argmax()
        old, rivals = lost[best], scores[rows[rows != lost[best]]]
        seconds = abs(int(new["stamp"]) - int(entries["stamp"][old])) / 1e9
        too_far = away[best] > radius + (0 if rooted else _TOP_SPEED * seconds)
        distinct = scores[old] >= max(same, rivals.max(initial=-1) + _MARGIN)
        return old if distinct and not too_far else None

    def _matches(self, objects: Objects, vectors: np.ndarray) -> Matches:
        count, entries, rows = len(objects), self.gallery.entries, self._rows(objects.ids)
        ids, scores = np.zeros((2, count), np.uint32), np.zeros((2, count), np.float32)
        centers = np.full((2, count, 3), np.nan)
        known = np.flatnonzero(rows >= 0)
        again = known[entries["score"][rows[known]] > 0]
        found = entries[rows[again]]
        ids[0, again], scores[0, again], centers[0, again] = (
            found[field] for field in ("id", "score", "before")
        )

        table = self.gallery.scores(vectors)
        table[known, rows[known]] = -np.inf
        others = np.flatnonzero(len(entries) > (rows >= 0))
        if len(others):
            best = table.argmax(1)[others]
            found = entries[best]
            in_view = found["seen"] == self._turn
            ids[1, others] = np.where(in_view, found["track"] ^ self._sensor, found["id"])
            scores[1, others], centers[1, others] = table[others, best], found["center"]
        return Matches(ids[0], scores[0], centers[0], ids[1], scores[1], centers[1])
