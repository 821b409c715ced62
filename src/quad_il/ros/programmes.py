"""What the player publishes at each step of an old flight: only what the drones' side would."""

from typing import Any, Protocol

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from trajectory_msgs.msg import MultiDOFJointTrajectory

from quad_il.compute.records import unflatten
from quad_il.escort.settings import TICK
from quad_il.evaluation.logs import Log, Series, Stamps
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation
from quad_il.formats.bag_messages import header_stamp
from quad_il.formats.bags import BagReader
from quad_il.formats.errors import InputError
from quad_il.ros import messages, topics
from quad_il.safety.orders import Status

_MOST_STATES = 40  # in one step, so that a repeated step stays within what DDS keeps
_OLDEST_STATE = messages.NANOSECONDS // 2  # before the newest of a step


class Programme(Protocol):
    stamps: Stamps  # of the steps
    kinds: dict[str, type]  # by topic

    def step(self, number: int) -> list[tuple[str, Any]]:
        """Topics and their messages, in order."""


class EscortProgramme:
    """Each tick names the newest position that the nodes had, so they see what they saw then."""

    def __init__(self, log: Log) -> None:
        self._drones, leader = log.drones, log.drones[topics.LEADER]
        if status := leader.get(topics.STATUS):
            self.stamps = status.stamp
        else:
            first, last = leader[topics.ODOM].stamp[[0, -1]]
            self.stamps = np.arange(first, last + 1, round(TICK * messages.NANOSECONDS))
        self._statuses = np.full(len(self.stamps), Status.ACTIVE.value.encode())
        if status:
            self._statuses = status["word"]
        if not {each.value.encode() for each in Status} >= set(self._statuses.tolist()):
            raise InputError(f"{log.source}: its status is not as quad_il writes it.")
        self._motion, self._heard = {}, {}  # by drone; how many positions were known at each tick
        self.kinds: dict[str, type] = {}
        for drone, signals in log.drones.items():
            newest = self.stamps
            if ticks := signals.get(topics.STATUS):
                newest = np.maximum.accumulate(ticks.latest("odom_stamp", self.stamps, -1))
            self._heard[drone] = np.searchsorted(signals[topics.ODOM].stamp, newest, "right")
            self._motion[drone] = signals[topics.ODOM].motion_rows(np.float64)
            self.kinds[topics.of(drone, topics.ODOM)] = Odometry
            self.kinds[topics.of(drone, topics.STATUS)] = DiagnosticArray
        self._true = None
        if true := leader.get(topics.PHASE_TRUE):
            self._true = true.said(self.stamps)
            self.kinds[topics.of(topics.LEADER, topics.PHASE_TRUE)] = DiagnosticArray

    def step(self, number: int) -> list[tuple[str, Any]]:
        stamp, status = int(self.stamps[number]), self._statuses[number].decode()
        played = []
        for drone, signals in self._drones.items():
            stamps, heard = signals[topics.ODOM].stamp, self._heard[drone]
            newest = int(stamps[heard[number] - 1]) if heard[number] else -1
            for row in range(heard[number - 1] if number else 0, heard[number])[-_MOST_STATES:]:
                if stamps[row] >= newest - _OLDEST_STATE:
                    motion = unflatten(Observation, self._motion[drone][row].tolist())
                    state = messages.write_odometry(
                        messages.new_odometry(drone), motion, int(stamps[row])
                    )
                    played.append((topics.of(drone, topics.ODOM), state))
            tick = messages.word_message(status, stamp, drone, odom_stamp=newest)
            played.append((topics.of(drone, topics.STATUS), tick))
        if self._true is not None and (self._true[number] or number == 0):
            word = self._true[number].decode(errors="replace")
            true = messages.word_message(word, stamp, topics.LEADER)
            played.append((topics.of(topics.LEADER, topics.PHASE_TRUE), true))
        return played


class TrackingProgramme:
    """States and references byte for byte, after the command that led to them."""

    def __init__(self, log: Log) -> None:
        self.kinds: dict[str, type] = {
            topics.quad(topics.REFERENCE): MultiDOFJointTrajectory,
            topics.quad(topics.ODOM): Odometry,
        }
        self._recorded: dict[str, dict[int, bytes]] = {topic: {} for topic in self.kinds}
        for topic, _, data in BagReader(log.source).records(lambda t: t.name in self._recorded):
            self._recorded[topic.name].setdefault(header_stamp(data), data)
        flown: Series = log.drones[topics.QUAD][topics.COMMAND]
        references, states = self._recorded.values()
        shared = np.array(sorted(references.keys() & states.keys()), np.int64)
        self.stamps = shared[shared >= flown.stamp[0]]
        if len(self.stamps) < 2:
            raise InputError(f"{log.source}: its states and references never share a stamp.")
        self._flown = flown.latest("wrench", self.stamps, np.nan)
        self.kinds[topics.quad(topics.COMMAND)] = WrenchStamped

    def step(self, number: int) -> list[tuple[str, Any]]:
        stamp = int(self.stamps[number])
        played: list[tuple[str, Any]] = [(t, old[stamp]) for t, old in self._recorded.items()]
        if number:
            flown, before = unflatten(Wrench, self._flown[number - 1]), int(self.stamps[number - 1])
            command = messages.write_wrench(messages.new_wrench(topics.QUAD), flown, before)
            played.insert(0, (topics.quad(topics.COMMAND), command))
        return played
