"""The `command_mux` node: passes on the expert's command or the policy's."""

import time
from functools import partial
from typing import Any

from geometry_msgs.msg import WrenchStamped
from std_msgs.msg import Float64, String

from quad_il.control.arbiter import Arbiter, Pilot
from quad_il.ros import messages, qos, topics
from quad_il.ros.node import ERROR, OK, WARN, Node
from quad_il.ros.process import run_node
from quad_il.ros.tracking_graphs import MuxSettings

_SOURCES = {Pilot.EXPERT: topics.EXPERT_COMMAND, Pilot.POLICY: topics.POLICY_COMMAND}


class CommandMuxNode(Node[MuxSettings]):
    name, settings_type = "command_mux", MuxSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._arbiter = Arbiter(**dict(self.settings))
        self._latest: dict[Pilot, WrenchStamped] = {}
        self._pilot: Pilot | None = None
        self._output = self.create_publisher(
            WrenchStamped, topics.quad(topics.COMMAND), qos.RELIABLE
        )
        self._pilot_output = self.create_publisher(String, topics.quad(topics.PILOT), qos.LATCHED)
        self._applied = self.create_publisher(
            Float64, topics.quad(topics.BETA_APPLIED), qos.LATCHED
        )
        self.create_subscription(Float64, topics.quad(topics.BETA), self._on_beta, qos.LATCHED)
        stream = qos.stream(self.settings.lockstep)
        for pilot, topic in _SOURCES.items():
            callback = partial(self._on_command, pilot)
            self.create_subscription(WrenchStamped, topics.quad(topic), callback, stream)

    def _on_beta(self, beta: Float64) -> None:
        if 0 <= beta.data <= 1:
            self._arbiter.beta = beta.data
            self._applied.publish(beta)
        else:
            self.report(ERROR, f"Ignoring β = {beta.data}: it is a probability, from 0 to 1.")

    def _on_command(self, pilot: Pilot, command: WrenchStamped) -> None:
        if messages.read_wrench(command) is None:
            return
        self._latest[pilot] = command
        stamp = messages.read_time(command.header.stamp)
        was_silent = self._arbiter.expert_silent
        if chosen := self._arbiter.offer(pilot, stamp, time.monotonic()):
            self._output.publish(self._latest[chosen])
            if chosen is not self._pilot:
                self._pilot = chosen
                self._pilot_output.publish(String(data=chosen.value))
        if self._arbiter.expert_silent and not was_silent:
            self.report(WARN, f"The expert is silent at {stamp:.3f} s. The policy flies.")
        elif was_silent and not self._arbiter.expert_silent:
            self.report(OK, f"The expert is back at {stamp:.3f} s.")


NODE = CommandMuxNode


def main() -> None:
    run_node(NODE)
