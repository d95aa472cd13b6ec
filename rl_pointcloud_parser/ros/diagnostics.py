"""Tell /diagnostics and the log how a node is doing."""

import re
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ..pipeline.stage import Figures

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Health(NamedTuple):
    """A diagnostic level, and the line that says why."""

    level: bytes
    summary: str


LOADING = Health(WARN, "loading; the first start also compiles the kernels")


class Reporter:
    """Publishes a node's status, and logs it whenever it changes."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged = ""

    def report(self, health: Health, figures: Figures) -> None:
        """Send one status, under the node's full name."""
        node, (level, summary) = self._node, health
        status = DiagnosticStatus(
            level=level,
            name=node.get_fully_qualified_name(),
            message=summary,
            hardware_id=str(figures.get("device", "cpu")),
            values=[KeyValue(key=name, value=str(value)) for name, value in figures.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = node.get_clock().now().to_msg()
        self._publisher.publish(message)

        # A summary that differs only in its numbers is not logged again.
        if (gist := re.sub(r"[\d.,]+", "", summary)) != self._logged:
            self._logged = gist
            if level == OK:
                node.get_logger().info(summary)
            elif level == WARN:
                node.get_logger().warning(summary)
            else:
                node.get_logger().error(summary)
