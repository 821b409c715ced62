"""One drone, one step a Python call, with a controller: beside crazyflow and RotorPy.

Usage: python benchmarks/single_step.py [PYTHON_WITH_CRAZYFLOW PYTHON_WITH_ROTORPY]

Each runs in its own environment, in turn, three times. A rate is the best by CPU time.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

GOAL = np.array([0.5, 0.0, 1.0])


def quad_il():
    """A network with its estimator, and RK4."""
    from quad_il.api import Pilot, Simulator, load_policy

    policy = load_policy("agile_crazyflie21plus")
    pilot, drone = Pilot(policy), Simulator(policy.airframe)

    def fly(steps):
        motion = drone.motion
        for _ in range(steps):
            command = pilot.step(*motion, target_position=GOAL)
            motion = drone.step(command.thrust, command.torque)

    return fly, 2000


def crazyflow():
    """Its state controller and Euler's method. It is given the goal once, and never read."""
    import jax
    from crazyflow.sim import Sim

    sim = Sim(control="state", integrator="euler")
    command = np.zeros_like(sim.data.controls.state.staged_cmd)
    command[..., :3] = GOAL
    sim.state_control(command)

    def fly(steps):
        for _ in range(steps):
            sim.step(1)
        jax.block_until_ready(sim.data.states.pos)

    return fly, 300


def rotorpy():
    """Its SE3 controller and RK45."""
    from rotorpy.controllers.quadrotor_control import SE3Control
    from rotorpy.trajectories.hover_traj import HoverTraj
    from rotorpy.vehicles.crazyflie_params import quad_params
    from rotorpy.vehicles.multirotor import Multirotor

    drone, controller = Multirotor(quad_params), SE3Control(quad_params)
    target = HoverTraj(GOAL).update(0)

    def fly(steps):
        state = drone.initial_state
        for _ in range(steps):
            state = drone.step(state, controller.update(0, state, target), 0.005)

    return fly, 50


def rate(fly, steps):
    seconds = []
    for _ in range(20):  # the first ones warm up
        start = time.process_time()
        fly(steps)
        seconds.append(time.process_time() - start)
    return steps / min(seconds)


def main():
    from common import show

    pythons = dict(zip(SIMULATORS, [sys.executable, *sys.argv[1:]], strict=False))
    rates = {name: [] for name in pythons}
    with tempfile.TemporaryDirectory() as folder:  # crazyflow leaves a log behind
        for name, python in 3 * list(pythons.items()):
            printed = subprocess.check_output([Path(python).absolute(), __file__, name], cwd=folder)
            rates[name].append(float(printed.split()[-1]))
    for name, values in rates.items():
        show(f"{name} (steps/s)", values, ",.0f")
    for name in list(rates)[1:]:
        show(f"quad_il / {name}", np.divide(rates["quad_il"], rates[name]))


SIMULATORS = {each.__name__: each for each in (quad_il, crazyflow, rotorpy)}

if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] in SIMULATORS:
        print(rate(*SIMULATORS[sys.argv[1]]()))
    else:
        main()
