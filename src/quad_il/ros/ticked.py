"""What the escort's nodes share: they act once per tick, on the inputs that belong to it."""

import time
from abc import abstractmethod
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.publisher import Publisher

from quad_il.escort.settings import TICK
from quad_il.flight.telemetry import NO_NEWS, Measurement
from quad_il.ros import messages, qos, topics
from quad_il.ros.graph import Stepping
from quad_il.ros.node import Node
from quad_il.safety.orders import Status

SteppingSettings = TypeVar("SteppingSettings", bound=Stepping)

_TICK = round(TICK * messages.NANOSECONDS)
_TICKS_ABSENT_AFTER = 3 * _TICK
_REWOUND_BY = messages.NANOSECONDS
_GRACE = 0.02  # s of wall time that a tick waits for its inputs, outside lock-step
_POLL_PERIOD = 0.01  # s


class TickedNode(Node[SteppingSettings]):
    """The tick is the drones' `status`, which names the stamp of the `odom` that goes with it.

    A node acts as soon as those and its other inputs have come, so a state passes through the
    whole chain in milliseconds. Where nobody publishes `status`, as beside someone else's bag,
    the node ticks by its own clock.
    """

    def follow(self, drones: Sequence[str]) -> None:
        """Call this before `expect` and `advertise`."""
        self._drones = drones
        self._stream = qos.stream(self.settings.lockstep)
        self._inputs: list[str] = []
        self._outputs: dict[str, Publisher] = {}
        self._forget()
        for drone in drones:
            self._subscribe(
                Odometry, topics.of(drone, topics.ODOM), partial(self._on_odometry, drone)
            )
            self._subscribe(
                DiagnosticArray, topics.of(drone, topics.STATUS), partial(self._on_status, drone)
            )
        self.begin()
        self.act(0)  # loads the kernels now, and not in the first tick of a flight
        self.begin()
        if not self.settings.lockstep:
            self.create_wall_timer(_POLL_PERIOD, self._poll)

    def expect(self, kind: type, drone: str, topic: str) -> None:
        """An input that another node stamps with each tick."""
        self._inputs.append(name := topics.of(drone, topic))
        self._subscribe(kind, name, partial(self._on_input, name))

    def advertise(self, kind: type, drone: str, topic: str) -> None:
        name = topics.of(drone, topic)
        self._outputs[name] = self.create_publisher(kind, name, qos.RELIABLE)

    def latest(self, drone: str, topic: str) -> Any:
        return self._latest.get(topics.of(drone, topic))

    def news_of(self, drones: Sequence[str]) -> Measurement:
        """Their latest, as one batch."""
        return Measurement(*map(np.array, zip(*(self.news[d] for d in drones), strict=True)))

    @abstractmethod
    def begin(self) -> None:
        """Make the state that a flight starts with."""

    @abstractmethod
    def act(self, stamp: int) -> dict[tuple[str, str], Any]:
        """The messages to publish, by drone and topic."""

    def _forget(self) -> None:
        self.status = Status.ACTIVE  # until someone says otherwise
        self.statuses: dict[str, messages.Word] = {}
        self.news = dict.fromkeys(self._drones, NO_NEWS)  # the latest of each drone, by this tick
        self.arrived: dict[str, list[Measurement]] = {drone: [] for drone in self._drones}
        self._odometry = {
            drone: deque[tuple[int, Measurement]](maxlen=200) for drone in self._drones
        }
        self._stamps: dict[str, int] = {}  # the latest on each topic
        self._latest: dict[str, Any] = {}
        self._sent: dict[tuple[str, str], Any] = {}
        self._acted: int | None = None
        self._is_self_timed = False
        self._first_poll = 0
        self._tick_heard_at = 0.0

    def _subscribe(self, kind: type, topic: str, callback: Any) -> None:
        def on_message(message: Any) -> None:
            stamp, latest = messages.read_stamp(message.header.stamp), self._stamps.get(topic, -1)
            if stamp < latest - _REWOUND_BY and self.get_parameter("use_sim_time").value:
                self._forget()  # a replay has looped
                self.begin()
            elif stamp <= latest:
                if stamp == self._acted and topic == topics.of(self._drones[0], topics.STATUS):
                    self._publish()  # the simulator repeats a step until it hears every answer
                return
            self._stamps[topic] = stamp
            callback(stamp, message)
            self._act_if_complete()

        self.create_subscription(kind, topic, on_message, self._stream)

    def _on_odometry(self, drone: str, stamp: int, message: Odometry) -> None:
        self._odometry[drone].append((stamp, messages.read_measurement(message)))

    def _on_status(self, drone: str, stamp: int, message: DiagnosticArray) -> None:
        self.statuses[drone] = word = messages.read_word(message)
        self.status, self._is_self_timed = Status(word.text), False
        self._tick_heard_at = time.monotonic()

    def _on_input(self, topic: str, stamp: int, message: Any) -> None:
        self._latest[topic] = message

    def _pending_tick(self) -> int | None:
        tick = max(self._stamps.get(topics.of(drone, topics.STATUS), -1) for drone in self._drones)
        return tick if tick > (-1 if self._acted is None else self._acted) else None

    def _odometry_stamp(self, drone: str) -> int:
        return int(self.statuses[drone].values["odom_stamp"])

    def _act_if_complete(self) -> None:
        if (tick := self._pending_tick()) is None:
            return
        ticked = [*self._inputs, *(topics.of(drone, topics.STATUS) for drone in self._drones)]
        if all(self._stamps.get(topic, -1) >= tick for topic in ticked) and all(
            self._stamps.get(topics.of(drone, topics.ODOM), -1) >= self._odometry_stamp(drone)
            for drone in self._drones
        ):
            self._act(tick, {drone: self._odometry_stamp(drone) for drone in self._drones})

    def _poll(self) -> None:
        now, tick = self.get_clock().now().nanoseconds, self._pending_tick()
        patience = _TICK if self._is_self_timed else _TICKS_ABSENT_AFTER
        if tick is not None:
            if time.monotonic() - self._tick_heard_at > _GRACE:
                self._act(tick, {})
        elif (
            self._stamps
            and now - (self._acted or self._first_heard_at(now)) >= patience
            and not self.count_publishers(topics.of(self._drones[0], topics.STATUS))
        ):
            self._is_self_timed = True
            self._act(now, {})

    def _first_heard_at(self, now: int) -> int:
        self._first_poll = self._first_poll or now
        return self._first_poll

    def _act(self, tick: int, odometry_until: dict[str, int]) -> None:
        if self.exit_status is not None:
            return
        for drone, queue in self._odometry.items():
            self.arrived[drone] = arrived = []
            while queue and queue[0][0] <= odometry_until.get(drone, queue[0][0]):
                arrived.append(queue.popleft()[1])
            self.news[drone] = arrived[-1] if arrived else self.news[drone]
        self._acted, self._sent = tick, self.act(tick)
        self._publish()

    def _publish(self) -> None:
        for place, message in self._sent.items():
            self._outputs[topics.of(*place)].publish(message)
