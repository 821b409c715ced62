"""Where flights begin."""

import math

import numpy as np

from quad_il.compute.elementwise import Scalar
from quad_il.flight.airframe import Body
from quad_il.flight.dynamics import State, hovering
from quad_il.flight.geometry import Vec3, from_euler
from quad_il.flight.references import Reference, setpoint_at

POSITION_OFFSET = 0.5  # m, at most, on each axis
VELOCITY_OFFSET = 1.0  # m/s
TILT_OFFSET = math.radians(20)


def hover_start(body: Body, reference: Reference) -> State:
    """In hover at the reference's first point."""
    first = setpoint_at(reference, 0.0)
    return hovering(body, first.position, first.yaw)


def perturbed_start(
    body: Body, reference: Reference, count: int, rng: np.random.Generator, size: Scalar = 1.0
) -> State:
    """Off the reference in position, velocity, tilt and yaw; at size 1, facing anywhere."""
    first = setpoint_at(reference, 0.0)

    def offset(limit: float) -> Vec3:
        return Vec3(*size * rng.uniform(-limit, limit, (3, count)))

    tilt, turn = offset(TILT_OFFSET), offset(math.pi)
    return hovering(body, first.position + offset(POSITION_OFFSET))._replace(
        velocity=first.velocity + offset(VELOCITY_OFFSET),
        attitude=from_euler(tilt.x, tilt.y, first.yaw + turn.z),
    )
