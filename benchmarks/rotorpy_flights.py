"""Figure-eights on RotorPy's Crazyflie, for `agile_in_rotorpy.py`. Speaks lines of JSON."""

import json
import math
import sys

import numpy as np
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy.controllers.raptor import RaptorFoundationPolicy
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor

LAPS = 3  # the first is not scored
DERIVATIVES = {
    "x": "position",
    "x_dot": "velocity",
    "x_ddot": "acceleration",
    "x_dddot": "jerk",
    "x_ddddot": "snap",
}
AIRFRAME = {
    "mass": quad_params["mass"],
    "inertia": [quad_params[axis] for axis in ("Ixx", "Iyy", "Izz")],
    "arm_length": round(math.hypot(*quad_params["rotor_pos"]["r1"]), 6),
    "thrust_coefficient": quad_params["k_eta"],
    "torque_coefficient": quad_params["k_m"],
    "motor_time_constant": quad_params["tau_m"],
    "rotor_speed_min": quad_params["rotor_speed_min"],
    "rotor_speed_max": quad_params["rotor_speed_max"],
}


def say(message):
    print(json.dumps(message, default=np.ndarray.tolist), flush=True)


class Asked:
    """The controller at the other end of the pipe."""

    def update(self, time, state, path):
        motion = {"position": "x", "velocity": "v", "attitude": "q", "rates": "w"}
        target = {f"target_{name}": path[key] for key, name in DERIVATIVES.items()}
        say({name: state[key] for name, key in motion.items()} | target)
        # RotorPy counts its rotors from the front left.
        return {"cmd_motor_speeds": np.roll(json.loads(sys.stdin.readline()), 1)}


def figure_eight(time, period):
    spin = 2j * math.pi / period * np.array([1, 2, 0])
    phasors = np.array([1, -0.5j, 0]) * np.exp(spin * time)
    path = {key: (phasors * spin**order).real for order, key in enumerate(DERIVATIVES)}
    return path | {"yaw": 0.0, "yaw_dot": 0.0}


def rmse(controller, period, rate):
    """From level flight at the path's first point and velocity."""
    drone, first = Multirotor(quad_params), figure_eight(0, period)
    state, squares = drone.initial_state | {"x": first["x"], "v": first["x_dot"]}, []
    for time in np.arange(0, LAPS * period, 1 / rate):
        path = figure_eight(time, period)
        squares.append(np.sum((state["x"] - path["x"]) ** 2))
        if squares[-1] > 100:
            return math.inf
        state = drone.step(state, controller.update(time, state, path), 1 / rate)
    return math.sqrt(np.mean(squares[len(squares) // LAPS :]))


def se3(position=1.0, attitude=1.0):
    """With the bandwidths of its two loops multiplied."""
    controller = SE3Control(quad_params)
    controller.kp_pos, controller.kd_pos = (
        controller.kp_pos * position**2,
        controller.kd_pos * position,
    )
    controller.kp_att *= attitude
    return controller


def fly(controller, period, rate):
    if controller == "tuned SE3":
        return min(rmse(se3(p, a), period, rate) for p in (1, 1.4, 2) for a in (2, 3))
    makers = {"SE3": se3, "RAPTOR": lambda: RaptorFoundationPolicy(quad_params), "asked": Asked}
    return rmse(makers[controller](), period, rate)


if __name__ == "__main__":
    say(AIRFRAME)
    while request := sys.stdin.readline():
        say(fly(**json.loads(request)))
