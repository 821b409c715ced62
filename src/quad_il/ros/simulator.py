"""The `simulator` node of the tracking graphs: one drone under thrust and torque."""

import math
from typing import Any

from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Header, String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from quad_il.control.flight_plan import plan_flight
from quad_il.control.live_flight import LiveFlight
from quad_il.evaluation.tracking_report import FLIGHT_FILE, save_flight
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation
from quad_il.formats.run_folder import join_run_folder
from quad_il.ros import messages, qos, topics
from quad_il.ros.process import run_node
from quad_il.ros.stepping import SteppingNode
from quad_il.ros.tracking_graphs import SimulatorSettings

_COMMAND_LIFETIME = 1.0  # s for which the last command is held, outside lock-step


class SimulatorNode(SteppingNode[SimulatorSettings]):
    """It also hears the reference and the expert, for its starting point and for its log."""

    name, settings_type = "simulator", SimulatorSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings = self.settings
        self._plan = plan_flight(settings)
        config = settings.model_dump() | self._plan.resolved()
        self.folder = join_run_folder(settings.out, FLIGHT_FILE, self.name, config)
        self._flight: LiveFlight | None = None
        self._command: Wrench | None = None
        self._command_arrived = self._late_commands = 0
        self._answered: dict[str, int] = {}  # by topic, the latest step
        self._scored_from = math.inf if settings.trainer else 0  # a step
        self._pilot = "expert"
        self._connect()
        self.start_stepping(self._plan.rate)

    def _connect(self) -> None:
        self._odometry = messages.new_odometry(topics.QUAD)
        self._sensed, self._truth = (
            self.create_publisher(Odometry, topics.quad(topic), qos.RELIABLE)
            for topic in (topics.ODOM, topics.TRUTH)
        )
        stream = qos.stream(self.settings.lockstep)
        for kind, topic, callback, profile in (
            (MultiDOFJointTrajectory, topics.REFERENCE, self._on_reference, stream),
            (WrenchStamped, topics.EXPERT_COMMAND, self._on_label, stream),
            (WrenchStamped, topics.COMMAND, self._on_command, stream),
            (Header, topics.SOLO, self._on_solo, qos.LATCHED),
            (String, topics.PILOT, self._on_pilot, qos.LATCHED),
        ):
            self.create_subscription(kind, topics.quad(topic), callback, profile)
        self.create_subscription(Header, topics.STEP_DONE, self._on_step_done, qos.RELIABLE)

    def _on_reference(self, message: MultiDOFJointTrajectory) -> None:
        if (target := messages.read_reference(message)) is None:
            return
        if self._flight is None:
            body = self.settings.body(self._plan.airframe)
            self._flight = LiveFlight(body, target, self.settings, self.rate, self.settings.seed)
        self._flight.note_target(self.step_of(message.header.stamp), target.position)
        self._hear(topics.quad(topics.REFERENCE), message.header)

    def _on_label(self, message: WrenchStamped) -> None:
        if self._flight and (label := messages.read_wrench(message)):
            self._flight.note_label(self.step_of(message.header.stamp), label)
            self._hear(topics.quad(topics.EXPERT_COMMAND), message.header)

    def _on_command(self, message: WrenchStamped) -> None:
        topic = topics.quad(topics.COMMAND)
        # A repeated step is answered again, perhaps under a new β. The first answer stands.
        repeated = self.step_of(message.header.stamp) == self._answered.get(topic)
        if self.settings.lockstep and repeated:
            return
        if self._flight and (command := messages.read_wrench(message)):
            self._command, self._command_arrived = command, self.step
            self._hear(topic, message.header)

    def _on_step_done(self, done: Header) -> None:
        self._hear(topics.STEP_DONE, done)

    def _on_solo(self, cue: Header) -> None:
        self._scored_from = self.step_of(cue.stamp)

    def _on_pilot(self, pilot: String) -> None:
        self._pilot = pilot.data

    def _hear(self, topic: str, header: Header) -> None:
        self._answered[topic] = self.step_of(header.stamp) if self.settings.lockstep else self.step
        self.proceed()

    def awaited(self) -> str | None:
        needed = [topics.quad(topics.REFERENCE), topics.quad(topics.COMMAND)]
        # The label is awaited at the two ends, where it could otherwise be missed for good.
        label = topics.quad(topics.EXPERT_COMMAND)
        if self.step == 0 and self.count_publishers(label):
            needed.append(label)
        if self._is_last_step() and self._answered.get(label) == self.step - 1:
            needed.append(label)
        if self.settings.trainer and self.settings.lockstep:
            needed.append(topics.STEP_DONE)
        return next((topic for topic in needed if self._answered.get(topic) != self.step), None)

    def is_worth_waiting(self, topic: str) -> bool:
        return topic == topics.STEP_DONE and self.count_publishers(topic) > 0

    def publish_step(self) -> None:
        if self._flight is None:
            return
        self._sensed.publish(
            messages.write_odometry(self._odometry, self._flight.sensed, self.stamp)
        )
        if self._truth.get_subscription_count():
            truth = Observation(*self._flight.state[:4])
            self._truth.publish(messages.write_odometry(self._odometry, truth, self.stamp))

    def fly_step(self) -> bool:
        assert self._flight is not None
        assert self._command is not None
        self._late_commands += self._command_arrived != self.step
        self._flight.fly(self._command)
        if self.step - self._command_arrived > _COMMAND_LIFETIME * self.rate:
            self.finish(
                f"no command came on {topics.quad(topics.COMMAND)} for {_COMMAND_LIFETIME:g} s"
            )
            return False
        return not (self._flight.crash or self._is_last_step())

    def _is_last_step(self) -> bool:
        return self.step + 1 >= self._scored_from + round(self._plan.duration * self.rate)

    def save(self) -> dict[str, Any]:
        if self._flight is None or self.step == 0:
            return {}
        from quad_il.evaluation import tracking_figures as figures  # matplotlib is slow to import

        scored = self._flight.flown(int(self._scored_from) if self._scored_from < self.step else 0)
        save_flight(self.folder, self._flight.flown(), self._plan.airframe, scored)
        pilot = figures.EXPERT if self._pilot == "expert" else figures.NETWORK
        figures.draw_flights(self.folder / "flight.png", {pilot: scored})
        return {"steps": self.step, "late_commands": self._late_commands, "last_pilot": self._pilot}


NODE = SimulatorNode


def main() -> None:
    run_node(NODE)
