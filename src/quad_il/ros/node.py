"""What every node shares: checked parameters, diagnostics, and a way to end."""

import select
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Generic

import rclpy.node
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType

from quad_il.formats.settings import Model, parse
from quad_il.ros import topics

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

_DIAGNOSTICS_PERIOD = 1.0  # s
_STDERR = 2  # where ROS logs


def is_output_paused() -> bool:
    """After Ctrl-S, or into a full pipe, one line of text would stop every node of the process."""
    return not select.select([], [_STDERR], [], 0)[1]


class Node(rclpy.node.Node, Generic[Model]):
    """A subclass names itself and its `Settings`, whose fields become read-only ROS parameters."""

    name: ClassVar[str]
    settings_type: type[Model]
    ending_signals: ClassVar[tuple[int, ...]] = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def __init__(self, **options: Any) -> None:
        super().__init__(self.name, namespace=topics.NAMESPACE, **options)
        self.settings = self._declare_settings()
        self.exit_status: int | None = None
        self.results: Path | None = None  # the run folder, once this node has completed it
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._status = DiagnosticStatus(name=f"quad_il: {self.get_name()}", message="running")
        self._diagnostics = self.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, 10)
        self.create_wall_timer(_DIAGNOSTICS_PERIOD, self._publish_status)

    def create_wall_timer(self, period: float, callback: Callable[[], None]) -> None:
        """A timer that also runs while simulated time stands still."""
        self.create_timer(period, callback, clock=self._steady_clock)

    def report(self, level: Any, message: str, **values: object) -> None:
        """Log a change of condition, and show it on /diagnostics from now on."""
        if not is_output_paused():
            self._write_to_log(level, message)
        self._status.level, self._status.message = level, message
        self._status.values = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        self._publish_status()

    def interrupt(self) -> None:
        """The graph is ending. The node keeps being spun until it has set `exit_status`."""
        self.exit_status = 0

    def _write_to_log(self, level: Any, message: str) -> None:
        # rclpy ties a severity to the line that logs it.
        if level == OK:
            self.get_logger().info(message)
        elif level == WARN:
            self.get_logger().warning(message)
        else:
            self.get_logger().error(message)

    def _publish_status(self) -> None:
        message = DiagnosticArray(status=[self._status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)

    def _declare_settings(self) -> Model:
        values = {}
        for name, field in self.settings_type.model_fields.items():
            # The settings check type and range, and so accept 1 for 1.0, which ROS would not.
            descriptor = ParameterDescriptor(
                description=field.description or "",
                additional_constraints=", ".join(map(str, field.metadata)),
                read_only=True,
                dynamic_typing=True,
            )
            values[name] = self.declare_parameter(name, field.default, descriptor).value
        return parse(self.settings_type, values, self.get_name())
