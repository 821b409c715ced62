"""The paper's equations as it states them, sharing no code with the product.

Euler angles, a north-east-down world and a forward-right-down body, in float64 under scipy.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

FLIP = np.array([1, -1, -1])  # to and from REP-103
_BEARINGS = np.radians([45, 135, 225, 315])  # clockwise from the nose
_SPIN = np.array([-1, 1, -1, 1])  # about body z, which points down


def _derivative(_, y, airframe, speed_command, wind):
    velocity, (roll, pitch, yaw), rates, speeds = y[3:6], y[6:9], y[9:12], y[12:]
    inertia = np.diag(airframe.inertia)
    down = np.array([0, 0, 1.0])
    thrusts = airframe.thrust_coefficient * speeds**2
    arms = airframe.arm_length * np.column_stack(
        [np.cos(_BEARINGS), np.sin(_BEARINGS), np.zeros(4)]
    )
    torque = np.cross(arms, -thrusts[:, None] * down).sum(axis=0)
    torque -= airframe.torque_coefficient * (_SPIN @ speeds**2) * down
    gyroscopic = -np.cross(rates, airframe.rotor_inertia * (_SPIN @ speeds) * down)
    rotation = Rotation.from_euler("ZYX", [yaw, pitch, roll]).as_matrix()
    w = [
        [1, np.tan(pitch) * np.sin(roll), np.tan(pitch) * np.cos(roll)],
        [0, np.cos(roll), -np.sin(roll)],
        [0, np.sin(roll) / np.cos(pitch), np.cos(roll) / np.cos(pitch)],
    ]
    return np.concatenate(
        [
            velocity,
            9.81 * down
            - thrusts.sum() / airframe.mass * rotation @ down
            - airframe.drag * (velocity - wind),
            w @ rates,
            np.linalg.solve(inertia, -np.cross(rates, inertia @ rates) + gyroscopic + torque),
            (speed_command - speeds) / airframe.motor_time_constant,
        ]
    )


def compare(airframe, rng):
    """Position (m) and attitude (rad) of the compiled model against this one, after 2 s."""
    from quad_il.compute.records import to_array
    from quad_il.flight.drones import Drones
    from quad_il.flight.dynamics import State
    from quad_il.flight.geometry import Quat, Vec3
    from quad_il.flight.rotors import Rotors, rotor_wrench

    hover = np.sqrt(airframe.weight / 4 / airframe.thrust_coefficient)
    position, velocity, wind = np.array([0, 0, 30.0]), rng.uniform(-2, 2, 3), rng.uniform(-3, 3, 3)
    angles, rates = rng.uniform(-0.3, 0.3, 3) * [1, 1, 10], rng.uniform(-0.3, 0.3, 3) * [1, 1, 5]
    attitude = Quat(*Rotation.from_euler("xyz", angles).as_quat())
    start = State(Vec3(*position), Vec3(*velocity), attitude, Vec3(*rates), Rotors(*[hover] * 4))
    drones = Drones(airframe.body, start, wind=Vec3(*wind))
    y = np.concatenate([position * FLIP, velocity * FLIP, angles * FLIP, rates * FLIP, [hover] * 4])

    for _ in range(10):
        twist, tilt = rng.uniform(-0.03, 0.03) * _SPIN, rng.uniform(-0.003, 0.003, 4)
        speeds = hover * (rng.uniform(0.9, 1.1) + twist + tilt)
        drones.step(rotor_wrench(Rotors(*speeds), airframe.body), steps=40)
        arguments = (airframe, speeds, wind * FLIP)
        y = solve_ivp(_derivative, (0, 0.2), y, args=arguments, rtol=1e-10, atol=1e-10).y[:, -1]

    distance = np.linalg.norm(to_array(drones.state.position)[0] - y[:3] * FLIP)
    expected = Rotation.from_euler("xyz", y[6:9] * FLIP)
    turn = Rotation.from_quat(to_array(drones.state.attitude)[0]) * expected.inv()
    return distance, turn.magnitude()
