"""A config's fields as ROS parameters, with their descriptions and ranges."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from ..config import Config, limits
from ..errors import InputError
from .parameter_names import check_names

_Config = TypeVar("_Config", bound=Config)

# Stages read these at each use, so they can be set while a node runs. The rest are read-only.
LIVE = frozenset(
    {"context", "crop_box", "map_path", "obstacle_max_height", "obstacle_min_height"}
    | {"deskew", "find_body", "sensor_height"}
)


def declare(node: Node, kind: type[_Config], on_change: Callable[[_Config], None]) -> _Config:
    """Declare every field and give their values. Later values are checked, then handed on.

    Raises:
        InputError: A value is bad, or a name that no node knows is addressed to this one.
    """
    # rclpy has no public way to list the values that a node was started with.
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    check_names(node, set(given), set(kind.model_fields))
    values = {name: value for name, value in given.items() if name in kind.model_fields}
    config = _checked(kind, values)
    for name, value in config.model_dump(mode="json").items():
        descriptor = _descriptor(name, kind.model_fields[name])
        node.declare_parameter(name, value, descriptor, ignore_override=True)

    def on_set(parameters: Sequence[Parameter]) -> SetParametersResult:
        changed = {one.name: one.value for one in parameters if one.name in kind.model_fields}
        try:
            config = _checked(kind, values | changed)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        values.update(changed)
        on_change(config)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
    return config


def explain(error: RuntimeError) -> str:
    """Why `rclpy.init` failed, with the remedy if it was for a list of integers and floats."""
    if "Sequence should be of same type" not in str(error):
        return str(error)
    return (
        "a list mixes integers and floats. Give every number a decimal point, as in "
        f"[0.0, -0.5, 2.0]. {str(error).split(', at /')[0]}"
    )


def _checked(kind: type[_Config], values: dict[str, object]) -> _Config:
    """The config. A list may be text, as from a launch argument or `ros2 param set "[0, 0.5]"`."""
    lists = {
        name: [item.strip() for item in value.strip().strip("[]").split(",")]
        for name, value in values.items()
        if isinstance(value, str) and isinstance(kind.model_fields[name].default, tuple)
    }
    return kind.checked(**(values | lists))


def _descriptor(name: str, field: FieldInfo) -> ParameterDescriptor:
    # With a fixed type, rclpy would refuse 50 where it wants 50.0.
    descriptor = ParameterDescriptor(
        description=field.description, dynamic_typing=True, read_only=name not in LIVE
    )
    if ends := limits(field):
        low, high = ends
        if field.annotation is int:
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
        else:
            span = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [span]
    return descriptor
