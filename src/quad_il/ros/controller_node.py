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
from quad_il.flight.rotors import Wrench
from quad_il.ros import messages, qos, topics
from quad_il.ros.graph import Stepping
from quad_il.ros.node import Node

SteppingSettings = TypeVar("SteppingSettings", bound=Stepping)

_REFERENCE_LIFETIME = 0.5  # s; after it, the drone holds the last position it was given


class ControllerNode(Node[SteppingSettings]):
    """A command carries the stamp of the state that it answers.

    In lock-step it waits for the reference of that stamp. Otherwise the latest reference serves.
    A controller that models the rotors also hears what flew, since that may be another's command.
    """

    output: ClassVar[str]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.controller: Controller | None = None
        self._odometry: Odometry | None = None
        self._target: tuple[int, Setpoint] | None = None
        self._answered: int | None = None
        self._flown: tuple[int, Wrench] | None = None
        self._hears_flown = self._state_repeated = False
        self._command = messages.new_wrench(topics.QUAD)
        self._publisher = self.create_publisher(
            WrenchStamped, topics.quad(self.output), qos.RELIABLE
        )
        stream = qos.stream(self.settings.lockstep)
        self.create_subscription(Odometry, topics.quad(topics.ODOM), self._on_odometry, stream)
        self.create_subscription(
            MultiDOFJointTrajectory, topics.quad(topics.REFERENCE), self._on_reference, stream
        )

    def fly_with(self, controller: Controller) -> None:
        self.controller = controller
        if controller.models_rotors and not self._hears_flown:
            self._hears_flown = True
            stream = qos.stream(self.settings.lockstep)
            self.create_subscription(
                WrenchStamped, topics.quad(topics.COMMAND), self._on_flown, stream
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
            if self._awaits_flown():
                return
            if self._flown:
                self.controller.note_flown(self._flown[1])
            sensed = messages.read_odometry(self._odometry)
            if not math.isfinite(sum(flatten((sensed, target)))):
                return
            target = _brought_forward(target, (stamp - target_stamp) / messages.NANOSECONDS)
            dt = None if self._answered is None else (stamp - self._answered) / messages.NANOSECONDS
            messages.write_wrench(self._command, self.controller.command(sensed, target, dt), stamp)
            self._answered = stamp
        self._publisher.publish(self._command)

    def _awaits_flown(self) -> bool:
        """In lock-step, the next state can overtake the command that led to it.

        A command sent before this node had connected never comes, so a repeat ends the wait.
        """
        if not (self.settings.lockstep and self._hears_flown) or self._answered is None:
            return False
        return self._flown[0] < self._answered if self._flown else not self._state_repeated

    def _on_flown(self, message: WrenchStamped) -> None:
        stamp, command = messages.read_stamp(message.header.stamp), messages.read_wrench(message)
        if command and not (self._flown and self._flown[0] == stamp):  # the first answer stands
            awaited = self._awaits_flown()
            self._flown = stamp, command
            if awaited:
                self.answer()

    def _on_odometry(self, message: Odometry) -> None:
        if self._hears_flown and self._flown is None:
            self._state_repeated = bool(self._odometry and self._odometry.header == message.header)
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
