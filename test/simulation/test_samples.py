from functools import cache

import numpy as np
import pytest
from scipy.spatial import cKDTree

from rl_pointcloud_parser.simulation.samples import (
    PLACES,
    classes_of,
    training_cloud,
    training_sample,
)
from rl_pointcloud_parser.simulation.shapes import rotation


@cache
def samples(place):
    return [training_sample(place, seed) for seed in range(12)]


def clouds(place):
    return [cloud for cloud, _ in samples(place)]


@pytest.mark.parametrize("place", PLACES)
def test_every_instance_has_a_box_that_holds_its_points(place):
    inside = []
    for cloud, boxes in samples(place):
        instances = cloud.fields["instance"]
        assert set(boxes) == set(np.unique(instances)) - {0}
        for instance, box in boxes.items():
            local = (cloud.xyz[instances == instance] - box[:3]) @ rotation(box[6])
            inside.append((np.abs(local) < box[3:6] / 2 + 0.15).all(1).mean())
    assert np.mean(inside) > 0.97


def test_false_points_belong_to_nothing_and_training_cloud_drops_them():
    counts = [np.sum(cloud.fields["label"] == 255) for cloud in clouds("hall")]
    seed = int(np.argmax(counts))
    cloud = clouds("hall")[seed]
    assert counts[seed] > 100 and not cloud.fields["instance"][cloud.fields["label"] == 255].any()
    assert len(training_cloud("hall", seed)) == len(cloud) - counts[seed]


def test_a_car_seen_from_one_side_has_its_whole_box():
    car, sizes = classes_of("street").index("car"), []
    for cloud, boxes in samples("street"):
        cars = np.unique(cloud.fields["instance"][cloud.fields["label"] == car])
        sizes += [boxes[instance][3:6] for instance in cars]
    assert len(sizes) > 50 and (np.percentile(sizes, 2, axis=0) > (2.3, 1.3, 1.1)).all()


@pytest.mark.parametrize("place", sorted(set(PLACES) - {"tabletop"}))  # it has several levels
def test_samples_are_valid_level_and_bounded(place):
    slopes = []
    for cloud in clouds(place):
        assert 2000 <= len(cloud) <= 120_000 and cloud.valid().all() and cloud.pose is None
        assert (cloud.fields["label"].dtype, cloud.fields["instance"].dtype) == (
            np.uint8,
            np.uint32,
        )
        label = classes_of(place).index("road" if PLACES[place] == "street" else "floor")
        if len(ground := cloud.xyz[cloud.fields["label"] == label]) > 500:
            normal = np.linalg.eigh(np.cov(ground.T))[1][:, 0]
            slopes.append(np.degrees(np.arccos(abs(normal[2]))))
    assert len(slopes) >= 4 and max(slopes) < (10 if PLACES[place] == "street" else 2.5)


@pytest.mark.parametrize("place", ["street", "room"])
def test_every_class_occurs(place):
    labels = np.concatenate([cloud.fields["label"] for cloud in clouds(place)])
    counts = np.bincount(labels[labels != 255])
    assert len(counts) == len(classes_of(place)) and counts.min() > 200


@pytest.mark.parametrize("place", PLACES)
def test_a_seed_repeats_and_another_differs(place):
    again, (first, second, *_) = training_sample(place, 0)[0], clouds(place)
    np.testing.assert_array_equal(again.xyz, first.xyz)
    np.testing.assert_array_equal(again.fields["instance"], first.fields["instance"])
    assert not np.array_equal(first.xyz[:100], second.xyz[:100])


@pytest.mark.parametrize(("place", "channel"), [("room", "rgb"), ("street", "intensity")])
def test_colour_and_intensity_do_not_give_the_class_away(place, channel):
    looks, labels = [], []
    for cloud in clouds(place):
        if (values := getattr(cloud, channel)) is not None:
            present, rows = np.unique(cloud.fields["label"], return_index=True)
            looks.append(values[rows].reshape(len(rows), -1))
            labels.append(present)
    looks, labels = np.concatenate(looks), np.concatenate(labels)
    nearest = cKDTree(looks + np.random.default_rng(0).random(looks.shape))
    guess = labels[nearest.query(nearest.data, 2)[1][:, 1]]
    assert len(labels) > 60 and np.mean(guess == labels) < 0.35
