"""The `leader` node: requests the velocities of its plan, and publishes its true phase."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped

from quad_il.escort.leader import Leader
from quad_il.escort.settings import Phase
from quad_il.escort.signals import NO_SIGNAL, TALLY
from quad_il.flight.geometry import ORIGIN
from quad_il.flight.telemetry import NO_NEWS
from quad_il.ros import messages, topics
from quad_il.ros.escort_graph import LeaderSettings
from quad_il.ros.node import WARN
from quad_il.ros.process import run_node
from quad_il.ros.ticked import TickedNode
from quad_il.ros.topics import LEADER
from quad_il.safety.orders import Status


class LeaderNode(TickedNode[LeaderSettings]):
    name, settings_type = "leader", LeaderSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._plan, self._formation = self.settings.plan(), self.settings.read()
        self._classifier = self.settings.gesture_classifier()
        self._team = self._formation.names[1:] if self._plan.calls else ()
        self.follow([LEADER, *self._team])
        self.advertise(TwistStamped, LEADER, topics.REQUEST)
        self.advertise(DiagnosticArray, LEADER, topics.PHASE_TRUE)
        self.advertise(DiagnosticArray, LEADER, topics.STATE)

    def begin(self) -> None:
        self._leader = Leader([self._plan], self._formation, self._classifier)
        self._phase, self._signal, self._unanswered = Phase.LAND, NO_SIGNAL, 0

    def act(self, stamp: int) -> dict[tuple[str, str], Any]:
        """`phase_true` is that of the step which led to this tick."""
        phase, signal, velocity, state = self._phase, self._signal, ORIGIN, "idle"
        self._phase, self._signal = Phase.LAND, NO_SIGNAL
        # Heard before the first tick, an odom alone must not start the plan's clock.
        if self.status is Status.ACTIVE and (self.statuses or stamp == 0):
            team = self.news_of(self._team) if self._team else NO_NEWS
            step = self._leader.step(stamp / messages.NANOSECONDS, self.news[LEADER], team)
            self._signal = step.signal[0]
            self._phase, velocity = Phase(step.phase[0]), step.request.velocity[0]
            state = "finished" if step.finished[0] else "flying"
        said: dict[str, object] = {}
        if self._classifier:
            tally = self._leader.tally[0].tolist()
            said = {
                "signal": self._classifier.words[signal],
                **dict(zip(TALLY, tally, strict=True)),
            }
            if tally[-1] > self._unanswered:
                self._unanswered = tally[-1]
                self.report(WARN, "A follower did not acknowledge a signal. The flight goes on.")
        return {
            (LEADER, topics.REQUEST): messages.velocity_message(velocity, 0.0, stamp),
            (LEADER, topics.PHASE_TRUE): messages.word_message(phase, stamp, LEADER, **said),
            (LEADER, topics.STATE): messages.word_message(state, stamp, LEADER),
        }


NODE = LeaderNode


def main() -> None:
    run_node(NODE)
