"""What `fsm_follower` and `policy_follower` share. Neither hears the leader's true phase."""

from abc import abstractmethod
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped

from quad_il.escort.follower import FollowerStep
from quad_il.escort.machine import State
from quad_il.escort.settings import Phase
from quad_il.flight.telemetry import Measurement
from quad_il.ros import messages, topics
from quad_il.ros.ticked import SteppingSettings, TickedNode
from quad_il.ros.topics import FOLLOWER, LEADER
from quad_il.safety.orders import Status


class FollowerNode(TickedNode[SteppingSettings]):
    def connect(self) -> None:
        self.follow([LEADER, FOLLOWER])
        self.advertise(TwistStamped, FOLLOWER, topics.REQUEST)
        self.advertise(DiagnosticArray, FOLLOWER, topics.STATE)

    @abstractmethod
    def decide(self, now: float, leader: Measurement, own: Measurement) -> FollowerStep: ...

    def act(self, stamp: int) -> dict[tuple[str, str], Any]:
        if self.status in (Status.PREPARING, Status.READY):
            self.begin()  # whatever is done to the drones before the start is forgotten
        step = self.decide(stamp / messages.NANOSECONDS, self.news[LEADER], self.news[FOLLOWER])
        velocity, yaw_rate = step.request.velocity[0], step.request.yaw_rate[0]
        phase, confidence = (np.ravel(part)[0] for part in step.reading)
        state = messages.word_message(
            State(step.state[0]), stamp, FOLLOWER, phase=Phase(phase), confidence=float(confidence)
        )
        return {
            (FOLLOWER, topics.REQUEST): messages.velocity_message(velocity, yaw_rate, stamp),
            (FOLLOWER, topics.STATE): state,
        }
