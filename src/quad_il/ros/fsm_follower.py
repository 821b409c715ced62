"""The `fsm_follower` node."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray

from quad_il.escort.classifier import Reading
from quad_il.escort.follower import FollowerStep, FsmFollower
from quad_il.escort.policy_follower import PolicyFollower, load_follower
from quad_il.escort.settings import Phase
from quad_il.flight.telemetry import Measurement
from quad_il.ros import messages, topics
from quad_il.ros.escort_graph import FsmSettings
from quad_il.ros.follower_node import FollowerNode
from quad_il.ros.process import run_node
from quad_il.safety.orders import HEARTBEAT_TIMEOUT

_PHASES = {str(phase): phase for phase in Phase}


class FsmFollowerNode(FollowerNode[FsmSettings]):
    name, settings_type = "fsm_follower", FsmSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._formation = self.settings.read()
        self._policy = load_follower(self.settings.phase_head) if self.settings.phase_head else None
        self.connect()
        if self._policy is None:
            self.expect(DiagnosticArray, topics.LEADER, topics.PHASE)

    def begin(self) -> None:
        self._follower = FsmFollower(self._formation)
        self._head = PolicyFollower(self._policy, self._formation) if self._policy else None

    def decide(self, now: float, leader: Measurement, own: Measurement) -> FollowerStep:
        reading = self._head.read(now, leader, own) if self._head else self._heard_reading(now)
        return self._follower.step(now, leader, own, reading)

    def _heard_reading(self, now: float) -> Reading:
        message = self.latest(topics.LEADER, topics.PHASE)
        if message is None or now - messages.read_time(message.header.stamp) > HEARTBEAT_TIMEOUT:
            return Reading(Phase.NO_DATA, 0.0)
        word = messages.read_word(message)
        return Reading(
            _PHASES.get(word.text, Phase.NO_DATA), float(word.values.get("confidence", 1))
        )


NODE = FsmFollowerNode


def main() -> None:
    run_node(NODE)
