"""Software Crazyflies behind real loopback sockets."""

import threading
import time
from contextlib import contextmanager

from quad_il.formats.fleet import load_fleet
from quad_il.hardware.emulator.faults import parse_fault
from quad_il.hardware.emulator.room import Room
from quad_il.hardware.emulator.server import Server, on_free_ports


@contextmanager
def serving(*faults, build=None, fleet=None):
    """The fleet, by default the shipped pair on free ports, and its room, served by a thread."""
    fleet = fleet or on_free_ports(load_fleet())
    room = Room.of(fleet.robots.values(), build)
    for fault in faults:
        room.inject(*parse_fault(fault))
    room.advance(0.01)
    with Server(room, fleet.robots.values()) as server:
        thread = threading.Thread(target=server.serve, daemon=True)
        thread.start()
        try:
            yield fleet, room
        finally:
            server.stop()
            thread.join()


def violations(room, unreachable=()):
    """What the true flights show to be unsafe, now that they are over."""
    metrics, found = room.metrics(), []
    if metrics["least_separation_m"] < 0.3:
        found.append(f"separation {metrics['least_separation_m']:.2f} m")
    for name, drone in metrics["drones"].items():
        if name not in unreachable:
            found += [f"{name} {key}" for key in ("airborne", "locked", "crashed") if drone[key]]
            if (hardest := max(drone["touchdown_speeds_m_s"], default=0)) >= 0.5:
                found.append(f"{name} touched down at {hardest:.2f} m/s")
    return found


def until(condition, meanwhile=lambda: None, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the awaited condition never held"
        meanwhile()
        time.sleep(0.02)
