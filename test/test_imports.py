"""The layout: imports point one way, only `ros/` knows ROS, and only `cli/` knows flags."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import typer

import rl_pointcloud_parser
from rl_pointcloud_parser.cli import app

ROOT = Path(rl_pointcloud_parser.__file__).parent
STAGES = [
    *("cli", "ros", "offline", "pipeline", "training", "viewing", "simulation", "descriptor"),
    *("mapping", "tracking", "parsing", "preprocessing", "io", "sparse", "models", "geometry"),
]
# A cloud's way from subscription to publisher, but for the networks' own code.
TYPED = [
    *("ros", "pipeline", "mapping", "tracking", "preprocessing", "geometry", "cloud.py"),
    *("scene.py", "parsing/parser.py", "parsing/points.py", "parsing/assemble.py"),
    *("io/pointcloud2.py", "io/columns.py", "io/point_times.py", "io/transforms.py"),
]


def imports():
    """Each import as (file, its top folder, the dotted name split up)."""
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        parts = path.relative_to(ROOT.parent).parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                base = ""
                if isinstance(node, ast.ImportFrom):
                    name = "." * node.level + (node.module or "")
                    base = resolve_name(name, ".".join(parts[:-1])) + "."
                yield from ((path, parts[1], (base + a.name).split(".")) for a in node.names)


def rank(folder):
    return STAGES.index(folder) if folder in STAGES else len(STAGES)


def test_imports_point_down_the_list_of_stages():
    own = [(path, folder, name[1]) for path, folder, name in imports() if name[0] == ROOT.name]
    assert len(own) > 100
    assert [(path, target) for path, folder, target in own if rank(target) < rank(folder)] == []


def test_only_the_ros_folder_imports_ros():
    ros = {"rclpy", "rcl_interfaces", "launch", "launch_ros", "std_srvs", "tf2_ros"}
    users = {folder for _, folder, name in imports() if name[0] in ros or "_msgs" in name[0]}
    assert users == {"ros"}


def test_there_is_no_import_cycle():
    """Imports inside functions count, and so do those that are only for types."""
    graph = defaultdict(set)
    for path, _, name in imports():
        if name[0] == ROOT.name:
            places = (ROOT.joinpath(*name[1:end]) for end in (None, -1))
            files = (f for at in places for f in (at.with_suffix(".py"), at / "__init__.py"))
            graph[path].add(next(file for file in files if file.is_file()))
    assert len(list(TopologicalSorter(graph).static_order())) > 100


def test_nothing_on_a_clouds_way_is_typed_any():
    assert all((ROOT / place).exists() for place in TYPED)
    untyped = [path for path, _, name in imports() if name == ["typing", "Any"]]
    assert [path for path in untyped if any(path.is_relative_to(ROOT / p) for p in TYPED)] == []


def test_only_the_cli_folder_names_flags():
    commands = typer.main.get_group(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    assert "--up" in flags
    named = [
        (path.relative_to(ROOT), word)
        for path in ROOT.rglob("*.py")
        if path.relative_to(ROOT).parts[0] != "cli"
        for word in re.findall(r"--[\w-]+", path.read_text())
        if word in flags
    ]
    assert named == []
