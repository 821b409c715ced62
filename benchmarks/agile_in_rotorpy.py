"""Agile policies flown in RotorPy, beside its SE3 controller and RAPTOR.

Usage: python benchmarks/agile_in_rotorpy.py PYTHON_WITH_ROTORPY_AND_FOUNDATION_POLICY

The policies are trained in this project's simulator alone, from RotorPy's Crazyflie constants.
`rotorpy_flights.py` flies in RotorPy's environment, and asks this process for their commands.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from agile_policies import FOLDER, trained
from common import show
from quad_il.api import Pilot
from quad_il.formats.settings import write_yaml

PERIODS = (5.5, 3.5)


def main():
    command = [sys.argv[1], Path(__file__).with_name("rotorpy_flights.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as rotorpy:

        def ask(message):
            print(json.dumps(message), file=rotorpy.stdin, flush=True)
            return json.loads(rotorpy.stdout.readline())

        def rmse_mm(period, controller, rate, pilot=None):
            reply = ask({"period": period, "controller": controller, "rate": rate})
            while isinstance(reply, dict):
                reply = ask(pilot.step(**reply).rotor_speeds.tolist())
            return 1000 * reply

        FOLDER.mkdir(parents=True, exist_ok=True)
        write_yaml(FOLDER / "rotorpy.yaml", json.loads(rotorpy.stdout.readline()))
        policies = trained(FOLDER / "rotorpy.yaml")
        for period in PERIODS:
            print(f"figure-eight in {period} s")
            ours = np.array([rmse_mm(period, "asked", p.rate, Pilot(p)) for p in policies])
            show("  agile (mm)", ours, "6.1f")
            for rival, rate in (("SE3", 200), ("tuned SE3", 200), ("RAPTOR", 100)):
                theirs = rmse_mm(period, rival, rate)
                show(f"  {rival} ({theirs:.0f} mm) / agile", theirs / ours, "6.1f")


if __name__ == "__main__":
    main()
