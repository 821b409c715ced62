"""`escort_real` on the wall clock: a process per node, real DDS and cflib, software drones."""

import os
import tempfile
import time
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger

from common import show
from quad_il.ros import messages, topics
from quad_il.ros.graph import LOCAL_ONLY
from real_flight import HOP, real_flight
from ros_tools import probe

REPEATS = range(3)


def flight_in(root, *faults, **options):
    return real_flight(Path(tempfile.mkdtemp(dir=root)), *faults, real_time=True, **options)


def seconds_until(condition):
    began = time.perf_counter()
    while not condition():
        time.sleep(0.0005)
    return time.perf_counter() - began


def refusal(root, fault):
    with flight_in(root, fault) as flight:
        return seconds_until(lambda: flight.backend.poll() is not None)


def latency(root):
    with flight_in(root, steps=HOP) as flight:
        assert flight.ending() == "completed"
        return 1000 * flight.metrics["latency_p99_s"]


def detection(root, node):
    with flight_in(root) as flight, probe() as watcher:
        heard = watcher.listen(DiagnosticArray, topics.of("leader", topics.STATUS))
        watcher.until(lambda: flight.room.drones["follower"].truth.position.z > 0.35)
        flight.graph.nodes[node].kill()
        killed = time.perf_counter()
        watcher.until(lambda: heard and messages.read_word(heard[-1]).text == "landing")
        return time.perf_counter() - killed  # the status that says so can be 50 ms later


def emergency(root):
    with flight_in(root) as flight, probe() as watcher:
        client = watcher.node.create_client(Trigger, topics.EMERGENCY)
        watcher.until(client.service_is_ready)
        flight.until_aloft()
        supervisors = [drone.firmware.supervisor for drone in flight.room.drones.values()]
        client.call_async(Trigger.Request())
        return 1000 * seconds_until(lambda: all(supervisor.locked for supervisor in supervisors))


def main():
    os.environ.update(LOCAL_ONLY)
    with tempfile.TemporaryDirectory() as root:
        for fault in "follower:silence", "leader:locked", "leader:old_firmware", "all:dark_floor":
            show(f"{fault}: from the nodes' start to the refusal (s)", [refusal(root, fault)])
        show("state received to setpoint sent, p99 (ms)", [latency(root) for _ in REPEATS])
        for node in "leader", "phase_classifier", "fsm_follower", "supervisor":
            show(f"{node} killed to the status 'landing' (s)", [detection(root, node)])
        show("emergency service to both drones locked (ms)", [emergency(root) for _ in REPEATS])


if __name__ == "__main__":
    main()
