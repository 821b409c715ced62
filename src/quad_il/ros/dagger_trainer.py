"""The `dagger_trainer` node: gathers the expert's labels, and hands out β and checkpoints."""

from typing import Any

from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Float64, Header, String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from quad_il.control.policy import POLICY_FILE
from quad_il.flight.airframe import load_airframe
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import join_run_folder
from quad_il.learning.live_lessons import LiveLessons
from quad_il.learning.recipe import TrainingConfig
from quad_il.learning.worker import Report, TrainingWorker
from quad_il.ros import messages, qos, topics
from quad_il.ros.node import ERROR, OK, Node
from quad_il.ros.process import run_node
from quad_il.ros.tracking_graphs import TrainerSettings, load_live_recipe

_ROUND_DURATION = {"both": 2.0, "topics": 20.0}  # s
_SOLO_NOTICE = messages.NANOSECONDS // 2  # so that every node has the cue before its time comes
_UNPAIRED_LIMIT = 2000  # states in a row without a label


class DaggerTrainerNode(Node[TrainerSettings]):
    """While the worker trains on one stretch of the flight, the next one is flown.

    In lock-step the simulator awaits this node's `step_done`. That is withheld while a round is
    overdue, and until the mux and the controller confirm a change, so each change falls on the
    same step in every run.
    """

    name, settings_type = "dagger_trainer", TrainerSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings = self.settings
        self._recipe = load_live_recipe(settings.recipe)
        airframe = load_airframe(settings.airframe)
        config = TrainingConfig(airframe=airframe, recipe=self._recipe, seed=settings.seed)
        folder = join_run_folder(settings.out, POLICY_FILE, self.name, settings.model_dump())
        self._worker = TrainingWorker(config, folder, settings.device, settings.collect == "both")
        seconds = settings.round_duration or _ROUND_DURATION[settings.collect]
        self._round_length = round(seconds * messages.NANOSECONDS)
        self._round_ends: int | None = None
        self._lessons = LiveLessons()
        self._flown: int | None = None  # the latest step whose command has gone out
        self._unpaired = 0
        self._round_beta, self._rescuing, self._solo = 1.0, False, False
        self._asked: dict[str, object] = {}
        self._confirmed: dict[str, object] = {}
        self._connect()

    def _connect(self) -> None:
        latched = {
            topics.BETA: Float64,
            topics.CHECKPOINT: String,
            topics.PROGRESS: String,
            topics.SOLO: Header,
        }
        self._outputs = {
            topic: self.create_publisher(kind, topics.quad(topic), qos.LATCHED)
            for topic, kind in latched.items()
        }
        self._step_done = self.create_publisher(Header, topics.STEP_DONE, qos.RELIABLE)
        stream = qos.stream(self.settings.lockstep)
        for kind, topic, callback, profile in (
            (Odometry, topics.ODOM, self._on_odometry, stream),
            (MultiDOFJointTrajectory, topics.REFERENCE, self._on_reference, stream),
            (WrenchStamped, topics.EXPERT_COMMAND, self._on_label, stream),
            (WrenchStamped, topics.COMMAND, self._on_command, stream),
            (Float64, topics.BETA_APPLIED, lambda m: self._confirm(topics.BETA, m), qos.LATCHED),
            (
                String,
                topics.CHECKPOINT_LOADED,
                lambda m: self._confirm(topics.CHECKPOINT, m),
                qos.LATCHED,
            ),
        ):
            self.create_subscription(kind, topics.quad(topic), callback, profile)

    def destroy_node(self) -> None:
        self._worker.close()
        super().destroy_node()

    def _on_odometry(self, message: Odometry) -> None:
        stamp = messages.read_stamp(message.header.stamp)
        if not self._solo and stamp not in self._lessons.sensed:
            self._lessons.sensed[stamp] = messages.read_odometry(message)
            self._unpaired += 1
            self._proceed()

    def _on_reference(self, message: MultiDOFJointTrajectory) -> None:
        if not self._solo and (target := messages.read_reference(message)):
            self._lessons.targets[messages.read_stamp(message.header.stamp)] = target
            self._proceed()

    def _on_label(self, message: WrenchStamped) -> None:
        if not self._solo and (label := messages.read_wrench(message)):
            self._lessons.labels[messages.read_stamp(message.header.stamp)] = label
            self._proceed()

    def _on_command(self, message: WrenchStamped) -> None:
        self._flown = messages.read_stamp(message.header.stamp)
        self._proceed()

    def _confirm(self, topic: str, message: Float64 | String) -> None:
        self._confirmed[topic] = message.data
        self._proceed()

    def _ask(self, topic: str, message: Float64 | String) -> None:
        if self._asked.get(topic) != message.data:
            self._asked[topic] = message.data
            self._outputs[topic].publish(message)

    def _proceed(self) -> None:
        if self._flown is None or self.exit_status is not None:
            return
        try:
            ready = self._solo or self._teach(self._flown)
        except (InputError, ChildProcessError) as error:
            self.report(ERROR, f"Training cannot go on: {error}")
            self.exit_status = 2 if isinstance(error, InputError) else 1
            return
        if ready and self._asked == self._confirmed and self.settings.lockstep:
            done = Header(frame_id=self.name)
            messages.write_stamp(done.stamp, self._flown)
            self._step_done.publish(done)
            self._flown = None

    def _teach(self, stamp: int) -> bool:
        """Act on a step. False while part of it, or an overdue round, is still awaited."""
        if not self._lessons.has(stamp):
            if self._unpaired > _UNPAIRED_LIMIT:
                raise InputError(
                    "the expert's commands must carry the stamps of the odom they answer."
                )
            return False
        self._unpaired = 0
        self._round_ends = self._round_ends or stamp + self._round_length
        if stamp >= self._round_ends:
            if (report := self._worker.poll()) is None:
                return False
            self._begin_round(report, stamp)
        if not self._solo:
            self._rescuing = self._lessons.needs_rescue(stamp, self._rescuing)
            self._ask(topics.BETA, Float64(data=1.0 if self._rescuing else self._round_beta))
        return True

    def _begin_round(self, report: Report, stamp: int) -> None:
        self._outputs[topics.PROGRESS].publish(String(data=report.progress))
        if report.checkpoint:
            self.report(
                OK, report.progress, rounds=report.rounds_done, checkpoint=report.checkpoint
            )
            self._ask(topics.CHECKPOINT, String(data=report.checkpoint))
            self._round_beta = self._recipe.beta(report.rounds_done)
        if report.rounds_done < self._recipe.rounds:
            self._worker.start_round(self._lessons.take(until=stamp))
            self._round_ends = stamp + self._round_length
            return
        self._solo = True
        self._ask(topics.BETA, Float64(data=0.0))
        cue = Header()
        messages.write_stamp(cue.stamp, stamp + _SOLO_NOTICE)
        self._outputs[topics.SOLO].publish(cue)
        self.report(OK, "Training is over. The best network flies alone.")


NODE = DaggerTrainerNode


def main() -> None:
    run_node(NODE)
