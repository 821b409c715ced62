"""The `recorder` node: writes the graph's topics into bag/ in the run folder."""

import importlib
import signal
import sqlite3
import time
from contextlib import suppress
from functools import partial
from typing import Any

from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header, String

from quad_il.formats.bag_messages import header_stamp
from quad_il.formats.bag_writer import BagWriter
from quad_il.formats.bags import OUTCOME_TOPIC, RUN_TOPIC, Record, Topic
from quad_il.formats.run_folder import BAG, CONFIG, join_run_folder, read_outcome, to_json
from quad_il.formats.settings import read_yaml
from quad_il.ros import qos, topics
from quad_il.ros.discovery import Found, find_topics
from quad_il.ros.graph import RecorderSettings
from quad_il.ros.node import ERROR, WARN, Node
from quad_il.ros.process import run_node

_PERIOD = 0.2  # s between writes, which is what a crash can lose
_DEPTH = 400  # messages of a topic that wait while the disk is busy
_CLOCKS_PER_RECEIPT = 5
_PARTING_SILENCE = 10.0  # s after which a drones' side that still seems to be there is dead

_NOT_RECORDED = (topics.STEP_DONE, topics.RECEIPT, RUN_TOPIC.name, OUTCOME_TOPIC.name)
# A simulation waits at its first step until these are heard, so that its bag lacks nothing.
_EVERY_STEP = (
    *(topics.TRUTH, topics.STATUS, topics.REFERENCE, topics.COMMAND, topics.REQUEST),
    *(topics.VELOCITY_COMMAND, topics.MODE, topics.PHASE_TRUE, topics.PHASE, topics.STATE),
)


class RecorderNode(Node[RecorderSettings]):
    """It has a process of its own and never decodes a message.

    Told to end, it goes on until the drones' side has left, so that the landing is in the bag.
    """

    name, settings_type = "recorder", RecorderSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._folder = join_run_folder(self.settings.out, BAG, self.name, {})
        self._bag: BagWriter | None = BagWriter(self._folder / BAG, self.settings.storage)
        self._config = to_json(read_yaml(self._folder / CONFIG))
        self._records: list[Record] = []
        self._subscribed = set(_NOT_RECORDED)
        self._stamps: dict[str, int | None] = {}  # the latest, of each topic that was heard
        self._is_simulated = self.get_parameter("use_sim_time").value
        self._simulated_time: int | None = None
        self._clocks = 0
        self._is_ready = self._is_ending = False
        self._heard_at = time.monotonic()
        self._latest_time: int | None = None
        self._receipts = self.create_publisher(Header, topics.RECEIPT, qos.RELIABLE)
        if self._is_simulated:
            self.create_subscription(Clock, topics.CLOCK, self._on_clock, qos.RELIABLE)
        self.create_wall_timer(_PERIOD, self._on_timer)

    def interrupt(self) -> None:
        self._is_ending = True

    def destroy_node(self) -> None:
        if self._bag:
            if outcome := read_outcome(self._folder):
                self._add_text(OUTCOME_TOPIC, to_json(outcome), self._latest_time or 0)
            self._write()
        if self._bag:
            with suppress(OSError, sqlite3.Error):  # all is written, and readable as it is
                self._bag.close()
        super().destroy_node()

    def _on_clock(self, tick: Clock) -> None:
        self._simulated_time = tick.clock.sec * 1_000_000_000 + tick.clock.nanosec
        self._clocks += 1
        if self._clocks % _CLOCKS_PER_RECEIPT == 0:
            self._send_receipt()

    def _send_receipt(self) -> None:
        if self._is_ready and self._simulated_time is not None:
            receipt = Header()
            receipt.stamp.sec, receipt.stamp.nanosec = divmod(self._simulated_time, 1_000_000_000)
            self._receipts.publish(receipt)

    def _on_timer(self) -> None:
        if self.exit_status is not None:
            return
        if not self._is_simulated or self._simulated_time is not None:
            self._discover()
        self._write()
        self._send_receipt()
        silence = time.monotonic() - self._heard_at
        if self._is_ending and silence > (_PARTING_SILENCE if self._has_drones() else _PERIOD):
            self.exit_status = 0

    def _discover(self) -> None:
        found = [
            each for each in find_topics(self, self._subscribed) if not topics.is_view(each.name)
        ]
        for each in found:
            if each.publishers:
                self._subscribe(each)
        awaited = {each.name for each in found if topics.leaf(each.name) in _EVERY_STEP}
        for name in self._subscribed:
            if topics.leaf(name) in (*_EVERY_STEP, topics.EXPERT_COMMAND):
                awaited.add(name)
        self._is_ready = self._is_ready or (bool(awaited) and awaited <= self._stamps.keys())

    def _subscribe(self, found: Found) -> None:
        self._subscribed.add(found.name)
        try:
            package, _, name = found.type.rpartition("/")
            kind = getattr(importlib.import_module(package.replace("/", ".")), name)
        except (ImportError, AttributeError):
            self.report(WARN, f"Not recording {found.name}: {found.type} is not installed here.")
            return
        has_header = list(kind.get_fields_and_field_types().values())[:1] == ["std_msgs/Header"]
        topic = Topic(found.name, found.type)
        callback = partial(self._on_message, topic, found.is_latched, has_header)
        self.create_subscription(kind, found.name, callback, found.profile(_DEPTH), raw=True)

    def _on_message(self, topic: Topic, is_latched: bool, has_header: bool, data: bytes) -> None:
        if self._bag is None:
            return
        stamp = None
        if has_header and topic.name != topics.DIAGNOSTICS:
            stamp, self._heard_at = header_stamp(data), time.monotonic()
        if topic.name not in self._stamps:
            self._bag.add_topic(topic, is_latched)
        elif self._is_simulated and stamp is not None and stamp == self._stamps[topic.name]:
            return  # a step that the simulator repeated
        self._stamps[topic.name] = stamp
        now = time.time_ns()
        if self._is_simulated:  # `ros2 bag play --clock` makes its clock from these times
            now = max(stamp or self._simulated_time or 0, 0)
        if self._latest_time is None:
            self._add_text(RUN_TOPIC, self._config, now)
        self._latest_time = max(now, self._latest_time or 0)
        self._records.append((topic, now, data))

    def _add_text(self, topic: Topic, text: str, now: int) -> None:
        assert self._bag is not None
        self._bag.add_topic(topic, is_latched=True)
        self._records.append((topic, now, serialize_message(String(data=text))))

    def _write(self) -> None:
        if self._bag is None or not self._records:
            return
        try:
            self._bag.write(self._records)
        except (OSError, sqlite3.Error) as error:
            self.report(ERROR, f"Recording has stopped, and the flight goes on: {error}.")
            self._bag, self.exit_status = None, 1
        self._records.clear()

    def _has_drones(self) -> bool:
        return any(
            publisher.node_namespace == topics.NAMESPACE
            for name in self._subscribed
            if topics.leaf(name) == topics.ODOM
            for publisher in self.get_publishers_info_by_topic(name)
        )


NODE = RecorderNode


def main() -> None:
    for number in (signal.SIGQUIT, signal.SIGTSTP):  # they start a landing, which is to be recorded
        signal.signal(number, signal.SIG_IGN)
    run_node(NODE)
