"""The `crazyswarm2_backend` node: the mission through a server that it starts or joins."""

import re
import shutil
from pathlib import Path
from typing import Any

from quad_il.formats.fleet import Robot
from quad_il.formats.settings import write_yaml
from quad_il.hardware.companion import Companion
from quad_il.ros.backend import BackendNode
from quad_il.ros.crazyswarm2_link import LOG_TOPIC, LOG_VARIABLES, SERVER, Crazyswarm2Link
from quad_il.ros.process import run_node
from quad_il.safety.link import TELEMETRY_RATE, Link, LinkError, LinkState
from quad_il.safety.preflight import flight_parameters

_NO_SERVER_AFTER = 3.5  # s; Fast DDS may show one only at its next announcement, every 3 s
_ASK_TO_LOG_AFTER = 1.0  # s
_LOG_PATIENCE = 4.0  # s from a drone's services to its first telemetry
# A radio link reports an absent drone itself, and the server then exits; but a first connection
# downloads the drone's tables, which takes long. A UDP link reports nothing, and is quick.
_RADIO_PATIENCE, _UDP_PATIENCE = 60.0, 4.0  # s from the server's appearance
_START_PATIENCE = 60.0  # s


class Crazyswarm2BackendNode(BackendNode):
    name = "crazyswarm2_backend"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._links: list[Crazyswarm2Link] = []
        self._server: Companion | None = None
        self._since: dict[str, float] = {}  # when each thing was first seen
        self._server_file = self.folder / "crazyflies.yaml"
        self.create_wall_timer(0.02, self._poll_links)

    def has_seen_enough(self, waited: float) -> bool:
        """Beside a server that was overlooked, a second one would fight for the radio."""
        is_settled = self._server_is_running() or waited >= _NO_SERVER_AFTER
        return is_settled and super().has_seen_enough(waited)

    def open_links(self, robots: list[Robot]) -> list[Link]:
        self._write_server_file(robots)
        choice, is_running = self.settings.server, self._server_is_running()
        if is_running and (choice in ("cpp", "cflib") or self.settings.emulate):
            raise LinkError(
                "a Crazyswarm2 server is already running, perhaps with real drones. Stop it, or "
                "join it by leaving server and emulate out."
            )
        if not is_running and choice != "join":
            is_software = any(robot.address.loopback_port for robot in robots)
            self._start_server("cflib" if choice == "cflib" or is_software else "cpp")
        self._since["start"] = self.now()
        self._links = [
            Crazyswarm2Link(self, robot.name, self.now, flight_parameters(robot, self.positioning))
            for robot in robots
        ]
        return list(self._links)

    def _write_server_file(self, robots: list[Robot]) -> None:
        """The user's file with what we need, set on each robot, where both servers look last."""
        topic = {"frequency": TELEMETRY_RATE, "vars": list(LOG_VARIABLES)}
        changes = {}
        for robot in robots:
            groups: dict[str, dict[str, float]] = {}
            for name, value in (
                robot.parameters | flight_parameters(robot, self.positioning)
            ).items():
                group, _, member = name.partition(".")
                groups.setdefault(group, {})[member] = value
            changes[robot.name] = {
                "initial_position": [float(value) for value in robot.mark],
                "firmware_params": groups,
                "firmware_logging": {"enabled": True, "custom_topics": {LOG_TOPIC: topic}},
            }
        write_yaml(self._server_file, self.fleet.amended({"robots": changes}).raw)

    def _start_server(self, kind: str) -> None:
        if shutil.which("ros2") is None:
            raise LinkError(
                "`ros2` was not found. Source ROS 2 and Crazyswarm2, or add backend:=cflib."
            )
        arguments = {"backend": kind, "crazyflies_yaml_file": self._server_file}
        # Crazyswarm2 compares these as text, and by default starts both.
        arguments |= {"teleop": "False", "mocap": str(self.settings.mocap)}
        if self.settings.mocap:
            arguments["motion_capture_yaml_file"] = (
                Path(self.settings.mocap_config).expanduser().resolve()
            )
        words = [f"{name}:={value}" for name, value in arguments.items()]
        self._server = Companion(
            ["ros2", "launch", "crazyflie", "launch.py", *words], self.folder / "server.log"
        )
        self.companions.append(self._server)

    def _server_is_running(self) -> bool:
        return (SERVER, "/") in self.get_node_names_and_namespaces()

    def _poll_links(self) -> None:
        for link in self._links:
            link.poll()
        if connecting := [link for link in self._links if link.state is LinkState.CONNECTING]:
            self._watch_connections(connecting)

    def _watch_connections(self, links: list[Crazyswarm2Link]) -> None:
        now = self.now()

        def age(thing: str, is_seen: bool) -> float:
            return now - (
                self._since.setdefault(thing, now) if is_seen else self._since.get(thing, now)
            )

        for link in links:
            served_for = age(f"drone {link.name}", link.is_served)
            if served_for > _ASK_TO_LOG_AFTER and self._server is None:
                link.ask_to_log()
            if served_for > _LOG_PATIENCE:
                restart = (
                    "" if self._server else f", or restart the server with {self._server_file}"
                )
                link.fail(f"it sends no {LOG_TOPIC}. Update its firmware{restart}.")

        is_remote = any(robot.address.dongle is not None for robot in self.robots.values())
        patience = _RADIO_PATIENCE if is_remote and self._server else _UDP_PATIENCE
        has_given_up = self._server is not None and self._server.has_ended
        has_given_up |= age("server", self._server_is_running()) > patience
        has_given_up |= age("start", True) > (_START_PATIENCE if self._server else _UDP_PATIENCE)
        if has_given_up:
            self._blame([link for link in links if not link.is_served])

    def _blame(self, links: list[Crazyswarm2Link]) -> None:
        """A server serves all its drones or none, so only its output tells which one is absent."""
        output = self._server.output if self._server else ""
        reached = set(re.findall(r"\[(\w+)\] (?:is connected|Requesting memories)", output))
        where = f" See {self._server.log}." if self._server else ""
        for link in [link for link in links if link.name not in reached] or links:
            link.fail(
                "the Crazyswarm2 server has not connected to it. Switch it on, check its 'uri' "
                f"and its firmware, and run `quad-il doctor`.{where}"
            )


NODE = Crazyswarm2BackendNode


def main() -> None:
    run_node(NODE)
