"""The `cflib_backend` node: the mission over cflib, for people without Crazyswarm2."""

from typing import Any

from quad_il.formats.fleet import Robot
from quad_il.hardware.cflib_link import CflibLink
from quad_il.ros.backend import BackendNode
from quad_il.ros.process import run_node
from quad_il.safety.link import Link


class CflibBackendNode(BackendNode):
    name = "cflib_backend"

    def __init__(self, **options: Any) -> None:
        self._links: list[CflibLink] = []
        super().__init__(**options)

    def open_links(self, robots: list[Robot]) -> list[Link]:
        self._links = [CflibLink(robot.name, robot.uri, clock=self.now) for robot in robots]
        return list(self._links)

    def release(self) -> None:
        while self._links:
            self._links.pop().wait_closed()


NODE = CflibBackendNode


def main() -> None:
    run_node(NODE)
