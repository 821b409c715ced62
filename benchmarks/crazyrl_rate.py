"""Drone-steps per CPU-second of CrazyRL's NumPy Escort, as JSON. Runs in CrazyRL's environment."""

import json
import time

import numpy as np
from crazy_rl.multi_agent.numpy.escort.escort import Escort

from common import best_time

STARTS = np.array([[0, 0, 1], [1, 1, 1], [0, 1, 1], [2, 2, 1]], float)
STEPS = 200


def rate(drones):
    """Its own example, in the slow drift that lets an episode run to its end."""
    env = Escort(
        np.arange(drones),
        STARTS[:drones],
        np.array([1, 1, 2.5]),
        np.array([-2, -2, 3]),
        num_intermediate_points=150,
    )
    drift = np.random.default_rng(0).uniform(-0.05, 0.05, (STEPS, drones, 3))
    actions = [dict(zip(env.possible_agents, step, strict=True)) for step in drift]

    def episode():
        env.reset()
        for action in actions:
            env.step(action)

    return drones * STEPS / best_time(episode, clock=time.process_time)


if __name__ == "__main__":
    print(json.dumps({drones: rate(drones) for drones in (2, 4)}))
