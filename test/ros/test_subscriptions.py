import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

import rclpy
from harness import cloud_to_message

from rl_pointcloud_parser import Cloud
from rl_pointcloud_parser.io.pointcloud2 import POINT_CLOUD
from rl_pointcloud_parser.io.transforms import TF, TransformBuffer
from rl_pointcloud_parser.ros.convert import message_class, to_message
from rl_pointcloud_parser.ros.subscriptions import MatchedSubscription, listen_to_tf, qos


def cloud_of(megabytes):
    return cloud_to_message(Cloud(np.ones((int(megabytes * 1e6 / 12), 3), np.float32), frame="a"))


def follow(probe, reliability="auto"):
    sizes = []
    subscription = MatchedSubscription(
        probe, message_class(POINT_CLOUD), "points", lambda m: sizes.append(m.width), reliability
    )
    probe.create_timer(0.05, subscription.follow)
    return subscription, sizes


def test_a_best_effort_publisher_that_comes_later_is_heard(probe):
    subscription, sizes = follow(probe)
    assert subscription.reliable
    publisher = probe.offer("points", profile=qos(5, reliable=False))
    probe.wait_for(lambda: publisher.publish(cloud_of(0.01)) or sizes)
    assert not subscription.reliable

    probe.destroy_publisher(publisher)
    probe.offer("points")
    probe.wait_for(lambda: subscription.reliable)


def test_a_reliable_publishers_large_clouds_all_arrive(probe):
    _, sizes = follow(probe)
    publisher, message = probe.offer("points"), cloud_of(1.5)
    probe.wait_for(publisher.get_subscription_count)
    for sent in range(1, 101):
        publisher.publish(message)
        probe.wait_for(lambda: len(sizes) >= sent - 3)  # noqa: B023
    probe.wait_for(lambda: len(sizes) == 100)


def test_a_cloud_that_was_latched_before_the_start_is_heard(probe):
    probe.offer("points", profile=qos(1, latched=True)).publish(cloud_of(0.012))
    _, sizes = follow(probe)
    assert probe.wait_for(lambda: sizes)[0] == 1000


def test_silence_is_explained(probe):
    subscription, _ = follow(probe, reliability="reliable")
    probe.wait_for(lambda: "or any other cloud" in subscription.why_silent())
    publisher = probe.offer("points", profile=qos(5, reliable=False))
    probe.wait_for(lambda: "QoS mismatch" in subscription.why_silent())
    probe.destroy_publisher(publisher)
    probe.offer("points")
    probe.wait_for(lambda: "sends nothing" in subscription.why_silent())


def test_a_topic_of_another_type_is_named(probe):
    subscription, _ = follow(probe)
    context = rclpy.Context()  # one participant cannot give a topic two types
    context.init(args=[])
    driver = rclpy.create_node("driver", context=context)
    try:
        driver.create_publisher(message_class("sensor_msgs/msg/LaserScan"), "points", 5)
        probe.wait_for(lambda: "carries sensor_msgs/msg/LaserScan" in subscription.why_silent())
    finally:
        driver.destroy_node()
        context.shutdown()


def test_static_transforms_arrive_whether_or_not_they_are_latched(probe):
    probe.send_transform("base_link", "latched", np.eye(4), stamp=None)
    buffer = TransformBuffer()
    listen_to_tf(probe, buffer, on_news=lambda: None)
    volatile = probe.offer("/tf_static", TF, qos(1))
    probe.wait_for(volatile.get_subscription_count)
    link = {"header": {"frame_id": "base_link"}, "child_frame_id": "volatile"}
    volatile.publish(to_message(TF, {"transforms": [link]}))
    probe.wait_for(lambda: {"latched", "volatile"} <= set(buffer.frames()))
