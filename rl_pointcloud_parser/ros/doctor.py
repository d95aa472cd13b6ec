"""The checks of `rlpp doctor`. ROS is imported late, because it may be what is missing."""

import os
import platform
from collections.abc import Iterator
from importlib import import_module

from ..config import StageConfig
from ..errors import InputError
from ..models.choice import SHIPPED
from . import environment
from .findings import FAIL, OK, WARN, Finding

_LIBRARIES = ("numpy", "numba", "scipy", "torch")
_ROS_MODULES = (
    "rclpy",
    "diagnostic_msgs",
    "nav_msgs",
    "sensor_msgs",
    "std_srvs",
    "tf2_msgs",
    "vision_msgs",
    "visualization_msgs",
)


def examine(topic: str | None, config: StageConfig, seconds: float) -> Iterator[Finding]:
    """Findings on the install, then on a topic, which is listened to for `seconds`."""
    yield from _libraries()
    missing = {name: fault for name in _ROS_MODULES if (fault := _import_fault(name))}
    if "rclpy" in missing:
        advice = "source your ROS 2, or run `make setup`; files and bags work without it"
        yield Finding(FAIL if topic else WARN, "ROS 2", f"{missing['rclpy']}: {advice}")
    elif missing:
        packages = (f"ros-$ROS_DISTRO-{name.replace('_', '-')}" for name in missing)
        yield Finding(FAIL, "ROS 2", f"messages are missing: apt install {' '.join(packages)}")
    else:
        yield from _middleware()
        if topic:
            from .topic_check import check_topic

            yield from check_topic(topic, config, seconds)


def _import_fault(name: str) -> str:
    try:
        import_module(name)
    except (ImportError, OSError) as error:
        return str(error).strip().splitlines()[0]
    return ""


def _libraries() -> Iterator[Finding]:
    if faults := [f"{name}: {fault}" for name in _LIBRARIES if (fault := _import_fault(name))]:
        yield Finding(FAIL, "libraries", "; ".join(faults))
        return
    versions = ", ".join(f"{name} {import_module(name).__version__}" for name in _LIBRARIES)
    yield Finding(OK, "libraries", f"Python {platform.python_version()}, {versions}")
    from ..parsing.parser import Parser

    for name in SHIPPED:
        try:
            yield Finding(OK, "model", f"{name} loads on {Parser.load(name).device}")
        except InputError as error:
            yield Finding(FAIL, "model", str(error))
    if fault := _import_fault("open3d"):
        advice = "`rlpp simulate` and `rlpp view` need it: apt install libusb-1.0-0 libgl1 libegl1"
        yield Finding(WARN, "Open3D", f"{fault}; {advice}")


def _middleware() -> Iterator[Finding]:
    from rclpy.utilities import get_rmw_implementation_identifier

    middleware = get_rmw_implementation_identifier()
    release, domain = os.environ.get("ROS_DISTRO", "wheels"), os.environ.get("ROS_DOMAIN_ID", "0")
    yield Finding(OK, "ROS 2", f"{release}, {middleware}, domain {domain}")
    if "fastrtps" not in middleware:
        return
    if environment.has_own_profile():
        yield Finding(OK, "transport", "your own Fast DDS profile is used")
    elif environment.dds_variables():
        yield Finding(OK, "transport", f"shared memory, by {environment.shipped_profile()}")
    else:
        free = environment.free_shared_memory() >> 20
        text = (
            f"/dev/shm has {free} MB free, so large clouds may be lost: in Docker, use --ipc=host"
        )
        yield Finding(WARN, "transport", text)
