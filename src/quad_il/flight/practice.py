"""A reference that keeps jumping, so that one flight holds the errors of many perturbed starts."""

import numpy as np

from quad_il.flight.geometry import Vec3
from quad_il.flight.references import Setpoint

_HOLD = 0.8  # s between jumps
_LIMITS = np.array([0.5, 0.5, 0.4, 0.7, 0.7, 0.3, 1.0, 0.4])  # position, velocity, yaw, yaw rate


def jolted(setpoint: Setpoint, time: float, seed: int) -> Setpoint:
    """`setpoint` with a random offset, which depends on the time and the seed alone."""
    rng = np.random.default_rng([seed, int(time / _HOLD)])
    offset = (rng.random() ** 2 * _LIMITS * rng.uniform(-1.5, 1.5, len(_LIMITS))).tolist()
    return setpoint._replace(
        position=setpoint.position + Vec3(*offset[:3]),
        velocity=setpoint.velocity + Vec3(*offset[3:6]),
        yaw=setpoint.yaw + offset[6],
        yaw_rate=setpoint.yaw_rate + offset[7],
    )
