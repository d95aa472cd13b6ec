import numpy as np
import pytest

from rl_pointcloud_parser import Scene
from rl_pointcloud_parser.training.parser.metrics import Scores, calibrate

CLASSES = ("road", "car")


def scored(truth, true_ids, labels, ids, confidence):
    """Each entry stands for 500 points. Truth 2 allows either class."""
    truth, true_ids, labels, ids = (np.repeat(v, 500) for v in (truth, true_ids, labels, ids))
    scores = Scores(CLASSES, np.array([[1, 0], [0, 1], [1, 1]]))
    scores.add(
        Scene(CLASSES, labels, ids, labels * 0 + confidence, labels * 0.0, []), truth, true_ids
    )
    return scores


def test_scores_match_a_count_by_hand():
    scores = scored(
        truth=[0, 0, 0, 1, 1, 1, 1, 2, -1],
        true_ids=[0, 0, 0, 1, 1, 1, 2, 0, 0],
        labels=[0, 0, 1, 1, 1, 0, 0, 1, 1],
        ids=[0, 0, 5, 6, 6, 0, 0, 7, 8],
        confidence=0.9,
    )
    assert scores.by_class()["car"] == pytest.approx(
        {
            "IoU": 40,
            "recall": 50,
            "precision": 200 / 3,
            "object F1": 50,
            "box AP": np.nan,
            "box AP 0.7": np.nan,
        },
        nan_ok=True,
    )
    assert scores.summary()["accuracy"] == 62.5
    assert scores.summary()["calibration error"] == pytest.approx(0.275, abs=1e-3)


def test_calibration_brings_confidence_to_the_accuracy():
    # Stated odds of 1 and 9 were right with odds of 1/3 and 1.
    unsure = scored([0] * 4, [0] * 4, [0, 1, 1, 1], [0] * 4, confidence=0.5)
    sure = scored([0] * 4, [0] * 4, [0, 0, 1, 1], [0] * 4, confidence=0.9)
    expected = {"temperature": 2, "calibration_bias": -np.log(3)}
    assert calibrate([unsure, sure]) == pytest.approx(expected, abs=0.02)
