"""The `reference` node: for each tick of the clock, where the drone should be."""

import math
from typing import Any

from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from trajectory_msgs.msg import MultiDOFJointTrajectory

from quad_il.compute.records import map_fields
from quad_il.control.flight_plan import plan_vehicle
from quad_il.flight.catalogue import load_reference
from quad_il.flight.practice import jolted
from quad_il.flight.references import setpoint_at
from quad_il.ros import messages, qos, topics
from quad_il.ros.node import Node
from quad_il.ros.process import run_node
from quad_il.ros.tracking_graphs import ReferenceSettings


class ReferenceNode(Node[ReferenceSettings]):
    name, settings_type = "reference", ReferenceSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        airframe = plan_vehicle(self.settings).airframe
        self._reference, _ = load_reference(self.settings.reference, airframe, self.settings.seed)
        self._practice_until = math.inf if self.settings.practice else -math.inf
        self._message = messages.new_reference(topics.QUAD, self.settings.jerk_and_snap)
        self._publisher = self.create_publisher(
            MultiDOFJointTrajectory, topics.quad(topics.REFERENCE), qos.RELIABLE
        )
        self.create_subscription(
            Clock, topics.CLOCK, self._on_clock, qos.stream(self.settings.lockstep)
        )
        self.create_subscription(Header, topics.quad(topics.SOLO), self._on_solo, qos.LATCHED)

    def _on_solo(self, cue: Header) -> None:
        self._practice_until = messages.read_stamp(cue.stamp)

    def _on_clock(self, tick: Clock) -> None:
        stamp = messages.read_stamp(tick.clock)
        time = stamp / messages.NANOSECONDS
        target = map_fields(lambda field: field.item(), setpoint_at(self._reference, time))
        if stamp < self._practice_until:
            target = jolted(target, time, self.settings.seed)
        self._publisher.publish(messages.write_reference(self._message, target, stamp))


NODE = ReferenceNode


def main() -> None:
    run_node(NODE)
