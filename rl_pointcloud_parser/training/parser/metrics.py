"""Scores of a parser against labelled clouds. Points are pooled over all clouds."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ...scene import Scene
from ..box_tables import Box
from .box_metrics import MIN_OBJECT_POINTS, BoxScores

_MIN_CLASS_POINTS = 500  # a rarer class is left out of the means
_BINS = 1000


class Scores:
    """Running totals. A point whose truth allows several classes is right with any of them.

    Attributes:
        confusion: (label_sets, K) points of each truth that were given each class.
        objects: (K, 3) hits, false alarms and misses; a hit has the class and point IoU over 0.5.
    """

    def __init__(self, classes: tuple[str, ...], allowed: np.ndarray) -> None:
        self.classes, self._allowed = classes, allowed.astype(bool)
        self.confusion = np.zeros(allowed.shape, np.int64)
        self.objects = np.zeros((len(classes), 3), np.int64)
        self._boxes = {"box AP": BoxScores(0.5), "box AP 0.7": BoxScores(0.7)}
        self._by_confidence = np.zeros((_BINS, 2), np.int64)  # wrong, right

    def add(
        self, scene: Scene, targets: np.ndarray, instances: np.ndarray, boxes: Sequence[Box] = ()
    ) -> None:
        """Count one scene against (N,) targets (-1: unlabelled), instances (0: none) and boxes."""
        known = (targets >= 0) & (scene.labels < len(self.classes))
        truth, said = targets[known], scene.labels[known]
        np.add.at(self.confusion, (truth, said), 1)
        bins = np.minimum(scene.confidence[known] * _BINS, _BINS - 1).astype(int)
        np.add.at(self._by_confidence, (bins, self._allowed[truth, said].astype(int)), 1)
        for label in range(len(self.classes)):
            # Where the truth might be this class, its objects are not known.
            clear = (truth == label) | ~self._allowed[truth, label]
            true_ids = instances[known] * (truth == label)
            said_ids = scene.instances[known] * (said == label)
            either = clear & ((true_ids > 0) | (said_ids > 0))
            self.objects[label] += _match(true_ids[either], said_ids[either])
        counted = (truth == said) | ~self._allowed[truth, said]
        sizes = np.bincount(scene.instances[known][counted], minlength=len(scene.objects) + 1)
        found = [Box(each.label, each.box, sizes[each.id], each.score) for each in scene.objects]
        for scores in self._boxes.values():
            scores.add(found, boxes)

    def by_class(self) -> dict[str, dict[str, float]]:
        """IoU, recall, precision, object F1 and box AP, in per cent, of the classes with points."""
        scores = {}
        for label, name in enumerate(self.classes):
            right, true = self.confusion[label, label], self.confusion[label].sum()
            false = self.confusion[~self._allowed[:, label], label].sum()
            if true >= _MIN_CLASS_POINTS:
                scores[name] = {
                    "IoU": 100 * right / (true + false),
                    "recall": 100 * right / true,
                    "precision": 100 * right / max(right + false, 1),
                    "object F1": _f1(self.objects[label]),
                    **{key: each.average_precision(name) for key, each in self._boxes.items()},
                }
        return scores

    def summary(self) -> dict[str, float]:
        """The means over classes, accuracy over points, pooled object F1, and calibration error."""
        classes, points = self.by_class().values(), max(self.confusion.sum(), 1)
        stated = (np.arange(_BINS) + 0.5) / _BINS * self._by_confidence.sum(1)
        excess = (stated - self._by_confidence[:, 1]).reshape(10, -1).sum(1)
        precisions = {
            key.replace("AP", "mAP"): [c[key] for c in classes if not np.isnan(c[key])]
            for key in self._boxes
        }
        return {
            "mIoU": float(np.mean([c["IoU"] for c in classes] or np.nan)),
            "mean class accuracy": float(np.mean([c["recall"] for c in classes] or np.nan)),
            "accuracy": 100 * self.confusion[self._allowed].sum() / points,
            "object F1": _f1(self.objects.sum(0)),
            **{key: float(np.mean(each or np.nan)) for key, each in precisions.items()},
            "calibration error": np.abs(excess).sum() / points,
        }

    def surprise(self, temperature: float, bias: float) -> float:
        """Mean log loss of the confidence, were it calibrated as `ModelSettings` describes."""
        stated = expit(logit((np.arange(_BINS) + 0.5) / _BINS) / temperature + bias)
        likelihood = self._by_confidence * np.log(np.stack([1 - stated, stated], 1) + 1e-12)
        return -likelihood.sum() / max(self._by_confidence.sum(), 1)


def calibrate(scores: list[Scores]) -> dict[str, float]:
    """The settings that make a raw confidence most honest, with every source weighing the same."""
    fitted = minimize(
        lambda x: sum(s.surprise(*x) for s in scores), (1, 0), bounds=[(0.3, 4), (-2, 2)]
    )
    return dict(zip(("temperature", "calibration_bias"), fitted.x.tolist(), strict=True))


def _match(truth: np.ndarray, said: np.ndarray) -> np.ndarray:
    """Hits, false alarms and misses, from two (N,) arrays of object numbers."""
    true_ids, true_index = np.unique(truth, return_inverse=True)
    said_ids, said_index = np.unique(said, return_inverse=True)
    overlap = np.zeros((len(true_ids), len(said_ids)), int)
    np.add.at(overlap, (true_index, said_index), 1)
    true_size, said_size = overlap.sum(1), overlap.sum(0)
    hit = (3 * overlap > true_size[:, None] + said_size) & (true_ids[:, None] > 0) & (said_ids > 0)
    counted = (true_ids > 0) & (true_size >= MIN_OBJECT_POINTS)
    false = (said_ids > 0) & (said_size >= MIN_OBJECT_POINTS) & ~hit.any(0)
    return np.array([(counted & hit.any(1)).sum(), false.sum(), (counted & ~hit.any(1)).sum()])


def _f1(counts: np.ndarray) -> float:
    hits, false, missed = counts
    return 200 * hits / (2 * hits + false + missed) if hits + missed else np.nan
