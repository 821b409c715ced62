"""Steps of an agent per CPU-second through each interface, beside CrazyRL in the same run.

Usage: python benchmarks/environment_speed.py [PYTHON_OF_A_VENV_WITH_CRAZYRL]

Actions are random and drawn beforehand, and resets are counted. An escort's leader is simulated
too, but is no agent, so its steps are not counted.
"""

import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

from common import best_time, show
from quad_il.envs import parallel_env

PAIR = {"starts": [[0, 0, 1], [1, 1, 1]]}
CASES = {
    "MovingSurround, 4 drones": ("MovingSurround", {}, 201),
    "MovingSurround, 2 drones": ("MovingSurround", PAIR, 201),
    "Circle": ("Circle", {}, 201),
    "Tracking": ("Tracking", {}, 200),
    "Escort": ("Escort", {}, 321),
    "Escort, 4 followers": ("Escort", {"followers": 4}, 321),
}
SIZES = (1, 64, 1024)


def vector_rate(task, options, steps, count):
    envs = gymnasium.make_vec(f"quad_il/{task}-v0", count, **options)
    envs.action_space.seed(0)
    actions = itertools.cycle([envs.action_space.sample() for _ in range(37)])
    envs.reset(seed=0)

    def work():
        for action in itertools.islice(actions, steps):
            envs.step(action)

    agents = np.prod(envs.action_space.shape[:-1])
    return agents * steps / best_time(work, repeats=2, clock=time.process_time)


def parallel_rate(task, options, steps):
    env = parallel_env(task, **options)
    actions = {agent: np.zeros(env.action_space(agent).shape) for agent in env.possible_agents}

    def work():
        for _ in range(steps):
            env.step(actions) if env.agents else env.reset(seed=0)

    return len(actions) * steps / best_time(work, repeats=2, clock=time.process_time)


def main():
    print(f"thousand agent-steps/s: PettingZoo, then vectors of {SIZES}")
    rates = {}
    for name, case in CASES.items():
        rates[name] = [parallel_rate(*case), *(vector_rate(*case, count) for count in SIZES)]
        show(name, np.array(rates[name]) / 1e3, "7.1f")
    if len(sys.argv) > 1:
        script = Path(__file__).with_name("crazyrl_rate.py")
        peer = json.loads(subprocess.check_output([sys.argv[1], script]).splitlines()[-1])
        show("CrazyRL's NumPy Escort, 2 and 4 drones", np.array([*peer.values()]) / 1e3, "7.1f")
        for name, ours in rates.items():
            drones = "4" if "4" in name else "2"
            show(f"{name}, over CrazyRL's {drones} drones", np.array(ours) / peer[drones], "7.1f")


if __name__ == "__main__":
    main()
