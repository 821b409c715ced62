"""What counts as a crash."""

from enum import IntEnum

import numpy as np

from quad_il.compute.compiling import law
from quad_il.compute.elementwise import FOUR, ONE, THREE, TWO, ZERO, Scalar, where
from quad_il.flight.dynamics import State
from quad_il.flight.geometry import Vec3, dot, thrust_axis

MAX_ERROR = np.float32(10.0)  # m
MAX_IMPACT = np.float32(1.0)  # m/s
_HUGE = np.float32(1e30)


class Crash(IntEnum):
    NONE = 0
    TILTED_BEYOND_90_DEGREES = 1
    OVER_10_M_FROM_THE_REFERENCE = 2
    HIT_THE_GROUND = 3
    STATE_NOT_FINITE = 4

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@law
def crash_code(state: State, target: Vec3, impact: Scalar) -> Scalar:
    """The `Crash` that a state amounts to, as a number."""
    error = target - state.position
    upright = thrust_axis(state.attitude).z
    code = where(upright < ZERO, ONE, ZERO)
    code = where(dot(error, error) > MAX_ERROR * MAX_ERROR, TWO, code)
    code = where(impact > MAX_IMPACT, THREE, code)
    size = dot(error, error) + dot(state.velocity, state.velocity) + dot(state.rates, state.rates)
    return where(size + upright < _HUGE, code, FOUR)  # a NaN fails every comparison
