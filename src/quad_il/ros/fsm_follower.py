"""The `fsm_follower` node."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger

from quad_il.escort.classifier import Reading
from quad_il.escort.follower import FollowerStep, FsmFollower
from quad_il.escort.policy_follower import PolicyFollower, load_follower
from quad_il.escort.settings import Phase
from quad_il.escort.signals import NO_SIGNAL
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
        self._vocabulary, self._drops_out = self.settings.vocabulary(), False
        names, drone = self._formation.names, self.settings.drone
        self.connect(names, drone, self._vocabulary.words if self._vocabulary else ())
        if self._policy is None:
            self.expect(DiagnosticArray, topics.LEADER, topics.PHASE)
        self.create_service(Trigger, topics.of(drone, topics.DROP_OUT), self._on_drop_out)

    def begin(self) -> None:
        member = self._team.index(self._drone)
        self._follower = FsmFollower(self._formation, 1, self._vocabulary, member)
        self._head = PolicyFollower(self._policy, self._formation) if self._policy else None

    def decide(self, now: float, leader: Measurement, team: Measurement) -> FollowerStep:
        reading = self._head.read(now, leader, team) if self._head else self._heard_reading(now)
        self._follower.dismiss(self._drops_out)
        return self._follower.step(now, leader, team, reading)

    def _on_drop_out(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        self._drops_out = True
        reply.success, reply.message = True, "landing where it is"
        return reply

    def _heard_reading(self, now: float) -> Reading:
        message = self.latest(topics.LEADER, topics.PHASE)
        if message is None or now - messages.read_time(message.header.stamp) > HEARTBEAT_TIMEOUT:
            return Reading(Phase.NO_DATA, 0.0)
        word = messages.read_word(message)
        signal = word.values.get("signal", "")
        return Reading(
            _PHASES.get(word.text, Phase.NO_DATA),
            float(word.values.get("confidence", 1)),
            self._words.index(signal) if signal in self._words else NO_SIGNAL,
            float(word.values.get("signal_confidence", 1)),
        )


NODE = FsmFollowerNode


def main() -> None:
    run_node(NODE)
