import threading
import time
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from harness import cloud_to_message
from rclpy.node import Node
from rclpy.parameter import Parameter

from rl_pointcloud_parser import Cloud, InputError, Parser
from rl_pointcloud_parser.io.pointcloud2 import POINT_CLOUD, decode
from rl_pointcloud_parser.io.transforms import SECOND, stamp_of
from rl_pointcloud_parser.preprocessing.ground import find_ground
from rl_pointcloud_parser.ros.convert import message_class, to_message
from rl_pointcloud_parser.ros.parser_node import ParserNode
from rl_pointcloud_parser.ros.subscriptions import qos

NAME = "/parser_node"


@pytest.fixture
def parser(probe, start):
    """Starts a parser that the probe feeds and hears."""

    def start_parser(profile=10, **settings):
        probe.listen("labeled_points")
        probe.listen("obstacle_points")
        publisher = probe.offer("points", profile=profile)
        node = start(ParserNode, **settings)
        probe.wait_for(publisher.get_subscription_count)
        return node

    return start_parser


def small(seconds, frame="lidar", **more):
    xyz = np.random.default_rng(0).uniform([-9, -9, -1], [9, 9, -1], (200, 3))
    return Cloud(xyz, stamp=round(seconds * SECOND), frame=frame, **more)


def stamps(probe):
    return [stamp_of(one.header.stamp) / SECOND for one in probe.heard["labeled_points"]]


def answer(probe, cloud, message=None):
    count = len(probe.heard["labeled_points"])
    probe.send(cloud, message=message)
    return probe.wait_for(lambda: probe.heard["labeled_points"][count:])[0]


def obstacles(probe, cloud):
    probe.send(cloud)
    heard = probe.heard["obstacle_points"]
    probe.wait_for(lambda: heard and stamp_of(heard[-1].header.stamp) == cloud.stamp)


def test_every_output_answers_under_the_clouds_header(probe, parser, street_clouds):
    node = parser()
    topics = [topic.name for topic in node.publishes]
    for topic in node.publishes:
        if topic.name != "labeled_points":
            probe.listen(topic.name, topic.type, qos(1, latched=topic.latched))
    cloud = replace(street_clouds[0], stamp=7 * SECOND)
    labelled = decode(answer(probe, cloud))
    probe.wait_for(lambda: all(probe.heard[topic] for topic in topics))

    heard = {topic: probe.heard[topic][0] for topic in topics}
    names = [one.class_name for one in heard.pop("label_info").class_map]
    moving = {one.class_name: one.class_id for one in heard.pop("moving_classes").class_map}
    assert (moving["person"], "pole" in moving) == (names.index("person"), False)
    assert heard.pop("parser_model").data == "street"
    markers = heard.pop("markers").markers + heard.pop("search_markers").markers
    for message in [*heard.values(), *markers]:
        assert (stamp_of(message.header.stamp), message.header.frame_id) == (
            cloud.stamp,
            cloud.frame,
        )
    ids = {int(one.id) for one in heard["detections"].detections}
    assert ids == set(labelled.fields["instance"].tolist()) - {0}
    assert ids == set(decode(heard["tracks"]).fields["id"].tolist())
    assert sum(marker.ns == "boxes" for marker in markers) == len(ids) > 0
    assert tuple(names) == node.parser.stage.classes
    expected = node.parser.stage.parser.parse(cloud, ground=find_ground(cloud)).labels
    assert np.mean(labelled.fields["label"] == expected) > 0.999


def test_a_best_effort_driver_with_an_organised_cloud_and_a_slash_needs_no_setting(probe, parser):
    parser(profile=qos(5, reliable=False))
    message = cloud_to_message(small(1, frame="/velodyne"))
    message.height, message.width, message.row_step = 10, 20, 0
    reply = answer(probe, small(1), message)
    assert (reply.height, reply.width, reply.header.frame_id) == (10, 20, "velodyne")


def test_the_node_outlives_any_message_and_says_what_was_wrong(probe, parser):
    parser()
    cut = cloud_to_message(small(1))
    cut.data.pop()
    nameless = cloud_to_message(small(2, frame=""))
    for message, cause in [(cut, "bytes of data"), (nameless, "frame_id is empty")]:
        probe.send(small(0), message=message)
        probe.wait_for(lambda: cause in probe.says(NAME))  # noqa: B023
    assert stamps(probe) == []

    empty = to_message(POINT_CLOUD, {"header": {"frame_id": "lidar"}})
    assert "label" in [field.name for field in answer(probe, small(0), empty).fields]
    assert answer(probe, small(3)).width == 200
    probe.wait_for(lambda: probe.figures(NAME)["empty"] == "1")
    assert probe.figures(NAME)["failed"] == "2"


def test_a_fault_in_the_stage_costs_one_scan(probe, parser, monkeypatch):
    node = parser()
    with monkeypatch.context() as patch:
        patch.setattr(node.parser.stage, "process", lambda scan: 1 / 0)
        obstacles(probe, small(1))
        probe.wait_for(lambda: "ZeroDivisionError" in probe.says(NAME))
    answer(probe, small(2))
    assert stamps(probe) == [2]


def test_slow_inference_holds_up_no_obstacles_and_the_newest_cloud_wins(probe, parser, monkeypatch):
    node, busy, release = parser(), threading.Event(), threading.Event()
    process = node.parser.stage.process
    monkeypatch.setattr(
        node.parser.stage, "process", lambda s: (busy.set(), release.wait(), process(s))[2]
    )
    probe.send(small(1))
    probe.wait_for(busy.is_set)
    for seconds in (2, 3, 4, 5):
        obstacles(probe, small(seconds))
    probe.wait_for(lambda: probe.figures(NAME)["dropped"] == "3")
    release.set()
    probe.wait_for(lambda: len(stamps(probe)) == 2)
    assert stamps(probe) == [1, 5]


def test_obstacles_flow_while_the_model_loads_and_if_it_cannot(probe, start, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(Parser, "load", lambda *_, **__: release.wait() / 0)
    probe.listen("obstacle_points")
    publisher = probe.offer("points")
    start(ParserNode, wait=False)
    probe.wait_for(publisher.get_subscription_count)
    obstacles(probe, small(1))
    assert "loading" in probe.wait_for(lambda: probe.says(NAME))
    release.set()
    probe.wait_for(lambda: "ZeroDivisionError" in probe.says(NAME))
    obstacles(probe, small(2))


def test_a_cloud_waits_for_tf_without_blocking_it(probe, parser):
    node = parser(tf_wait=5)
    probe.send_transform("odom", "lidar", np.eye(4), stamp=99_965_000_000)
    probe.wait_for(node.input.buffer.frames)
    probe.send(small(100))
    probe.spin_for(0.05)
    assert stamps(probe) == []
    probe.send_transform("odom", "lidar", np.eye(4), stamp=100_015_000_000)
    probe.wait_for(lambda: probe.says(NAME) == "running")
    assert stamps(probe) == [100]


def test_old_and_looping_stamps_are_answered_under_a_sim_time_that_never_starts(probe, parser):
    parser(use_sim_time=True)
    last_year = int(time.time()) - 365 * 86400
    for seconds in (100, 130, 100, last_year):
        answer(probe, small(seconds, pose=np.eye(4)))
    assert stamps(probe) == [100, 130, 100, last_year]
    probe.wait_for(lambda: probe.figures(NAME).get("time jumps") == "1")


def test_nothing_is_built_for_a_topic_with_no_subscriber(probe, parser):
    node = parser()
    answer(probe, small(1))
    answer(probe, small(2))
    assert [name for name in node.figures() if "publish" in name] == [
        "publish obstacle_points (ms)",
        "publish labeled_points (ms)",
    ]
    assert node.count_subscribers("local_map") == 0


def test_starvation_names_the_topics_that_do_exist(probe, start):
    driver = Node("driver")
    driver.create_publisher(message_class(POINT_CLOUD), "/ouster/points", 1)
    start(ParserNode)
    cause = "nothing publishes /points; clouds are on /ouster/points"
    probe.wait_for(lambda: probe.says(NAME) == cause)
    driver.destroy_node()


def test_parameters_are_described_checked_and_some_can_change(probe, parser):
    node = parser(max_range=50)
    assert node.config.max_range == 50.0
    described = node.describe_parameter("max_range")
    assert "Metres" in described.description
    assert described.floating_point_range[0].to_value == 10000

    def accepts(name, value):
        return node.set_parameters([Parameter(name, value=value)])[0].successful

    assert not accepts("crop_box", [1, 2, 3])
    assert not accepts("sensor_height", -1)
    assert not accepts("model", "indoor")
    assert accepts("crop_box", [-99, -99, -99, 99, 99, 99])
    assert (decode(answer(probe, small(1))).fields["label"] == 255).all()


@pytest.mark.parametrize("value", [-1, -1.0, "far"])
def test_a_bad_value_at_the_start_is_refused_by_name(start, value):
    with pytest.raises(InputError, match="max_range"):
        start(ParserNode, max_range=value)
