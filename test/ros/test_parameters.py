import sys

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

import rclpy
from rclpy.parameter import Parameter

from rl_pointcloud_parser.config import MapperConfig, ParserConfig
from rl_pointcloud_parser.errors import InputError
from rl_pointcloud_parser.ros import parameter_names, parameters

BOX = (-1.0, -0.5, 0.0, 1.0, 0.5, 2.0)


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(parameter_names, "_warn", said.append)
    return said


@pytest.fixture
def start(dds, monkeypatch, tmp_path):
    """Makes a node from a parameter file's text and ROS arguments; gives it and its configs."""
    nodes = []

    def start_node(text, *arguments, name="parser_node", kind=ParserConfig):
        (tmp_path / "file.yaml").write_text(text)
        line = ["--ros-args", *(["--params-file", str(tmp_path / "file.yaml")] if text else [])]
        monkeypatch.setattr(sys, "argv", [name, *line, *arguments])
        nodes.append(rclpy.create_node(name, cli_args=sys.argv))
        configs = []
        configs.append(parameters.declare(nodes[-1], kind, configs.append))
        return nodes[-1], configs

    yield start_node
    for node in nodes:
        node.destroy_node()


def section(name, values):
    return f"{name}:\n  ros__parameters: {{{values}}}\n"


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (section("parser_node", "fixed_fram: map"), []),
        (section("/**/parser_node", "fixed_fram: map"), []),
        (section("/**/*", "fixed_fram: map"), []),
        (section("/**", "fixed_fram: map") + section("/parser_node", "fixed_fram: map"), []),
        ("robot: {parser_node: {ros__parameters: {fixed_fram: map}}}", ["-r", "__ns:=/robot"]),
        ("", ["-p", "fixed_fram:=map"]),
        ("", ["-p", "parser_node:fixed_fram:=map"]),
    ],
)
def test_an_unknown_name_addressed_to_the_node_is_refused(start, text, arguments):
    with pytest.raises(InputError, match=r"no parameter fixed_fram \(did you mean fixed_frame"):
        start(text, *arguments)


def test_an_unknown_name_that_other_nodes_share_gets_a_warning(start, warnings):
    _, (config,) = start(section("/**", "wheel: {radius: 0.1}, tf_wait: 1"))
    assert config.tf_wait == 1
    assert warnings == ["unknown parameters under /** are ignored: wheel.radius"]


def test_nodes_that_share_a_process_pass_over_each_others_names(start, warnings):
    text = section("/**", "max_age: 5, use_sim_time: true") + section("amcl", "alpha1: 0.2")
    text += section("mapper_node", "voxel_size: 0.5")
    arguments = ["-p", "sensor_height:=1.5", "-p", "clear:=false"]
    _, (parser,) = start(text, *arguments)
    _, (mapper,) = start(text, *arguments, name="mapper_node", kind=MapperConfig)
    assert parser.sensor_height == 1.5
    assert (mapper.max_age, mapper.voxel_size, mapper.clear) == (5, 0.5, False)
    assert warnings == []


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (section("/robot/parser_node", "voxel_size: 0.5"), "ignores another node's voxel_size"),
        (section("parser_node", "tf_wait: 1.0"), "do not reach /robot/parser_node"),
        (section("/robot/perception_node", "tf_wait: 1.0"), "put them under /**/parser_node"),
    ],
)
def test_a_setting_in_the_wrong_section_gets_a_warning(start, warnings, text, warning):
    start(text, "-r", "__ns:=/robot")
    assert len(warnings) == 1
    assert warning in warnings[0]


def test_text_from_a_launch_argument_takes_the_parameters_type(start):
    values = f'crop_box: "{list(BOX)}", tf_wait: "1", find_body: "false", model: "7"'
    node, _ = start(section("/**/*", values))
    names = ["tf_wait", "find_body", "model"]
    assert [repr(node.get_parameter(name).value) for name in names] == ["1.0", "False", "'7'"]
    assert tuple(node.get_parameter("crop_box").value) == BOX


def test_a_live_change_is_checked_and_may_mix_integers_with_floats(start):
    node, configs = start("", "-p", "sensor_height:=2")

    def set_to(name, value):
        return node.set_parameters([Parameter(name, value=value)])[0]

    assert set_to("crop_box", "[-1, -0.5, 0, 1, 0.5, 2]").successful  # as `ros2 param set` sends it
    assert "crop_box" in set_to("crop_box", "[1, 2.5]").reason
    assert not set_to("fixed_frame", "map").successful
    assert [(one.crop_box, one.sensor_height) for one in configs[1:]] == [(BOX, 2)]


def test_the_refusal_of_a_mixed_list_shows_how_to_write_it(dds):
    with pytest.raises(RuntimeError) as refusal:
        rclpy.init(args=["--ros-args", "-p", "crop_box:=[0,0.5]"], context=rclpy.Context())
    assert "as in [0.0, -0.5, 2.0]" in parameters.explain(refusal.value)
    assert "crop_box" in parameters.explain(refusal.value)
