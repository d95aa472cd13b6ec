import numpy as np
import pytest

from rl_pointcloud_parser.descriptor.descriptor import Thresholds
from rl_pointcloud_parser.descriptor.gallery import Gallery
from rl_pointcloud_parser.descriptor.objects import cut_objects
from rl_pointcloud_parser.descriptor.reidentification import Reidentifier

CAR, POLE = 0, 1


class Robot:
    """Shows a memory objects as (id, look, x). Two looks score the cosine of their difference."""

    def __init__(self, descriptor, capacity=100):
        self.reidentifier, self.seconds = (
            Reidentifier(Gallery(descriptor, capacity), Thresholds(0.7, 0.97, 0.7, 0.7)),
            0,
        )

    def sees(self, *things, after=1, label=CAR, fixed=True, points=30):
        self.seconds += after
        ids, looks, places = np.array(things).reshape(-1, 3).T
        shape = np.random.default_rng(0).random((points, 3))
        xyz = (shape + places[:, None, None] * np.array([1, 0, 0])).reshape(-1, 3)
        instances = np.repeat(ids, points).astype(int)
        objects = cut_objects(xyz, np.full(len(xyz), label), instances, ("car", "pole"))
        vectors = np.zeros((len(ids), 64), np.float32)
        vectors[:, 0], vectors[:, 1] = np.cos(looks), np.sin(looks)
        self.matches = self.reidentifier.update(objects, vectors, int(self.seconds * 1e9), fixed)
        return self.matches.earlier.tolist()

    def watches(self, *things, **how):
        """Long enough to tell that they stand still."""
        return [self.sees(*things, **how) for _ in range(3)][-1]


@pytest.fixture
def robot(street):
    return Robot(street)


def test_an_object_that_returns_has_its_first_id_every_time(robot):
    assert robot.watches((1, 0, 0), (2, 2, 10)) == [0, 0]
    assert robot.sees(after=60) == []
    assert robot.watches((7, 0.3, 0), (8, 4, 10)) == [1, 0]
    assert robot.sees((9, 0.1, 0), after=60) == [1]
    assert robot.matches.earlier_scores[0] > 0.97
    assert len(robot.reidentifier.gallery) == 3


def test_twins_are_told_apart_by_where_they_stand(robot):
    robot.watches((1, 0, 0), (2, 0, 5))
    assert robot.watches((3, 0, 5), (4, 0, 0), (5, 0, 20)) == [2, 1, 0]


@pytest.mark.parametrize("fixed", [True, False])
def test_a_distinct_object_is_known_anywhere(robot, fixed):
    robot.watches((1, 0, 0), (2, 2, 5), fixed=fixed)
    assert robot.sees((3, 0.05, 30), (4, 2.5, 40), after=9, fixed=fixed) == [1, 0]


def test_one_of_two_twins_elsewhere_is_not_guessed(robot):
    robot.watches((1, 0, 0), (2, 0.05, 5))
    assert robot.sees((3, 0, 30), after=9) == [0]


def test_an_object_in_view_is_not_a_lost_one(robot):
    robot.watches((1, 0, 0), (2, 0, 5))
    assert robot.watches((2, 0, 5)) == [0]


def test_a_pole_does_not_move_nor_a_car_outrun_time(robot):
    robot.watches((1, 0, 0), label=POLE)
    assert robot.sees((2, 0, 30), after=9, label=POLE) == [0]
    robot.watches((3, 2, 0))
    assert robot.sees((4, 2, 500)) == [0]


def test_the_next_car_through_a_lane_is_another_car(robot):
    for x in (0, 5, 10):
        robot.sees((1, 0, x))
    assert robot.sees((2, 0.4, 10), after=5) == [0]


def test_an_id_given_out_again_is_a_new_object(robot):
    robot.watches((1, 0, 0))
    assert robot.sees((1, 2, 50), (2, 0, 0), after=10) == [0, 1]


def test_places_follow_a_jump_of_the_frame(robot):
    robot.watches((1, 0, 0), (2, 0, 5))
    jump = np.eye(4)
    jump[0, 3] = 5
    robot.reidentifier.move(jump)
    assert robot.watches((3, 0, 5)) == [1]


def test_the_nearest_is_another_object_in_view_or_remembered(robot):
    robot.sees((1, 0, 0))
    assert robot.matches.nearest.tolist() == [0]
    robot.sees((2, 0.5, 10), (3, 2, 20), (4, 2.4, 30))
    assert robot.matches.nearest.tolist() == [1, 4, 3]
    np.testing.assert_allclose(robot.matches.nearest_scores, np.cos([0.5, 0.4, 0.4]), atol=1e-6)


def test_specks_are_not_remembered(robot):
    robot.watches((1, 0, 0), points=5)
    assert len(robot.reidentifier.gallery) == 0


def test_it_stays_bounded_with_more_objects_than_room(street):
    robot, rng = Robot(street, capacity=4), np.random.default_rng(0)
    for turn in range(50):
        ids = turn + np.flatnonzero(rng.random(9) < 0.6) + 1
        earlier = robot.sees(*[(id_, id_ % 5, 3 * (id_ % 5)) for id_ in ids])
        assert all(old == 0 or old % 5 == new % 5 for old, new in zip(earlier, ids, strict=True))
    assert len(robot.reidentifier.gallery) <= 4
