"""Every command and the API at the usual size and at ten times it; and 30 minutes of each graph.

Usage: python benchmarks/scaling.py [sizes|memory]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from common import QUAD_IL, best_time, run_measured, show
from quad_il.api import Pilot, load_policy
from quad_il.formats.settings import SHIPPED, read_yaml, write_yaml

# Each is run with its usual size for {n}, and then with ten times that.
COMMANDS = {
    "fly --duration {n} --out flown{n}": 50,
    "fly --controller agile_paper --duration {n}": 50,
    "evaluate flown{n}": 50,
    "classify flown{n}/quad.csv": 50,
    "train controller --recipe flights{n}.yaml": 512,
    "escort --tier realistic --episodes {n}": 100,
    "run sim_track lockstep:=true duration:={n}": 10,
    "run escort_sim lockstep:=true record:=true leader:=hover{n}.yaml out:=escort{n}": 18,
    "run replay bag:=escort{n}": 18,
}
HALF_HOUR = [
    "run sim_track lockstep:=true backup:=policy duration:=1800",
    "run sim_dagger duration:=1800",
    "run escort_sim lockstep:=true record:=true leader:=hover1800.yaml out:=long",
    "run replay bag:=long",
    # A battery does not last for half an hour.
    "run escort_real backend:=cflib emulate:=true autostart:=true positioning:=lighthouse "
    "leader:=hover210.yaml",
]


def write_inputs():
    for seconds in 18, 180, 210, 1800:
        write_yaml(Path(f"hover{seconds}.yaml"), {"steps": [{"hover": seconds}, "land"]})
    for flights in 512, 5120:
        recipe = read_yaml(SHIPPED / "recipes" / "fast.yaml") | {"flights": flights}
        write_yaml(Path(f"flights{flights}.yaml"), recipe)


def pilot_step(count):
    pilot, at_rest = Pilot(load_policy("agile_paper"), count), np.zeros((count, 3))
    motion = at_rest, at_rest, np.tile([0.0, 0, 0, 1], (count, 1)), at_rest
    return 1e6 * best_time(lambda: pilot.step(*motion, target_position=at_rest), repeats=50)


def sizes():
    for words in "fly --controller agile_paper", "escort", "train controller --rounds 1":
        run_measured([*QUAD_IL, *words.split()])  # so that nothing below compiles
    for words, usual in COMMANDS.items():
        runs = [run_measured([*QUAD_IL, *words.format(n=n).split()]) for n in (usual, 10 * usual)]
        show(f"{words.format(n=usual)}: s, s at 10x, MB, MB at 10x", np.transpose(runs).flat)
    show("Pilot.step for 1,000 and 10,000 drones (µs)", [pilot_step(1000), pilot_step(10_000)])


def memory():
    for words in HALF_HOUR:
        resident = []
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*QUAD_IL, *words.split()], **quiet) as process:
            while process.poll() is None:
                pages = Path(f"/proc/{process.pid}/statm").read_text().split()[1]
                resident.append(int(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20)
                time.sleep(0.2)
        assert process.returncode == 0, words
        marks = [resident[round(share * len(resident))] for share in (0.25, 0.5, 0.85)]
        show(f"{words}: MB at 25%, 50% and 85% of the run, and most", [*marks, max(resident)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        for part in sys.argv[1:] or ("sizes", "memory"):
            {"sizes": sizes, "memory": memory}[part]()
