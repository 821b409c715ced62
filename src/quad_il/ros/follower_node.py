"""What `fsm_follower` and `policy_follower` share. Neither hears the leader's true phase."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped

from quad_il.escort.follower import FollowerStep
from quad_il.escort.machine import State
from quad_il.escort.settings import Phase
from quad_il.flight.telemetry import Measurement
from quad_il.formats.errors import InputError
from quad_il.ros import messages, topics
from quad_il.ros.ticked import SteppingSettings, TickedNode
from quad_il.ros.topics import LEADER
from quad_il.safety.orders import Status


class FollowerNode(TickedNode[SteppingSettings]):
    def connect(self, names: Sequence[str], drone: str, words: Sequence[str] = ()) -> None:
        """`names` are those of all the drones, and `words` those of the signals."""
        if drone not in names[1:]:
            raise InputError(f"'drone' is '{drone}'. The settings have {', '.join(names[1:])}.")
        self._team, self._drone, self._words = names[1:], drone, words
        self.follow(names)
        self.advertise(TwistStamped, drone, topics.REQUEST)
        self.advertise(DiagnosticArray, drone, topics.STATE)

    @abstractmethod
    def decide(self, now: float, leader: Measurement, team: Measurement) -> FollowerStep: ...

    def act(self, stamp: int) -> dict[tuple[str, str], Any]:
        if self.status in (Status.PREPARING, Status.READY):
            self.begin()  # whatever is done to the drones before the start is forgotten
        now, drone = stamp / messages.NANOSECONDS, self._drone
        step = self.decide(now, self.news[LEADER], self.news_of(self._team))
        velocity, yaw_rate = step.request.velocity[0], step.request.yaw_rate[0]
        phase, confidence, signal, _ = (np.ravel(part)[0] for part in step.reading)
        read: dict[str, object] = {"phase": Phase(phase), "confidence": float(confidence)}
        read |= {"signal": self._words[signal]} if self._words else {}
        return {
            (drone, topics.REQUEST): messages.velocity_message(velocity, yaw_rate, stamp),
            (drone, topics.STATE): messages.word_message(
                State(step.state[0]), stamp, drone, **read
            ),
        }
