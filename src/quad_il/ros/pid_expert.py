"""The `pid_expert` node: the PID, or the built-in expert that `controller` calls for."""

from typing import Any

from quad_il.control.controllers import ExpertController
from quad_il.control.flight_plan import plan_vehicle
from quad_il.ros import topics
from quad_il.ros.controller_node import ControllerNode
from quad_il.ros.process import run_node
from quad_il.ros.tracking_graphs import ExpertSettings


class PidExpertNode(ControllerNode[ExpertSettings]):
    name, settings_type, output = "pid_expert", ExpertSettings, topics.EXPERT_COMMAND

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        vehicle = plan_vehicle(self.settings)
        self.fly_with(ExpertController(vehicle.airframe, vehicle.rate, vehicle.expert))


NODE = PidExpertNode


def main() -> None:
    run_node(NODE)
