from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from rl_pointcloud_parser.geometry.transforms import to_matrix
from rl_pointcloud_parser.io.pointcloud2 import decode
from rl_pointcloud_parser.io.transforms import SECOND
from rl_pointcloud_parser.mapping.storage import load_map
from rl_pointcloud_parser.ros.descriptor_node import DescriptorNode
from rl_pointcloud_parser.ros.mapper_node import MapperNode
from rl_pointcloud_parser.ros.parser_node import ParserNode
from rl_pointcloud_parser.ros.subscriptions import qos
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import DepthCamera


def voxels(mapper):
    return mapper.figures().get("voxels", 0)


def feed(probe, cloud, until, topic="points"):
    """Send a cloud again and again, with fresh stamps, as a sensor at rest does."""
    stamps = iter(range(SECOND, 10**15, SECOND // 10))

    def step():
        probe.send(replace(cloud, stamp=next(stamps)), topic)
        probe.spin_for(0.1)
        return until()

    return probe.wait_for(step)


def test_the_map_is_published_saved_reset_and_loaded(probe, start, street_clouds, tmp_path):
    probe.offer("points")
    start(ParserNode)
    mapper = start(MapperNode)
    feed(probe, street_clouds[0], until=lambda: voxels(mapper))
    probe.listen(
        "semantic_map", profile=qos(1, latched=True), keep=decode
    )  # as an RViz that opens late
    shown = probe.wait_for(lambda: probe.heard["semantic_map"])[-1]
    assert shown.frame == "odom"
    assert len(np.unique(shown.fields["label"])) > 2

    def call(action):
        return probe.call(f"mapper_node/{action}", Trigger)

    refused = call("save")
    assert not refused.success
    assert "map_path" in refused.message
    mapper.set_parameters([Parameter("map_path", value=str(tmp_path))])
    assert call("save").success
    assert call("reset").success
    probe.wait_for(lambda: len(probe.heard["semantic_map"][-1]) == 0)
    assert call("load").success
    probe.wait_for(lambda: len(probe.heard["semantic_map"][-1]) > 1000)
    assert mapper.mapper.stage.map.classes[0] == "road"


def test_a_map_path_is_saved_to_on_time_and_at_the_end_and_loaded_at_the_start(
    probe, start, street_clouds, tmp_path
):
    probe.offer("labeled_points")
    first = start(MapperNode, map_path=str(tmp_path / "yard"), save_period=0.2)
    feed(probe, street_clouds[0], lambda: "last save" in first.figures(), topic="labeled_points")
    first.set_parameters([Parameter("map_path", value="~no_such_user/yard")])
    assert not probe.call("mapper_node/save", Trigger).success
    early = len(load_map(tmp_path / "yard"))
    feed(probe, street_clouds[4], lambda: voxels(first) > 1.2 * early, topic="labeled_points")
    first.stop(timeout=60)
    second = start(MapperNode, namespace="again", map_path=str(tmp_path / "yard"))
    assert len(second.mapper.stage.map) == len(first.mapper.stage.map) > early


def test_one_map_path_serves_the_stores_of_a_process(start, tmp_path):
    mapper = start(MapperNode)
    descriptor = start(DescriptorNode, mapper, device="cpu")
    mapper.set_parameters([Parameter("map_path", value=str(tmp_path))])
    assert descriptor.get_parameter("map_path").value == str(tmp_path)


def test_a_descriptor_of_its_own_follows_the_parsers_model(probe, start, street_clouds):
    probe.offer("points")
    start(ParserNode, model="street")
    node = start(DescriptorNode, device="cpu")
    assert node.descriptor.stage.descriptor.name == "street-open"
    feed(probe, street_clouds[0], until=lambda: node.descriptor.stage.descriptor.name == "street")


def test_with_no_pose_nothing_is_mapped_and_the_frames_are_named(probe, start, street_clouds):
    probe.offer("labeled_points")
    mapper, cloud = start(MapperNode), replace(street_clouds[0], pose=None)
    cause = f"TF does not connect '{cloud.frame}' to 'odom'"
    feed(probe, cloud, lambda: cause in probe.says("/mapper_node"), topic="labeled_points")
    assert voxels(mapper) == 0


@pytest.mark.parametrize("one_process", [False, True])
def test_a_depth_camera_is_parsed_with_the_map_as_context(probe, start, one_process):
    cloud = next(drive(build_world("room", seed=1), DepthCamera(80, 60), scans=1)).cloud
    probe.offer("points")
    parser = start(ParserNode, model="indoor")
    start(MapperNode, *[parser] * one_process)
    feed(probe, cloud, until=lambda: parser.figures()["context points"])
    assert probe.count_subscribers("labeled_points") == (not one_process)
    context = parser.parser.stage.context
    pose = np.eye(4) if context.pose is None else context.pose
    placed = cloud.xyz @ cloud.pose[:3, :3].T + cloud.pose[:3, 3]
    assert placed[:, 2].min() == pytest.approx(
        (context.xyz @ pose[2, :3]).min() + pose[2, 3], abs=0.1
    )


def test_two_sensors_feed_one_map_and_another_robot_keeps_its_own(probe, start, street_clouds):
    front = replace(street_clouds[0], frame="front")
    rear = replace(front, frame="rear", pose=to_matrix((500, 0, 0), (0, 0, 0, 1)) @ front.pose)
    start(ParserNode, namespace="a")
    start(ParserNode, namespace="a/rear", remap=["labeled_points:=/a/labeled_points"])
    ours, theirs = (start(MapperNode, namespace=robot) for robot in "ab")
    probe.offer("/a/points")
    probe.offer("/a/rear/points")
    alone = feed(probe, front, lambda: voxels(ours), topic="/a/points")
    feed(probe, rear, lambda: voxels(ours) > 1.8 * alone, topic="/a/rear/points")
    assert voxels(theirs) == 0
