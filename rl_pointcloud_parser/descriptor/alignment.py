"""Find how two clouds of one place lie on each other, from their objects and with no first guess.

Pairs of look-alike objects propose turns and shifts; the proposals that most objects agree with
are refined on all the points by ICP; and the best stands only if the clouds then really coincide.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry.icp import Surface, apart
from ..geometry.transforms import moved
from .objects import Objects, place_radius

FEWEST_PAIRS = 3
_LOOK_ALIKES = 10  # that each object may be paired with
_MOST_CANDIDATES = 2500  # such pairs
_PROPOSALS, _REFINED = 1500, 4
_LEAST_OVERLAP = 0.55
_CLEAR_LEAD = 0.9  # no other alignment may overlap by this share of the best one's
_ICP_POINTS = 4000
_DISTANCES = (8, 4, 2)  # spacings, for ICP


@dataclass(frozen=True, eq=False)
class Place:
    """A scan or a map: its valid (N, 3) level points, its objects and their (M, 64) vectors."""

    xyz: np.ndarray
    objects: Objects
    vectors: np.ndarray

    def spacing(self) -> float:
        """Metres of detail at which to compare it: 0.05 for a room, up to 0.3 for a street."""
        flat = self.xyz[:: 1 + len(self.xyz) // 10_000, :2]
        radius = np.quantile(np.linalg.norm(flat - np.median(flat, 0), axis=1), 0.9)
        return float(np.clip(radius / 70, 0.05, 0.3))


@dataclass(frozen=True, eq=False)
class Alignment:
    """The outcome of `align`.

    Attributes:
        transform: (4, 4) from the second place's frame to the first's; None for no match.
        overlap: The share of upright surfaces that coincide, where both clouds have points.
        why: For no match, the reason.
    """

    transform: np.ndarray | None
    overlap: float = 0.0
    why: str = ""


def align(first: Place, second: Place, alike: float) -> Alignment:
    """Align two places whose objects count as look-alikes from the score `alike`."""
    if (count := min(len(first.objects), len(second.objects))) < FEWEST_PAIRS:
        return Alignment(None, why=f"one cloud has {count} objects, and {FEWEST_PAIRS} are needed")
    if not (proposals := propose(first, second, alike, _REFINED)):
        return Alignment(None, why=f"no {FEWEST_PAIRS} objects lie alike in both clouds")
    spacing = min(first.spacing(), second.spacing())
    target, source = Surface(first.xyz, spacing), Surface(second.xyz, spacing)
    refined = [target.register(source.sample(_ICP_POINTS), each, _DISTANCES) for each in proposals]
    overlaps = [
        min(source.overlap(target, each), target.overlap(source, np.linalg.inv(each)))
        for each in refined
    ]
    best, overlap = refined[np.argmax(overlaps)], max(overlaps)
    if overlap < _LEAST_OVERLAP:
        return Alignment(None, overlap, f"at best {overlap:.0%} of their surfaces coincide")
    centers = second.objects.centers
    for other, other_overlap in zip(refined, overlaps, strict=True):
        if other_overlap > _CLEAR_LEAD * overlap and apart(best, other, centers) > 3 * spacing:
            return Alignment(None, overlap, "the place repeats itself, and fits in several ways")
    return Alignment(best, overlap)


def propose(first: Place, second: Place, alike: float, most: int) -> list[np.ndarray]:
    """Up to `most` distinct (4, 4) level transforms, those that pair the most objects first."""
    scores = second.vectors @ first.vectors.T
    ranked = np.argsort(-scores, axis=1)[:, :_LOOK_ALIKES]
    b, a = np.tile(np.arange(len(ranked)), ranked.shape[1]), ranked.T.ravel()
    kept = np.flatnonzero(scores[b, a] >= alike)[:_MOST_CANDIDATES]
    a, b = a[kept], b[kept]

    # Two right candidates are as far apart in one cloud as in the other. Those that share most
    # such partners come first (the second-order compatibility of Chen et al. 2022).
    to, start = first.objects.centers[a], second.objects.centers[b]
    slack = place_radius(first.objects.widths)
    span, tolerance = cdist(to, to), np.maximum(slack[a], slack[a, None])
    fits = (np.abs(span - cdist(start, start)) < tolerance) & (span > 2 * tolerance)
    fits = (fits & (b != b[:, None])).astype(np.float32)
    support = np.triu(fits @ fits * fits).ravel()
    best = np.flatnonzero(support)
    i, j = np.divmod(best[np.argsort(-support[best], kind="stable")[:_PROPOSALS]], max(len(a), 1))
    if not len(i):
        return []

    there, here = to[:, 0] + 1j * to[:, 1], start[:, 0] + 1j * start[:, 1]
    turns = np.exp(1j * np.angle((there[j] - there[i]) * (here[j] - here[i]).conj()))
    shifts = (there[i] + there[j] - turns * (here[i] + here[j])) / 2
    misses = np.abs(turns[:, None] * here + shifts[:, None] - there) / slack[a]
    votes = (1 - misses**2).clip(0).sum(1)

    proposals: list[np.ndarray] = []
    for k in np.argsort(-votes):
        agree = misses[k] < 1
        if min(len(set(a[agree])), len(set(b[agree]))) < FEWEST_PAIRS:
            continue
        transform = np.eye(4)
        transform[:2, :2] = [[turns[k].real, -turns[k].imag], [turns[k].imag, turns[k].real]]
        transform[:3, 3] = np.median(to[agree] - moved(start[agree], transform), axis=0)
        if all(apart(transform, other, start[agree]) > 2 * slack.mean() for other in proposals):
            proposals.append(transform)
        if len(proposals) == most:
            break
    return proposals
