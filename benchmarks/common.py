"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

QUAD_IL = [sys.executable, "-m", "quad_il"]
SEEDS = range(5)

# The independent models and the process helpers are the tests' own.
sys.path.append(str(Path(__file__).parents[1] / "test"))


def best_time(work, repeats=5, clock=time.perf_counter):
    """The shortest of several calls, in seconds, after as many to warm up."""
    times = []
    for _ in range(2 * repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times[repeats:])


def run_measured(command, **options):
    """Run a command. Returns its wall time in seconds and its peak memory in MB."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} ended with wait status {status}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def show(name, values, form=".3g"):
    print(f"{name:<58} {'  '.join(format(value, form) for value in values)}", flush=True)


def run_parts(*parts):
    """Those that the command line names, or else all."""
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part()
