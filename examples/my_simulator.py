"""A shipped policy in a simulator that it has never seen: Euler steps, and quadratic drag.

python examples/my_simulator.py [POLICY]
"""

import sys

import numpy as np
from scipy.spatial.transform import Rotation

from quad_il.api import Airframe, Pilot, load_policy


class MyDrone:
    """Stands for your simulator. It carries a payload that the policy is not told about."""

    def __init__(self, airframe: Airframe, position: np.ndarray) -> None:
        self.airframe, self.mass = airframe, 1.15 * airframe.mass
        self.position, self.velocity = position, np.zeros(3)
        self.rotation, self.rates = Rotation.identity(), np.zeros(3)
        self.speeds = np.full(4, np.sqrt(self.mass * 9.81 / 4 / airframe.thrust_coefficient))

    def step(self, wanted_speeds: np.ndarray, dt: float) -> None:
        frame, inertia = self.airframe, np.array(self.airframe.inertia)
        self.speeds += (wanted_speeds - self.speeds) * dt / frame.motor_time_constant
        forces = frame.thrust_coefficient * self.speeds**2

        # Front right, back right, back left, front left. The first turns anticlockwise.
        lever = frame.arm_length / np.sqrt(2)
        roll, pitch = lever * forces @ [-1, -1, 1, 1], lever * forces @ [-1, 1, 1, -1]
        yaw = frame.torque_coefficient * self.speeds**2 @ [-1, 1, -1, 1]
        torque = np.array([roll, pitch, yaw]) - np.cross(self.rates, inertia * self.rates)

        lift = self.rotation.apply([0, 0, forces.sum() / self.mass])
        drag = 0.1 * np.linalg.norm(self.velocity) * self.velocity
        self.velocity += (lift - drag - [0, 0, 9.81]) * dt
        self.position += self.velocity * dt
        self.rates += torque / inertia * dt
        self.rotation *= Rotation.from_rotvec(self.rates * dt)


def circle(time: float, derivative: int) -> np.ndarray:
    """1 m in radius and 1 m up, at 1.5 m/s."""
    point = (1.5j) ** derivative * np.exp(1.5j * time)
    return np.array([point.real, point.imag, 0.0 if derivative else 1.0])


policy = load_policy(sys.argv[1] if sys.argv[1:] else "agile_crazyflie21plus")
pilot, drone, errors = Pilot(policy), MyDrone(policy.airframe, circle(0, 0)), []
for time in np.arange(0, 8, pilot.dt):
    errors.append(np.linalg.norm(drone.position - circle(time, 0)))
    command = pilot.step(
        drone.position,
        drone.velocity,
        drone.rotation.as_quat(),
        drone.rates,
        target_position=circle(time, 0),
        target_velocity=circle(time, 1),
        target_acceleration=circle(time, 2),
        target_jerk=circle(time, 3),
        target_snap=circle(time, 4),
    )
    drone.step(command.rotor_speeds, pilot.dt)
print(f"RMSE over the last 4 s: {1000 * np.sqrt(np.mean(np.square(errors[-800:]))):.1f} mm")
