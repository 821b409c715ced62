"""`escort_real` across processes, with real DDS, real cflib, and software drones."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from patient_clock import PatientClock
from quad_il.formats.fleet import load_fleet
from quad_il.formats.run_folder import read_metrics
from quad_il.formats.settings import write_yaml
from quad_il.hardware.emulator.server import on_free_ports
from ros_tools import Processes
from software_drones import serving, until, violations

HOVER = [{"hover": 30}, {"land": {}}]
HOP = [{"hover": 1.5}, {"move": {"by": [0.6, 0, 0]}}, {"land": {"speed": 0.4}}]

# Preludes that break a node's process once the file `sabotage` exists.
_SABOTAGED = "import os; sabotaged = lambda: os.path.exists({trigger!r})\n"
# The patient clock does not wait for the threads of DDS.
_AWAITS_SERVER = "from quad_il.ros import crazyswarm2_backend as b; b._NO_SERVER_AFTER = 120"
SENDS_NAN = """
from quad_il.ros import messages
sound = messages.velocity_message
messages.velocity_message = lambda velocity, *rest: sound(
    velocity * (float("nan") if sabotaged() else 1), *rest
)
"""
SENDS_ABSURD = SENDS_NAN.replace('* (float("nan") if sabotaged() else 1)', "+ 1e4 * sabotaged()")
RAISES = SENDS_NAN.replace('float("nan")', "1 / 0")
BLOCKS_FOLLOWER = """
import threading
from cflib.crtp.udpdriver import UdpDriver
sound = UdpDriver.send_packet
def send_packet(driver, packet):
    if sabotaged() and threading.current_thread().name.startswith("follower"):
        threading.Event().wait()
    sound(driver, packet)
UdpDriver.send_packet = send_packet
"""


@dataclass
class RealFlight:
    graph: Processes
    room: object
    backend: subprocess.Popen

    @property
    def metrics(self):
        return read_metrics(self.graph.folder)

    def until_aloft(self):
        def is_aloft():
            assert self.backend.poll() is None, self.metrics
            return min(drone.truth.position.z for drone in self.room.drones.values()) > 0.35

        until(is_aloft)

    def sabotage(self):
        self.graph.folder.with_name("sabotage").touch()

    def ending(self, unreachable=()):
        """Wait for the end, check that it was safe, and return the reason."""
        self.backend.wait(120)
        reachable = [drone for name, drone in self.room.drones.items() if name not in unreachable]
        # While it counts as flying, a drone that is left alone can still lock.
        until(lambda: not any(drone.firmware.supervisor.flying for drone in reachable))
        assert violations(self.room, unreachable) == []
        assert self.backend.returncode == (
            "aborted" in self.metrics and bool(self.metrics["aborted"])
        )
        return self.metrics["ending"]

    def refusal(self):
        reason = self.ending(unreachable=self.room.drones)
        assert not self.room.metrics()["motors_ran"]
        return reason


@contextmanager
def real_flight(
    folder,
    *faults,
    steps=HOVER,
    build=None,
    preludes=None,
    server=None,
    real_time=False,
    fleet=None,
    height=0.5,
    alone=(),
    **arguments,
):
    """With `server`, a kind of Crazyswarm2 server and the changes to its fleet file, join one.

    The backend and the nodes in `alone` or `preludes` have processes of their own; with None, all.
    """
    write_yaml(folder / "leader.yaml", {"height": height, "steps": steps})
    with ExitStack() as stack:
        clock = PatientClock(folder / "clock")
        if not real_time:
            stack.enter_context(clock.running())
            stack.enter_context(patch("quad_il.hardware.emulator.server.time", clock))
        fleet = fleet and on_free_ports(load_fleet(fleet))
        fleet, room = stack.enter_context(serving(*faults, build=build, fleet=fleet))
        write_yaml(folder / "fleet.yaml", fleet.raw)
        if server:
            write_yaml(folder / "server.yaml", fleet.amended(server[1]).raw)
            clock.processes.append(stack.enter_context(_bridge(folder / "server.yaml", server[0])))
        backend = "crazyswarm2" if server else "cflib"
        given = {"backend": backend, "autostart": True, "record": False} | arguments
        given |= {"fleet": folder / "fleet.yaml", "leader": folder / "leader.yaml"}
        shared = _SABOTAGED.format(trigger=str(folder / "sabotage"))
        shared += "" if real_time else clock.prelude
        preludes = {"*": shared, "crazyswarm2_backend": _AWAITS_SERVER} | (preludes or {})
        alone = None if real_time or alone is None else [*alone, *preludes]
        graph = stack.enter_context(
            Processes("escort_real", folder / "run", given, preludes, alone)
        )
        clock.processes += graph.nodes.values()
        yield RealFlight(graph, room, graph.nodes[f"{backend}_backend"])


@contextmanager
def _bridge(fleet, kind):
    command = [sys.executable, Path(__file__).with_name("bridge_server.py"), fleet, kind]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"serving\n"
            yield process
        finally:
            process.kill()
