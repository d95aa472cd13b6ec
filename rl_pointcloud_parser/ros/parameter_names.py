"""Catch misspelt and misaddressed parameters, which ROS itself passes over in silence."""

import re
import sys
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from itertools import pairwise
from pathlib import Path

import yaml
from rclpy.logging import get_logger
from rclpy.node import Node

from ..config import DescriptorConfig, MapperConfig, ParserConfig
from ..errors import InputError

_Tree = dict[str, "_Tree"]  # a parameter file, down to its names

_KNOWN = {*ParserConfig.model_fields, *MapperConfig.model_fields, *DescriptorConfig.model_fields}
_LAUNCH_ARGUMENTS = "/**/*"  # the section that lidar.launch.py writes its arguments in


def check_names(node: Node, given: set[str], own: set[str]) -> None:
    """Refuse the unknown names that were meant for this node, and warn of others without effect.

    Args:
        given: The names that it was started with.
        own: The names of its parameters.
    """
    shared: set[str] = set()
    addressed: set[str] = set()
    unmatched: list[str] = []
    for section, names in _sections_on_command_line():
        target = section.rpartition("/")[-1]
        if target in ("*", "**") and section != _LAUNCH_ARGUMENTS:
            shared |= names
        elif target != "*" and _matches(section, node.get_fully_qualified_name()):
            addressed |= names
        elif target in (node.get_name(), "perception_node") and names & own:
            unmatched.append(section)

    known = _KNOWN | own
    unknown = {name for name in given - known if not node.has_parameter(name)}
    if refused := unknown - (shared - addressed):
        raise InputError(f"{node.get_name()} has no parameter {_with_guesses(refused, known)}")
    if unknown:
        _warn(f"unknown parameters under /** are ignored: {_with_guesses(unknown, known)}")
    if misplaced := (addressed & known) - own:
        _warn(f"{node.get_name()} ignores another node's {', '.join(sorted(misplaced))}")
    if unmatched and not addressed:
        _warn(
            f"the parameters under {', '.join(unmatched)} do not reach "
            f"{node.get_fully_qualified_name()}: put them under /**/{node.get_name()}"
        )


def _matches(section: str, node_name: str) -> bool:
    """ROS's rule: `/*` stands for one part of a full name, and `/**` for any number."""
    return bool(re.fullmatch(section.replace("/*", r"(/\w+)"), node_name))


def _sections_on_command_line() -> Iterator[tuple[str, set[str]]]:
    """Each section of this process's parameter files: its node name or pattern, and its names."""
    for flag, path in pairwise(sys.argv):
        if flag == "--params-file":
            yield from _sections(yaml.load(Path(path).read_bytes(), yaml.BaseLoader) or {}, "")


def _sections(tree: _Tree, prefix: str) -> Iterator[tuple[str, set[str]]]:
    for key, branch in tree.items():
        if key == "ros__parameters":
            yield prefix, set(_dotted_names(branch))
        else:
            yield from _sections(branch, f"{prefix}/{key.strip('/')}")


def _dotted_names(tree: _Tree) -> Iterator[str]:
    for key, branch in tree.items():
        if isinstance(branch, dict):
            yield from (f"{key}.{name}" for name in _dotted_names(branch))
        else:
            yield key


def _with_guesses(names: set[str], known: set[str]) -> str:
    guesses = {name: get_close_matches(name, known, n=1, cutoff=0.75) for name in sorted(names)}
    return ", ".join(
        f"{name} (did you mean {near[0]}?)" if near else name for name, near in guesses.items()
    )


@cache  # perception_node's three nodes read the same files
def _warn(text: str) -> None:
    get_logger("rl_pointcloud_parser").warning(text)
