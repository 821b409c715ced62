"""What software Crazyflies cost, and how quickly the cflib link connects and stops a drone."""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path

from common import show
from quad_il.flight.geometry import Vec3
from quad_il.formats.fleet import load_fleet
from quad_il.hardware.cflib_link import CflibLink
from quad_il.hardware.emulator.room import Room
from quad_il.hardware.emulator.server import Server, on_free_ports
from quad_il.safety.link import LinkState

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from simulated_link import SimulatedLinks
from software_drones import serving, until

RUNS = range(5)
CLIMB = Vec3(0.0, 0.0, 0.1)


def connect(fleet):
    links = [CflibLink(robot.name, robot.uri) for robot in fleet.robots.values()]
    until(lambda: all(link.state is LinkState.UP for link in links))
    return links


def times_real_time():
    links = SimulatedLinks(Room.of(load_fleet().robots.values()))
    start = time.process_time()
    while links.room.time < 60:
        for link in links.values():
            link.set_velocity(CLIMB)
        links.advance(0.02)
    return 60 / (time.process_time() - start)


def share_of_a_core(seconds=3):
    """Of the server's thread, with four drones flying on 50 Hz setpoints and telemetry."""
    robot = load_fleet().raw["robots"]["leader"]
    more = {
        f"follower{n}": {**robot, "uri": f"usb://{n}", "initial_position": [n, 0, 0]}
        for n in (2, 3)
    }
    fleet = on_free_ports(load_fleet().amended({"robots": more}))
    with Server(Room.of(fleet.robots.values()), fleet.robots.values()) as server:
        thread = threading.Thread(target=server.serve)
        thread.start()
        links, clock = connect(fleet), time.pthread_getcpuclockid(thread.ident)
        used, end = time.clock_gettime(clock), time.monotonic() + seconds
        until(lambda: time.monotonic() > end, lambda: [link.set_velocity(CLIMB) for link in links])
        used = time.clock_gettime(clock) - used
        server.stop()
        thread.join()
    return used / seconds


def first_connection(*faults):
    with tempfile.TemporaryDirectory() as cache, serving(*faults) as (fleet, _):
        os.environ["XDG_CACHE_HOME"] = cache
        start = time.monotonic()
        connect(fleet)
        return time.monotonic() - start


def emergency_stop():
    """Seconds from the call until the drone has the packet."""
    with serving() as (fleet, room):
        link, supervisor = connect(fleet)[0], room.drones["leader"].firmware.supervisor
        start = time.monotonic()
        link.emergency_stop()
        while not supervisor.emergency:
            time.sleep(0.0001)
        return time.monotonic() - start


def main():
    show("two drones on a simulated clock (x real time)", [times_real_time() for _ in RUNS])
    show("four drones over UDP (% of a core)", [100 * share_of_a_core() for _ in RUNS])
    show("emergency stop (ms)", [1000 * emergency_stop() for _ in RUNS])
    show("first connection (s)", [first_connection() for _ in RUNS])
    poor = ("all:loss=0.05", "all:delay=0.05")
    show("first connection, 5% loss and 50 ms (s)", [first_connection(*poor) for _ in RUNS])


if __name__ == "__main__":
    main()
