"""What the simulators share: they own the clock, and decide when the next step is flown."""

import time
from abc import abstractmethod
from pathlib import Path
from typing import Any, TypeVar

from rosgraph_msgs.msg import Clock

from quad_il.evaluation.summary import failed
from quad_il.formats.run_folder import add_metrics
from quad_il.ros import messages, qos, topics
from quad_il.ros.graph import Pace
from quad_il.ros.node import ERROR, Node
from quad_il.ros.receipts import Receipts

PaceSettings = TypeVar("PaceSettings", bound=Pace)

STARTUP_TIMEOUT = 120.0  # s for the other nodes to appear, first compilation included
STALL_TIMEOUT = 20.0  # s for which a lock-step may go unanswered
_REPEAT_AFTER = 0.03  # s


class SteppingNode(Node[PaceSettings]):
    """Publishes a step, and flies the next when that is due and, in lock-step, answered.

    The first step always awaits its answers. An unanswered step is published again, which is how
    a node that DDS discovers late still misses nothing.
    """

    folder: Path

    def start_stepping(self, rate: float) -> None:
        self.rate, self.step = rate, 0
        self._due = False
        self._started_at = self._announced_at = self._stepped_at = time.monotonic()
        self._tick = Clock()
        self._clock_output = self.create_publisher(Clock, topics.CLOCK, qos.RELIABLE)
        self._receipts = Receipts(self, rate, self.proceed) if self.settings.record else None
        pace = self.settings.pace
        self.create_wall_timer(1 / (rate * pace) if pace else _REPEAT_AFTER / 2, self._on_timer)

    @property
    def stamp(self) -> int:
        return round(self.step * messages.NANOSECONDS / self.rate)

    def step_of(self, stamp: Any) -> int:
        return round(messages.read_stamp(stamp) * self.rate / messages.NANOSECONDS)

    @abstractmethod
    def publish_step(self) -> None: ...

    @abstractmethod
    def awaited(self) -> str | None:
        """The topic on which this step still lacks an answer."""

    @abstractmethod
    def fly_step(self) -> bool:
        """Fly this step. False when the run is over."""

    @abstractmethod
    def save(self) -> dict[str, Any]:
        """Write what was flown into `folder`, and return further metrics."""

    def is_worth_waiting(self, topic: str) -> bool:
        """Whether a stall on this topic is work in progress, however long it takes."""
        return False

    def proceed(self) -> None:
        """Call this whenever an answer arrives."""
        waits = self.settings.lockstep or self.step == 0
        if self.exit_status is not None or (waits and (self.awaited() or self._awaits_recorder())):
            return
        if self.settings.pace and not self._due:
            return
        self._due, self._stepped_at = False, time.monotonic()
        if self.step == 0:
            self._started_at = self._stepped_at
        goes_on = self.fly_step()
        self.step += 1
        if goes_on:
            self._announce()
        elif self.exit_status is None:
            self.finish()

    def finish(self, aborted: str | None = None) -> None:
        if aborted:
            self.report(ERROR, f"The run is aborted: {aborted}.")
        factor = self.step / self.rate / (time.monotonic() - self._started_at)
        scores = {**self.save(), "real_time_factor": factor}
        scores["aborted"] = aborted or scores.get("aborted")
        self.exit_status = int(failed(add_metrics(self.folder, scores)))
        self.results = self.folder

    def interrupt(self) -> None:
        self.finish("interrupted")

    def _awaits_recorder(self) -> bool:
        return self._receipts is not None and self._receipts.are_behind(self.stamp)

    def _announce(self) -> None:
        self._announced_at = time.monotonic()
        messages.write_stamp(self._tick.clock, self.stamp)
        self._clock_output.publish(self._tick)
        self.publish_step()

    def _on_timer(self) -> None:
        self._due = True
        self.proceed()
        now = time.monotonic()
        if self.exit_status is not None or now - self._announced_at < _REPEAT_AFTER:
            return
        topic, limit = self.awaited(), STALL_TIMEOUT if self.step else STARTUP_TIMEOUT
        if topic and now - self._stepped_at > limit and not self.is_worth_waiting(topic):
            self.finish(
                f"nothing stamped {self.step / self.rate:g} s came on {topic} in {limit:g} s"
            )
        elif topic or self.step == 0:
            self._announce()
