import threading

from rl_pointcloud_parser.ros.queue import CloudQueue


def drain(queue):
    return list(iter(lambda: queue.take(0.01), None))


def test_the_newest_wins_and_the_rest_are_counted():
    queue = CloudQueue(lambda _: False, patience=1)
    for item in range(1, 11):
        queue.put("lidar", item)
    assert (drain(queue), queue.dropped) == ([10], 9)


def test_a_fast_sensor_does_not_starve_a_slow_one():
    queue = CloudQueue(lambda _: False, patience=1)
    queue.put("camera", "c1")
    queue.put("lidar", "l1")
    assert queue.take(1) == "c1"
    queue.put("camera", "c2")
    assert drain(queue) == ["l1", "c2"]


def test_a_lagging_tf_gives_the_newest_cloud_that_it_covers():
    covered = 0
    queue = CloudQueue(lambda stamp: stamp > covered, patience=60)
    for stamp in (1, 2, 3):
        queue.put("lidar", stamp)
    assert drain(queue) == []
    covered = 2
    assert drain(queue) == [2]
    covered = 3
    assert drain(queue) == [3]


def test_a_cloud_that_tf_never_covers_is_given_after_its_wait():
    queue = CloudQueue(lambda _: True, patience=0.02)
    queue.put("lidar", 1)
    assert queue.take(30) == 1


def test_it_is_bounded_in_clouds_and_in_sensors():
    queue = CloudQueue(lambda _: True, patience=60)
    for item in range(100_000):
        queue.put(f"frame {item // 100}", item)
    assert queue.dropped > 99_000


def test_closing_ends_a_wait():
    queue = CloudQueue(lambda _: False, patience=1)
    threading.Timer(0.01, queue.close).start()
    assert queue.take(3600) is None


def test_a_full_queue_lets_its_oldest_go_rather_than_starve():
    queue, taken = CloudQueue(lambda _: True, patience=999), []
    for number in range(20):
        queue.put("camera", number)
        taken.append(queue.take(0.001))
    assert taken == [None] * 15 + [0, 1, 2, 3, 4]
