"""`sim_track` with one process per node: its pace, and the backup's takeover."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import WrenchStamped

from common import SEEDS, show
from quad_il.formats.run_folder import read_metrics
from quad_il.ros.graph import LOCAL_ONLY
from quad_il.ros.messages import read_stamp
from ros_tools import Processes, probe


def whole_run(folder, arguments):
    with Processes("sim_track", folder, arguments) as graph:
        graph.nodes["simulator"].wait()
    return read_metrics(folder)


def error(folder):
    log = np.genfromtxt(folder / "quad.csv", delimiter=",", names=True)
    return np.sqrt(sum((log[axis] - log[f"ref_{axis}"]) ** 2 for axis in "xyz"))


def takeover(folder, kill_at):
    """Seconds from SIGKILL to the first command that is not the dead expert's."""
    arguments = {"backup": "policy", "duration": 9}
    with probe() as watcher, Processes("sim_track", folder, arguments) as graph:
        flown = watcher.listen(WrenchStamped, "/quad_il/quad/cmd_wrench")
        watcher.until(lambda: flown and read_stamp(flown[-1].header.stamp) >= kill_at * 1e9)
        graph.nodes["pid_expert"].kill()
        killed, last = time.perf_counter(), read_stamp(flown[-1].header.stamp)
        watcher.until(
            lambda: read_stamp(flown[-1].header.stamp) > last + 12e6
        )  # past any in transit
        seconds = time.perf_counter() - killed
        graph.nodes["simulator"].wait()
    return seconds


def main():
    os.environ.update(LOCAL_ONLY)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        common = {"backup": "policy", "duration": 9}  # all five nodes
        live = [whole_run(root / f"live{seed}", common) for seed in SEEDS]
        locked = [whole_run(root / f"locked{seed}", common | {"lockstep": True}) for seed in SEEDS]
        # Around the corner at 5 s, where a missing command costs most.
        delays = [takeover(root / f"killed{seed}", 4.99 + 0.05 * seed) for seed in SEEDS]
        extra = [(error(root / f"killed{seed}") - error(root / "locked0")).max() for seed in SEEDS]
    show("real time: steps per second", [200 * run["real_time_factor"] for run in live], ".1f")
    show(
        "real time: late commands (%)", [100 * run["late_commands"] / run["steps"] for run in live]
    )
    show("lock-step: times real time", [run["real_time_factor"] for run in locked])
    show("takeover after SIGKILL (ms)", np.multiply(delays, 1000))
    show("extra error after the takeover (cm)", np.multiply(extra, 100))


if __name__ == "__main__":
    main()
