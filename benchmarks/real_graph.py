"""`escort_real` on the wall clock: a process per node, real DDS and cflib, software drones."""

import os
import tempfile
import time
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from std_srvs.srv import Trigger

from common import show
from quad_il.ros import topics
from quad_il.ros.graph import LOCAL_ONLY
from quad_il.safety.link import SupervisorBits
from real_flight import HOP, real_flight
from ros_tools import probe

REPEATS = range(3)


@contextmanager
def flight_in(root, *faults, **options):
    folder = Path(tempfile.mkdtemp(dir=root))
    with redirect_stdout(None), real_flight(folder, *faults, real_time=True, **options) as flight:
        yield flight


def seconds_until(condition):
    began = time.perf_counter()
    while not condition():
        time.sleep(0.0005)
    return time.perf_counter() - began


def refusal(root, fault):
    with flight_in(root, fault) as flight:
        return seconds_until(lambda: "No flight" in flight.graph.log("cflib_backend"))


def latency(root):
    with flight_in(root, steps=HOP) as flight:
        assert flight.ending() == "completed"
        return 1000 * flight.metrics["latency_p99_s"]


def detection(root, node):
    with flight_in(root) as flight:
        flight.until_aloft()
        flight.graph.nodes[node].kill()
        return seconds_until(lambda: "Landing" in flight.graph.log("cflib_backend"))


def emergency(root):
    with flight_in(root) as flight, probe() as watcher:
        client = watcher.node.create_client(Trigger, topics.EMERGENCY)
        watcher.until(client.service_is_ready)
        flight.until_aloft()
        drones = flight.room.drones.values()
        client.call_async(Trigger.Request())
        return 1000 * seconds_until(
            lambda: all(SupervisorBits.LOCKED in drone.supervisor for drone in drones)
        )


def main():
    os.environ.update(LOCAL_ONLY)
    with tempfile.TemporaryDirectory() as root:
        for fault in "follower:silence", "leader:locked", "leader:old_firmware", "all:dark_floor":
            show(f"{fault}: from the nodes' start to the refusal (s)", [refusal(root, fault)])
        show("state received to setpoint sent, p99 (ms)", [latency(root) for _ in REPEATS])
        for node in "leader", "phase_classifier", "fsm_follower", "supervisor":
            show(f"{node} killed to the first landing command (s)", [detection(root, node)])
        show("emergency service to both drones locked (ms)", [emergency(root) for _ in REPEATS])


if __name__ == "__main__":
    main()
