"""Drone-steps per second for 4,096 drones on one core, beside crazyflow in the same run.

Usage: python benchmarks/simulator_speed.py [PYTHON_OF_A_VENV_WITH_CRAZYFLOW]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from common import SEEDS, best_time, show
from quad_il.control.policy import load_policy
from quad_il.control.rollout import fly
from quad_il.flight import shapes
from quad_il.flight.drones import Drones
from quad_il.flight.dynamics import hovering
from quad_il.flight.geometry import Vec3
from quad_il.flight.rotors import Wrench

DRONES = 4096
POLICY = load_policy("paper")
AIRFRAME = POLICY.airframe


def physics(rng):
    """Allocation, RK4 and the ground, 100 steps a call."""
    start = hovering(AIRFRAME.body, Vec3(0.0, 0.0, 100.0))
    drones = Drones(AIRFRAME.body, start, count=DRONES)
    command = Wrench(AIRFRAME.weight, Vec3(*rng.normal(0, 1e-4, (3, DRONES))))
    return DRONES * 100 / best_time(lambda: drones.step(command, steps=100, threads=1))


def closed_loop(rng, policy=None, threads=1):
    """The whole call to `fly`, with its own random path for each drone."""
    paths = shapes.random_smooth(DRONES, rng)
    options = {"policy": policy, "count": DRONES, "log_every": 200, "threads": threads}
    return DRONES * 1000 / best_time(lambda: fly(AIRFRAME, paths, 5, **options), repeats=2)


def main():
    def over_seeds(measure, **options):
        return np.array([measure(np.random.default_rng(seed), **options) for seed in SEEDS])

    two_cores = over_seeds(closed_loop, threads=2)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # the peer inherits this
    rates = {
        "physics": (over_seeds(physics), "physics"),
        "PID and reference": (over_seeds(closed_loop), "controller"),
        "PID, reference and network": (over_seeds(closed_loop, policy=POLICY), "controller"),
    }
    for name, (ours, _) in rates.items():
        show(f"{name} (million drone-steps/s)", ours / 1e6)
    show("PID and reference, two cores over one", two_cores / rates["PID and reference"][0])
    if len(sys.argv) > 1:
        script = Path(__file__).with_name("crazyflow_rates.py")
        with tempfile.TemporaryDirectory() as folder:  # MuJoCo leaves a log where it runs
            output = subprocess.check_output([Path(sys.argv[1]).absolute(), script], cwd=folder)
        peer = json.loads(output.splitlines()[-1])
        show(
            "crazyflow: RK4 physics; with its controller (million/s)",
            np.array([*peer.values()]) / 1e6,
        )
        for name, (ours, against) in rates.items():
            show(f"{name}, over crazyflow's {against}", ours / peer[against])


if __name__ == "__main__":
    main()
