import numpy as np
import pytest
import torch

from rl_pointcloud_parser import InputError
from rl_pointcloud_parser.geometry.boxes import within
from rl_pointcloud_parser.training.box_tables import Box, read_boxes
from rl_pointcloud_parser.training.parser.box_iou import birds_eye_iou, box_iou
from rl_pointcloud_parser.training.parser.box_metrics import BoxScores


def box(x, y, length, width, yaw):
    return np.array([x, y, 0, length, width, 1, yaw], float)


@pytest.mark.parametrize(
    ("other", "iou"),
    [
        ((0, 0, 2, 2, np.pi), 1),
        ((1, 0, 2, 2, 0), 1 / 3),
        ((0, 0, 2, 2, np.pi / 4), 2**-0.5),  # a regular octagon is shared
        ((0, 0, 1, 0.5, 1), 1 / 8),
        ((5, 0, 2, 2, 0.3), 0),
    ],
)
def test_birds_eye_iou_at_utm_coordinates(other, iou):
    far = box(4e5, 4e6, 0, 0, 0)
    pair = torch.tensor(np.stack([box(0, 0, 2, 2, 0), box(*other)]) + far)
    assert birds_eye_iou(*pair) == pytest.approx(iou, abs=1e-6)


def test_the_iou_of_any_two_boxes_is_the_share_of_points_in_both():
    rng = np.random.default_rng(0)
    pairs = rng.uniform([-1, -1, -1, 1, 1, 1, -4], [1, 1, 1, 4, 4, 4, 4], (2, 20, 7))
    xyz = rng.uniform(-4, 4, (200_000, 3))
    held = np.array([[within(xyz, each) for each in side] for side in pairs])
    counted = held.all(0).sum(1) / held.any(0).sum(1)
    np.testing.assert_allclose(box_iou(*torch.tensor(pairs)), counted, atol=0.02)


def test_average_precision_matches_a_count_by_hand():
    def car(x, points=100, score=1.0):
        return Box("car", box(x, 0, 4, 2, 0), points, score)

    scores = BoxScores()
    truth = [car(0), car(10), car(20), car(30, points=5)]
    # A hit, a duplicate, a hit on a box too small to count, a scrap, and a second hit.
    found = [
        car(0, 100, 0.9),
        car(0.1, 100, 0.8),
        car(30, 100, 0.7),
        car(50, 5, 0.6),
        car(10, 100, 0.5),
    ]
    scores.add(found, truth)
    assert scores.average_precision("car") == pytest.approx(100 * (1 + 2 / 3) / 3)
    assert np.isnan(scores.average_precision("person"))


@pytest.mark.parametrize(("separator", "frame"), [("\t", "007"), (";", "7")])
def test_a_table_of_boxes_is_read_as_it_was_saved(tmp_path, separator, frame):
    rows = ["Frame Class x y l w yaw points", f"{frame} van 1.5 2 4 2 0 30", "008 van 0 0 4 2 0 9"]
    (tmp_path / "boxes.tsv").write_text("\r\n".join(rows).replace(" ", separator))
    (van,) = read_boxes(tmp_path / "007.laz", {"van": "car"})
    assert (van.label, van.points, *van.box[[0, 1, 3, 4]]) == ("car", 30, 1.5, 2, 4, 2)
    with pytest.raises(InputError, match=r"lacks \['van'\]"):
        read_boxes(tmp_path / "007.laz", {"Van": "car"})
    with pytest.raises(InputError, match=r"boxes\.tsv"):
        read_boxes(tmp_path / "other/007.laz", {"van": "car"})
