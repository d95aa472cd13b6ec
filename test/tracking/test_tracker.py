import numpy as np
import pytest

from rl_pointcloud_parser.scene import Scene, SceneObject
from rl_pointcloud_parser.tracking.tracker import MAX_LOST, Tracker, with_track_ids

CAR, PERSON, POLE = (4.2, 1.8, 1.5), (0.6, 0.5, 1.7), (0.2, 0.2, 4.0)


def box(x, y, label="car", size=CAR, yaw=0.0, id=1):
    return SceneObject(id, label, 0.9, np.array([x, y, size[2] / 2]), np.array(size), yaw, True)


def follow(scans, rate=10, **options):
    tracker = Tracker()
    return [tracker.update(scan, int(n * 1e9 / rate), **options) for n, scan in enumerate(scans)]


@pytest.mark.parametrize("rate", [2, 10, 30])
@pytest.mark.parametrize("origin", [(0, 0), (388096, 3948996)])
def test_ids_last_and_velocities_are_right(rate, origin):
    rng = np.random.default_rng(rate)
    starts = np.array([[0, 0], [40, 3.5], [10, -6], [10, -8.0]]) + origin
    speeds = np.array([[12, 0], [-9, 0], [0, 0], [1.0, -1.0]])
    kinds = [("car", CAR)] * 3 + [("person", PERSON)]
    scans = [
        [
            box(*start + speed * n / rate + rng.normal(0, 0.03, 2), label, rng.normal(size, 0.05))
            for start, speed, (label, size) in zip(starts, speeds, kinds, strict=True)
        ]
        for n in range(4 * rate)
    ]
    results = follow(scans, rate)
    assert all([track.id for track in tracks] == [1, 2, 3, 4] for tracks in results)
    late = [[track.velocity[:2] for track in tracks] for tracks in results[2 * rate :]]
    assert np.abs(np.mean(late, axis=0) - speeds).max() < 0.2


def test_a_new_object_is_reported_at_once_as_it_was_seen():
    _, (_, new) = follow([[box(0, 0)], [box(0, 0), box(9, 9, "person", PERSON, 0.3, id=7)]])
    assert (new.id, new.label, new.detection, new.yaw) == (2, "person", 7, 0.3)
    assert new.center.tolist() == [9, 9, 0.85]


def test_a_track_coasts_through_a_miss_then_hides_then_keeps_its_id():
    results = follow([[] if 10 <= n < 18 else [box(n, 0)] for n in range(20)])
    (coasting,) = results[11]
    assert coasting.detection is None
    assert coasting.center[0] == pytest.approx(11, abs=0.1)
    assert results[16] == []
    assert [track.id for track in results[18]] == [1]


def test_a_single_false_alarm_does_not_coast():
    assert follow([[box(0, 0)], []])[1] == []


def test_a_label_ignores_a_slip_but_follows_a_lasting_change():
    labels = ["car", "car", "large_vehicle", "car"] * 3 + ["large_vehicle"] * 30
    results = follow([[box(0, 0, label)] for label in labels])
    assert {tracks[0].label for tracks in results[:12]} == {"car"}
    assert (results[-1][0].id, results[-1][0].label) == (1, "large_vehicle")


def test_a_parked_car_that_comes_into_view_has_no_speed():
    lengths = np.r_[np.linspace(1, 4.2, 10), np.linspace(4.2, 1, 10)]
    results = follow([[box(length / 2, 0, size=(length, 1.8, 1.5))] for length in lengths])
    assert {tracks[0].id for tracks in results} == {1}
    assert max(np.linalg.norm(tracks[0].velocity) for tracks in results) < 0.1


def test_a_box_does_not_spin_when_its_fit_turns_by_quarters():
    fits = [box(0, 0, size=(1.8, 4.2, 1.5), yaw=np.pi / 2), box(0, 0, yaw=np.pi)]
    for (track,) in follow([[fit] for fit in [box(0, 0), *fits * 4]]):
        assert (track.yaw, *track.size) == pytest.approx((0, *CAR))


def test_people_who_cross_keep_their_ids():
    paths = [(0.14 * n - 2, 0.1 * n - 1.4) for n in range(30)]
    scans = [[box(x, y, "person", PERSON), box(-x, y + 0.1, "person", PERSON)] for x, y in paths]
    assert all([track.id for track in tracks] == [1, 2] for tracks in follow(scans))


def test_poles_are_followed_in_a_frame_that_rides_on_the_robot():
    scans = [[box(8 * k - 1.3 * n, 5, "pole", POLE) for k in range(5)] for n in range(10)]
    last = follow(scans, fixed=False)[-1]
    assert [track.id for track in last] == [1, 2, 3, 4, 5]
    assert last[0].velocity == pytest.approx([-13, 0, 0], abs=0.3)


def test_time_that_jumps_starts_new_tracks_with_new_ids():
    tracker = Tracker()
    ids = [tracker.update([box(0, 0)], stamp * 10**9)[0].id for stamp in (100, 101, 130, 100)]
    assert ids == [1, 1, 2, 3]


@pytest.mark.parametrize("step", [0, 10**6])
def test_the_store_is_bounded(step):
    tracker = Tracker()
    for n in range(40):
        tracker.update([box(50 * n, 9 * k, "pole", POLE) for k in range(100)], n * step)
    assert 100 <= len(tracker) <= 100 + MAX_LOST


def test_a_scene_takes_the_track_ids():
    tracker = Tracker()
    tracker.update([box(0, 0, id=1), box(20, 0, id=2)], 0)
    objects = [box(20, 0, id=1), box(0, 0, id=2)]
    zeros = np.zeros(4)
    scene = Scene(("car",), zeros, np.array([0, 1, 2, 1], np.uint32), zeros, zeros, objects)
    tracked = with_track_ids(scene, tracker.update(objects, 10**8))
    assert tracked.instances.tolist() == [0, 2, 1, 2]
    assert [one.id for one in tracked.objects] == [2, 1]


def test_a_class_that_its_model_says_moves_keeps_its_id_at_speed():
    def ids(tracker):
        places = [np.array([3.0 * step, 0, 0]) for step in range(4)]
        carts = [SceneObject(1, "cart", 0.9, place, np.ones(3), 0.0, True) for place in places]
        return {tracker.update([cart], step * 500_000_000)[0].id for step, cart in enumerate(carts)}

    assert len(ids(Tracker({"cart": 6.0}))) == 1
    assert len(ids(Tracker())) == 4
