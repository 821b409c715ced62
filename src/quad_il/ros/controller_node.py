"""What `pid_expert` and `nn_controller` share: a command for every sensed state."""

import math
from typing import Any, ClassVar, TypeVar

from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from trajectory_msgs.msg import MultiDOFJointTrajectory

from quad_il.compute.records import flatten
from quad_il.control.controllers import Controller
from quad_il.flight.geometry import ORIGIN
from quad_il.flight.references import Setpoint
from quad_il.ros import messages, qos, topics
from quad_il.ros.graph import Stepping
from quad_il.ros.node import Node

SteppingSettings = TypeVar("SteppingSettings", bound=Stepping)

_REFERENCE_LIFETIME = 0.5  # s; after it, the drone holds the last position it was given


class ControllerNode(Node[SteppingSettings]):
    """A command carries the stamp of the state that it answers.

    In lock-step it waits for the reference of that stamp. Otherwise the latest reference serves.
    """

    output: ClassVar[str]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.controller: Controller | None = None
        self._odometry: Odometry | None = None
        self._target: tuple[int, Setpoint] | None = None
        self._answered: int | None = None
        self._command = messages.new_wrench(topics.QUAD)
        self._publisher = self.create_publisher(
            WrenchStamped, topics.quad(self.output), qos.RELIABLE
        )
        stream = qos.stream(self.settings.lockstep)
        self.create_subscription(Odometry, topics.quad(topics.ODOM), self._on_odometry, stream)
        self.create_subscription(
            MultiDOFJointTrajectory, topics.quad(topics.REFERENCE), self._on_reference, stream
        )

    def answer(self) -> None:
        if self.controller is None or self._odometry is None or self._target is None:
            return
        stamp, (target_stamp, target) = (
            messages.read_stamp(self._odometry.header.stamp),
            self._target,
        )
        if self.settings.lockstep and stamp != target_stamp:
            return
        if stamp != self._answered:  # the simulator repeats a step until it hears an answer
            sensed = messages.read_odometry(self._odometry)
            if not math.isfinite(sum(flatten((sensed, target)))):
                return
            target = _brought_forward(target, (stamp - target_stamp) / messages.NANOSECONDS)
            dt = None if self._answered is None else (stamp - self._answered) / messages.NANOSECONDS
            messages.write_wrench(self._command, self.controller.command(sensed, target, dt), stamp)
            self._answered = stamp
        self._publisher.publish(self._command)

    def _on_odometry(self, message: Odometry) -> None:
        self._odometry = message
        self.answer()

    def _on_reference(self, message: MultiDOFJointTrajectory) -> None:
        if target := messages.read_reference(message):
            self._target = messages.read_stamp(message.header.stamp), target
            if self.settings.lockstep:
                self.answer()


def _brought_forward(target: Setpoint, age: float) -> Setpoint:
    if abs(age) > _REFERENCE_LIFETIME:
        return Setpoint(target.position, ORIGIN, yaw=target.yaw)
    return target._replace(position=target.position + target.velocity * age)
