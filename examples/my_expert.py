"""An expert in plain batched NumPy: a PD cascade with acceleration feed-forward.

quad-il train controller --expert examples/my_expert.py:cascade --airframe crazyflie21plus
"""

import numpy as np
from scipy.spatial.transform import Rotation

from quad_il.api import Moment

UP = np.array([0.0, 0.0, 1.0])


def cascade(now: Moment) -> np.ndarray:
    """A row for each drone: thrust in N, then three body torques in N·m."""
    correction = 4.0 * (now.target_position - now.position)
    correction += 3.0 * (now.target_velocity - now.velocity)
    lift = np.clip(now.target_acceleration + correction, -4, 4) + 9.81 * UP

    # In the body frame, the way that z should point and the way that x should.
    to_body = Rotation.from_quat(now.attitude).inv()
    lift = to_body.apply(lift)
    yaw = now.target_yaw
    nose = to_body.apply(np.column_stack([np.cos(yaw), np.sin(yaw), 0 * yaw]))

    turn = np.cross(UP, lift / np.linalg.norm(lift, axis=1, keepdims=True))
    turn[:, 2] = nose[:, 1]
    angular_acceleration = [70, 70, 8] * turn - [14, 14, 5] * now.rates
    thrust = now.airframe.mass * lift[:, 2]
    return np.column_stack([thrust, now.airframe.inertia * angular_acceleration])
