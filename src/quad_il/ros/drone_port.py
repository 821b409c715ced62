"""The drones' side of the escort's topics. The simulator and the backends look alike through it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import BatteryState

from quad_il.escort.machine import State
from quad_il.escort.settings import Phase
from quad_il.evaluation.escort_diary import Remarks
from quad_il.flight.references import Array
from quad_il.flight.sensors import Observation
from quad_il.ros import messages, qos, topics
from quad_il.ros.topics import ESCORT, FOLLOWER, LEADER
from quad_il.safety.orders import Ending, Mode, Orders, Status

_ORDERS = [(drone, topic) for drone in ESCORT for topic in (topics.MODE, topics.VELOCITY_COMMAND)]
_REMARKS = [(LEADER, topics.PHASE_TRUE), (FOLLOWER, topics.STATE)]


class DronePort:
    """`on_answer` is called for each message whose stamp is new and passes `is_current`."""

    def __init__(
        self,
        node: Node,
        lockstep: bool,
        on_answer: Callable[[], None],
        is_current: Callable[[int], bool] = lambda stamp: True,
    ) -> None:
        self._on_answer, self._is_current = on_answer, is_current
        self._latest: dict[tuple[str, str], Any] = {}
        self._stamps = dict.fromkeys([*_ORDERS, *_REMARKS], -1)
        self._odometry = {drone: messages.new_odometry(drone) for drone in ESCORT}
        self._odometry_stamps = dict.fromkeys(ESCORT, -1)
        kinds = {
            topics.ODOM: Odometry,
            topics.STATUS: DiagnosticArray,
            topics.BATTERY: BatteryState,
        }
        self._outputs = {
            (drone, topic): node.create_publisher(kind, topics.of(drone, topic), qos.RELIABLE)
            for drone in ESCORT
            for topic, kind in kinds.items()
        }
        for place in self._stamps:
            kind = TwistStamped if place[1] == topics.VELOCITY_COMMAND else DiagnosticArray
            callback = partial(self._on_message, place)
            node.create_subscription(kind, topics.of(*place), callback, qos.stream(lockstep))

    def publish_odometry(self, drone: str, motion: Observation, time: float) -> None:
        stamp = self._odometry_stamps[drone] = round(time * messages.NANOSECONDS)
        self._outputs[drone, topics.ODOM].publish(
            messages.write_odometry(self._odometry[drone], motion, stamp)
        )

    def publish_tick(self, drone: str, stamp: int, status: Status, **values: object) -> None:
        odometry_stamp = self._odometry_stamps[drone]
        message = messages.word_message(
            status.value, stamp, drone, odom_stamp=odometry_stamp, **values
        )
        self._outputs[drone, topics.STATUS].publish(message)

    def publish_battery(self, drone: str, stamp: int, volts: float) -> None:
        unknown = dict.fromkeys(
            ("current", "charge", "capacity", "design_capacity", "percentage"), np.nan
        )
        message = BatteryState(voltage=volts, temperature=np.nan, present=True, **unknown)
        messages.write_stamp(message.header.stamp, stamp)
        self._outputs[drone, topics.BATTERY].publish(message)

    def unanswered(self, stamp: int) -> str | None:
        """A topic on which nothing has come for the tick of `stamp`."""
        return next((topics.of(*place) for place, at in self._stamps.items() if at < stamp), None)

    @property
    def orders_stamp(self) -> int:
        """The latest tick whose orders are complete, or -1."""
        return min(self._stamps[place] for place in _ORDERS)

    @property
    def orders(self) -> Orders:
        words = self._modes()
        twists = [self._latest[drone, topics.VELOCITY_COMMAND].twist for drone in ESCORT]
        velocity = np.array([messages.read_vector(twist.linear) for twist in twists])
        values = words[0].values
        ending = (
            Ending(values["reason"], values["aborted"] == "True") if "reason" in values else None
        )
        return Orders([Mode(word.text) for word in words], velocity, ending)

    @property
    def yaw_rates(self) -> Array:
        return np.array([self._latest[d, topics.VELOCITY_COMMAND].twist.angular.z for d in ESCORT])

    @property
    def remarks(self) -> Remarks:
        """What the nodes last said, for the log."""
        true, follower = (
            messages.read_word(self._latest.get(place) or DiagnosticArray()) for place in _REMARKS
        )
        return Remarks(
            Phase[(true.text or "land").upper()],
            Phase[follower.values.get("phase", "no_data").upper()],
            State[(follower.text or "wait").upper()],
            float(follower.values.get("confidence", 0)),
            [int(word.values.get("interventions", 0)) for word in self._modes()],
        )

    def _modes(self) -> list[messages.Word]:
        return [messages.read_word(self._latest[drone, topics.MODE]) for drone in ESCORT]

    def _on_message(self, place: tuple[str, str], message: Any) -> None:
        stamp = messages.read_stamp(message.header.stamp)
        if stamp > self._stamps[place] and self._is_current(stamp):
            self._stamps[place], self._latest[place] = stamp, message
            self._on_answer()
