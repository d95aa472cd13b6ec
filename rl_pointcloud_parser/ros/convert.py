"""Turn the pipeline's plain messages into rclpy's."""

from array import array
from functools import cache
from importlib import import_module
from typing import Protocol

from ..pipeline.stage import Message

_BUILT_IN = (bool, int, float, str)


class RosMessage(Protocol):
    """Any of rclpy's messages."""

    def get_fields_and_field_types(self) -> dict[str, str]: ...


@cache
def message_class(type_name: str) -> type[RosMessage]:
    """The class for a name such as "sensor_msgs/msg/PointCloud2"."""
    package, *_, name = type_name.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def type_name_of(kind: type) -> str:
    """The reverse of `message_class`."""
    return f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"


def to_message(type_name: str, fields: Message) -> RosMessage:
    """A message with these fields set, and the rest at their defaults."""
    return _filled(message_class(type_name)(), fields)


def _filled(message: RosMessage, fields: Message) -> RosMessage:
    for name, value in fields.items():
        default = getattr(message, name)
        if type(default) in _BUILT_IN:
            # A NumPy number, or an int for a float, aborts the process when it is published.
            setattr(message, name, type(default)(value))
        elif isinstance(value, dict):
            _filled(default, value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            item = message_class(message.get_fields_and_field_types()[name][len("sequence<") : -1])
            default.extend(_filled(item(), each) for each in value)
        elif isinstance(default, array) and not isinstance(value, array):
            # The setter would check the values one by one.
            default.frombytes(memoryview(value).cast("B"))  # type: ignore[arg-type]
        else:
            setattr(message, name, value)
    return message
