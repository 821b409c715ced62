"""The `player` node: stands in for the drones of an old flight, and keeps the nodes' answers."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from rclpy.publisher import Publisher

from quad_il.compute.records import flatten
from quad_il.evaluation.logs import Series
from quad_il.evaluation.replays import REPLAY_FILE, save_replay
from quad_il.formats.run_folder import join_run_folder
from quad_il.ros import messages, qos, topics
from quad_il.ros.discovery import DISCOVERY_TIME, find_rival
from quad_il.ros.process import run_node
from quad_il.ros.programmes import EscortProgramme, Programme, TrackingProgramme
from quad_il.ros.replay_graph import PlayerSettings
from quad_il.ros.stepping import SteppingNode


class PlayerNode(SteppingNode[PlayerSettings]):
    """It publishes no order, and not even a state while anything else speaks for its drones."""

    name, settings_type = "player", PlayerSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings, self._log = self.settings, self.settings.log()
        is_tracking = topics.QUAD in self._log.drones
        self._programme: Programme = (TrackingProgramme if is_tracking else EscortProgramme)(
            self._log
        )
        self.folder = join_run_folder(settings.out, REPLAY_FILE, self.name, settings.model_dump())
        self._outputs: dict[str, Publisher] = {}
        self._latest: dict[str, Any] = {}  # by topic, the answer to this step
        self._answers: dict[tuple[str, str], list[Any]] = defaultdict(list)
        self._awaited = [f"{topics.NAMESPACE}/{name}" for name in settings.awaited]
        for topic in self._awaited:
            kind = WrenchStamped if is_tracking else DiagnosticArray
            self.create_subscription(kind, topic, partial(self._on_answer, topic), qos.RELIABLE)
        self.create_wall_timer(DISCOVERY_TIME, self._look_around)
        self.start_stepping(messages.NANOSECONDS / np.median(np.diff(self._programme.stamps)))

    @property
    def stamp(self) -> int:
        return int(self._programme.stamps[self.step % len(self._programme.stamps)])

    def awaited(self) -> str | None:
        return next((topic for topic in self._awaited if topic not in self._latest), None)

    def publish_step(self) -> None:
        if self._outputs:
            for topic, message in self._programme.step(self.step % len(self._programme.stamps)):
                self._outputs[topic].publish(message)

    def fly_step(self) -> bool:
        if self.step < len(self._programme.stamps):  # the first lap
            for topic in self._awaited:
                self._keep(topics.drone(topic), topics.leaf(topic), self._latest[topic])
        self._latest.clear()
        return self.settings.loop or self.step + 1 < len(self._programme.stamps)

    def save(self) -> dict[str, Any]:
        if self.step < 2:
            return {}
        column, stamps = (
            "wrench" if topics.QUAD in self._log.drones else "word",
            self._programme.stamps,
        )
        answers = {
            place: Series(stamps[: len(values)], {column: np.array(values)})
            for place, values in self._answers.items()
        }
        return save_replay(self.folder, self._log, answers)

    def interrupt(self) -> None:
        self.finish(None if self.step >= len(self._programme.stamps) else "interrupted")

    def _keep(self, drone: str, signal: str, answer: Any) -> None:
        if isinstance(answer, WrenchStamped):
            self._answers[drone, signal].append(
                flatten(messages.read_wrench(answer) or (np.nan,) * 4)
            )
            return
        word = messages.read_word(answer)
        if topics.PHASE in word.values:  # a follower tells the phase that it acts on
            self._answers[drone, topics.PHASE].append(word.values[topics.PHASE].encode())
        self._answers[drone, signal].append(word.text.encode())

    def _on_answer(self, topic: str, message: Any) -> None:
        if self._outputs and messages.read_stamp(message.header.stamp) == self.stamp:
            self._latest.setdefault(topic, message)
            self.proceed()

    def _look_around(self) -> None:
        if self.exit_status is not None:
            return
        if rival := find_rival(self, self._log.drones, is_publishing=bool(self._outputs)):
            self.finish(rival)
            return
        self._outputs = self._outputs or {
            topic: self.create_publisher(kind, topic, qos.RELIABLE)
            for topic, kind in self._programme.kinds.items()
        }


NODE = PlayerNode


def main() -> None:
    run_node(NODE)
