"""The paper's two tests, knowing an object again, and the baseline of plain extents.

The tests draw ten candidates at random. Here each figure is the exact mean over all such draws,
in per cent, so that it has no seed.
"""

from collections import ChainMap

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import comb

from ...descriptor.accumulation import WINDOW
from ...descriptor.descriptor import Descriptor
from .sightings import Collection, Sighting

RIVALS = 9
_MOST_SEARCHED = 1000  # objects of one source; every pair of them is compared


def score(descriptor: Descriptor, collection: Collection) -> dict[str, float]:
    """The figures that a source has enough objects for, with those of plain extents."""
    sightings = collection.sightings
    clouds = [sighting.cloud() for sighting in sightings]
    vectors, extents = descriptor.embed(clouds), plain_extents([cloud.xyz for cloud in clouds])
    labels = np.array([" or ".join(sighting.meaning) for sighting in sightings])
    tracks = np.unique([str(sighting.track) for sighting in sightings], return_inverse=True)[1]

    # One sighting of each object whose class is sure, so that none is found by finding itself.
    order = np.random.default_rng(0).permutation(len(sightings))
    firsts = np.isin(np.arange(len(order)), np.unique(tracks[order], return_index=True)[1])
    rows = [row for row in order[firsts] if len(sightings[row].meaning) == 1][:_MOST_SEARCHED]
    a, b = np.array(rows, int)[np.stack(np.triu_indices(len(rows), 1))]
    said_same = descriptor.same_class(vectors[a], vectors[b]) > 0.5
    figures = {
        "search": search_accuracy(vectors[rows], labels[rows]),
        "search by sign bits": search_accuracy(sign_bits(vectors[rows]), labels[rows]),
        "search by extents": search_accuracy(extents[rows], labels[rows]),
        "pairs": pair_accuracy(said_same, labels[a] == labels[b]),
    }
    if any(sighting.rgb.any() for sighting in sightings):
        plain = descriptor.embed(clouds[row].xyz for row in rows)
        figures["search with no colour"] = search_accuracy(plain, labels[rows])
    if collection.revisit:
        later = _later(sightings, collection.revisit)
        tracked = ChainMap(*(each.track_vectors(descriptor) for each in collection.recordings))
        accumulated = np.array(
            [tracked.get((s.track, s.stamp), v) for s, v in zip(sightings, vectors, strict=True)]
        )
        stamps = np.array([each.stamp for each in sightings])
        for name, times in (("seen again", 1), ("seen again twice as late", 2)):
            then = _later(sightings, times * collection.revisit)
            # A track that still holds points of the query's scan would be found by those.
            then[stamps[then] - stamps < WINDOW] = -1
            figures[name] = recall_accuracy(accumulated, labels, tracks, then)
        figures["seen again in one scan"] = recall_accuracy(vectors, labels, tracks, later)
        figures["seen again by extents"] = recall_accuracy(extents, labels, tracks, later)
    return {name: value for name, value in figures.items() if np.isfinite(value)}


def search_accuracy(vectors: np.ndarray, labels: np.ndarray) -> float:
    """How often the one object of the query's class is the nearest of ten."""
    wins = []
    for query, distances in enumerate(cdist(vectors, vectors)):
        same = labels == labels[query]
        others = distances[~same]
        same[query] = False
        if same.any() and len(others) >= RIVALS:
            wins.append(_win_rate(distances[same], others).mean())
    return _per_cent(wins)


def recall_accuracy(
    vectors: np.ndarray, labels: np.ndarray, tracks: np.ndarray, later: np.ndarray
) -> float:
    """How often an object's later sighting is the nearest of ten sightings of its class.

    `later` is the row of each object's later sighting, or -1 for none.
    """
    wins = []
    for query in np.flatnonzero(later >= 0):
        distances = np.linalg.norm(vectors - vectors[query], axis=1)
        others = distances[(labels == labels[query]) & (tracks != tracks[query])]
        if len(others) >= RIVALS:
            wins.append(_win_rate(distances[later[query]], others))
    return _per_cent(wins)


def pair_accuracy(said_same: np.ndarray, same: np.ndarray) -> float:
    """The share of right decisions, with same-class and other pairs weighted equally."""
    return (_per_cent(said_same[same]) + _per_cent(~said_same[~same])) / 2


def sign_bits(vectors: np.ndarray) -> np.ndarray:
    """One bit a value; Euclidean distance between these ranks as Hamming distance does."""
    return (vectors > 0).astype(np.float32)


def plain_extents(objects: list[np.ndarray]) -> np.ndarray:
    """(M, 3) width, length and height along the principal axes, each scaled to unit spread."""
    sizes = []
    for xyz in objects:
        flat = xyz[:, :2] - xyz[:, :2].mean(0)
        sides = np.ptp(flat @ np.linalg.eigh(flat.T @ flat)[1], axis=0)
        sizes.append([sides.min(), sides.max(), np.ptp(xyz[:, 2])])
    return np.array(sizes) / np.maximum(np.std(sizes, 0), 1e-9)


def _later(sightings: list[Sighting], frames: int) -> np.ndarray:
    """(M,) row of each one's object, that many frames later; -1 if it is not seen then."""
    row_of = {(each.track, each.frame): row for row, each in enumerate(sightings)}
    return np.array([row_of.get((each.track, each.frame + frames), -1) for each in sightings])


def _win_rate(distances: np.ndarray, others: np.ndarray) -> np.ndarray:
    """That nine of `others` are all farther. A tie is a loss."""
    farther = len(others) - np.searchsorted(np.sort(others), distances, "right")
    return comb(farther, RIVALS) / comb(len(others), RIVALS)


def _per_cent(shares: np.ndarray | list) -> float:
    return 100 * float(np.mean(shares)) if len(shares) else float("nan")
