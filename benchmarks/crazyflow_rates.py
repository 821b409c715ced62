"""crazyflow's drone-steps per second, as JSON. Runs in crazyflow's own environment."""

import json

import jax
import numpy as np
from crazyflow.sim import Sim

from common import best_time

DRONES, STEPS = 4096, 100


def rate(control, integrator):
    sim = Sim(n_worlds=DRONES, control=control, integrator=integrator)
    if control == "state":
        command = np.zeros_like(sim.data.controls.state.staged_cmd)
        command[..., 2] = 1.0
        sim.state_control(command)

    def work():
        sim.step(STEPS)
        jax.block_until_ready(sim.data.states.pos)

    return DRONES * STEPS / best_time(work)


if __name__ == "__main__":
    print(json.dumps({"physics": rate("rotor_vel", "rk4"), "controller": rate("state", "euler")}))
