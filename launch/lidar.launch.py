"""Parse, track and map a LiDAR's clouds. The other launch files include this one.

ros2 launch rl_pointcloud_parser lidar.launch.py topic:=/ouster/points

It imports nothing from the package: `ros2` runs in the system's Python, not in the nodes'.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml
from ament_index_python.packages import get_package_share_path, get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, EmitEvent, GroupAction, LogInfo, OpaqueFunction
from launch.events.process import ShutdownProcess
from launch_ros.actions import Node

from launch import LaunchDescription

PACKAGE = "rl_pointcloud_parser"
BOOLEANS = ["true", "false", "True", "False"]
EXIT_TIMEOUT = "60"  # seconds that a node has to save its map; launch's own limit is 5

# The arguments, each with its default, description and choices.
ARGUMENTS = {
    "topic": ("points", "The PointCloud2 topic to parse.", None),
    "namespace": ("", "Namespace of the nodes and their topics.", None),
    "namespaced_tf": ("false", "Read tf and tf_static in the namespace, as Nav2 does.", BOOLEANS),
    "one_process": ("true", "Run the nodes together, handing clouds over in memory.", BOOLEANS),
    "rviz": ("auto", "Open RViz; auto does where there is a screen.", ["auto", *BOOLEANS]),
    "params_file": ("", "A YAML file of the nodes' parameters.", None),
}
# The arguments that set a parameter. They have no default, so that they leave params_file alone.
PARAMETERS = {
    "model": "A shipped model's name, a model file's path, or auto to follow the scene.",
    "fixed_frame": "Level frame that does not move, for tracks and the map.",
    "device": "auto, cpu, cuda or cuda:N.",
    "map_path": "Folder that the map is loaded from and saved in.",
    "transform_time": "stamp, or latest if the sensor's clock is not TF's.",
    "use_sim_time": "true to follow /clock.",
}
# What else a command line may hold: the arguments of bag.launch.py, and those of launch itself.
NOT_PARAMETERS = {*ARGUMENTS, "bag", "rate", "loop", "emulate_tty", "launch-prefix"}
NOT_PARAMETERS |= {"launch-prefix-filter", "sigterm_timeout", "sigkill_timeout"}


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text, choices=choices)
        for name, (default, text, choices) in ARGUMENTS.items()
    ]
    arguments += [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in PARAMETERS.items()
    ]
    # The group keeps these defaults from the rest of a launch file that includes this one.
    return LaunchDescription([GroupAction([*arguments, OpaqueFunction(function=start)])])


def start(context):
    """The nodes, and RViz."""
    given = context.launch_configurations
    parameters = parameter_files(context)
    frame = fixed_frame(parameters)
    context.extend_globals({"rlpp_fixed_frame": frame})  # for bag.launch.py's player
    tf = [("/tf", "tf"), ("/tf_static", "tf_static")] if is_true(given["namespaced_tf"]) else []
    three_nodes = ["parser_node", "mapper_node", "descriptor_node"]
    executables = ["perception_node"] if is_true(given["one_process"]) else three_nodes

    # The rest are of no use without the parser. A Shutdown action would also end a robot's nodes.
    stop = EmitEvent(event=ShutdownProcess(process_matcher=lambda process: process in processes))
    processes = [
        Node(
            package=PACKAGE,
            executable=executable,
            namespace=given["namespace"],
            parameters=parameters,
            remappings=[("points", given["topic"]), *tf],
            output="screen",
            sigterm_timeout=given.get("sigterm_timeout", EXIT_TIMEOUT),
            on_exit=[stop] if executable == executables[0] else None,
        )
        for executable in executables
    ]

    has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if is_true(given["rviz"]) or (given["rviz"] == "auto" and has_screen):
        if "rviz2" not in get_packages_with_prefixes():
            return [LogInfo(msg="rviz2 is not installed, so the nodes run without it"), *processes]
        layout = get_package_share_path(PACKAGE) / "config/parser.rviz"
        rviz = Node(
            package="rviz2",
            executable="rviz2",
            namespace=given["namespace"],
            arguments=["-d", str(layout), "-f", frame],
            parameters=parameters,
            remappings=tf,
        )
        processes.append(rviz)
    return processes


def parameter_files(context):
    """The nodes' parameter files, each of which overrides those before it."""
    given = context.launch_configurations
    files = [get_package_share_path(PACKAGE) / "config/parameters.yaml"]
    # Node would put a robot's SetParameter and SetParametersFromFile first, under our defaults.
    for inherited in given.pop("global_params", []):
        is_pair = isinstance(inherited, tuple)
        files.append(write_parameters("/**", dict([inherited])) if is_pair else Path(inherited))
    if "rlpp_defaults" in given:  # from rgbd.launch.py and bag.launch.py
        files.append(write_parameters("/**", yaml.safe_load(given["rlpp_defaults"])))
    if given["params_file"]:
        files.append(Path(given["params_file"]).expanduser())
        if not files[-1].is_file():
            raise FileNotFoundError(f"params_file {given['params_file']} is not there")

    names = list(PARAMETERS)
    if PACKAGE in sys.argv:  # `ros2 launch rl_pointcloud_parser`: every argument is meant for us
        names += {word.split(":=")[0] for word in context.argv} - NOT_PARAMETERS
    arguments = {name: given[name] for name in names if given[name]}
    if "use_sim_time" in arguments:  # the nodes convert their own parameters from text
        arguments["use_sim_time"] = is_true(arguments["use_sim_time"])
    # ROS merges sections of one name, so under /** these would lose to a file's /parser_node.
    return [*files, write_parameters("/**/*", arguments)] if arguments else files


def write_parameters(section, values):
    """A temporary parameter file. JSON is YAML in which no text can be taken for a number."""
    with NamedTemporaryFile("w", prefix="launch_params_", suffix=".yaml", delete=False) as file:
        json.dump({section: {"ros__parameters": values}}, file, ensure_ascii=False)
    return Path(file.name)


def fixed_frame(files):
    """The fixed frame that these files give the parser."""
    frame = "odom"
    for file in files:
        for name, values in sections(yaml.load(file.read_bytes(), yaml.BaseLoader)):
            if name.endswith(("*", "parser_node")):
                frame = values.get("fixed_frame", frame)
    return frame.lstrip("/")


def sections(tree, name=""):
    """Each node's name in a parameter file, with its values. The nodes report a malformed file."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            yield from sections(branch, key)
        elif isinstance(branch, dict):
            yield name, branch


def is_true(text):
    return text.lower() == "true"
