"""The drones' side of the escort's topics. The simulator and the backends look alike through it."""

from collections.abc import Callable, Sequence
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
from quad_il.escort.signals import TALLY
from quad_il.evaluation.escort_diary import Remarks
from quad_il.flight.references import Array
from quad_il.flight.sensors import Observation
from quad_il.ros import messages, qos, topics
from quad_il.ros.topics import LEADER
from quad_il.safety.orders import Ending, Mode, Orders, Status


class DronePort:
    """`on_answer` is called for each message whose stamp is new and passes `is_current`."""

    def __init__(
        self,
        node: Node,
        drones: Sequence[str],
        lockstep: bool,
        on_answer: Callable[[], None],
        is_current: Callable[[int], bool] = lambda stamp: True,
    ) -> None:
        self._on_answer, self._is_current = on_answer, is_current
        self._latest: dict[tuple[str, str], Any] = {}
        self._drones = drones
        self._orders = [
            (d, topic) for d in drones for topic in (topics.MODE, topics.VELOCITY_COMMAND)
        ]
        self._remarks = [(LEADER, topics.PHASE_TRUE), *((d, topics.STATE) for d in drones[1:])]
        self._stamps = dict.fromkeys([*self._orders, *self._remarks], -1)
        self._odometry = {drone: messages.new_odometry(drone) for drone in self._drones}
        self._odometry_stamps = dict.fromkeys(self._drones, -1)
        kinds = {
            topics.ODOM: Odometry,
            topics.STATUS: DiagnosticArray,
            topics.BATTERY: BatteryState,
        }
        self._outputs = {
            (drone, topic): node.create_publisher(kind, topics.of(drone, topic), qos.RELIABLE)
            for drone in self._drones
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
        return min(self._stamps[place] for place in self._orders)

    @property
    def orders(self) -> Orders:
        words = self._modes()
        twists = [self._latest[drone, topics.VELOCITY_COMMAND].twist for drone in self._drones]
        velocity = np.array([messages.read_vector(twist.linear) for twist in twists])
        values = words[0].values
        ending = (
            Ending(values["reason"], values["aborted"] == "True") if "reason" in values else None
        )
        return Orders([Mode(word.text) for word in words], velocity, ending)

    @property
    def yaw_rates(self) -> Array:
        return np.array(
            [self._latest[d, topics.VELOCITY_COMMAND].twist.angular.z for d in self._drones]
        )

    @property
    def remarks(self) -> Remarks:
        """What the nodes last said, for the log."""
        said = (
            messages.read_word(self._latest.get(at) or DiagnosticArray()) for at in self._remarks
        )
        true, *followers = said
        return Remarks(
            Phase[(true.text or "land").upper()],
            [Phase[word.values.get("phase", "no_data").upper()] for word in followers],
            [State[(word.text or "wait").upper()] for word in followers],
            [int(word.values.get("interventions", 0)) for word in self._modes()],
            [float(word.values.get("confidence", 0)) for word in followers],
            [word.values.get("signal", "none") for word in (true, *followers)],
            [int(true.values.get(key, 0)) for key in TALLY],
        )

    def _modes(self) -> list[messages.Word]:
        return [messages.read_word(self._latest[drone, topics.MODE]) for drone in self._drones]

    def _on_message(self, place: tuple[str, str], message: Any) -> None:
        stamp = messages.read_stamp(message.header.stamp)
        if stamp > self._stamps[place] and self._is_current(stamp):
            self._stamps[place], self._latest[place] = stamp, message
            self._on_answer()
