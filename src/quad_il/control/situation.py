"""All that a model-based controller needs to know, and what the path then asks of the drone."""

from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import HALF, ONE, TWO, ZERO, Scalar, maximum
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.flight.airframe import GRAVITY, Body
from quad_il.flight.dynamics import State
from quad_il.flight.geometry import Vec3, cross, dot, norm, to_body
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench, rotor_wrench
from quad_il.flight.sensors import Observation

_LEAST_LIFT = np.float32(HALF * GRAVITY)  # m/s²; near free fall, the thrust axis is undefined


class Situation(NamedTuple):
    """The present. A teacher reads it off the simulator; a real drone has to estimate it."""

    motion: Observation
    wrench: Wrench  # what the rotors give now
    mass: Scalar  # kg
    inertia: Vec3  # kg·m²
    motor_lag: Scalar  # s
    drag: Scalar  # m/s² per m/s
    push: Vec3  # m/s², world frame: the wind's drag on a drone at rest
    trim: Vec3  # N·m that the rotors add to every command


class FeedForward(NamedTuple):
    """What flies the path with no error (Mellinger and Kumar, 2011, with linear drag)."""

    lift: Vec3  # m/s², world frame: thrust per unit mass
    lift_growth: Scalar  # m/s³, of its length
    rates: Vec3  # rad/s, body frame, that turn the thrust axis with it
    angular_acceleration: Vec3  # rad/s², body frame


@law
def feed_forward(now: Situation, target: Setpoint) -> FeedForward:
    drag = now.motion.velocity * now.drag - now.push
    lift = target.acceleration + drag + Vec3(ZERO, ZERO, GRAVITY)
    lift_rate = target.jerk + target.acceleration * now.drag
    lift_acceleration = target.snap + target.jerk * now.drag

    # With lift = length · axis, the axis turns at ω = axis × lift' / length. Differentiate again.
    per_length = ONE / maximum(norm(lift), _LEAST_LIFT)
    axis = lift * per_length
    growth = dot(axis, lift_rate)
    turn = cross(axis, lift_rate) * per_length
    turn_rate = (cross(axis, lift_acceleration) - turn * (TWO * growth)) * per_length

    rates = to_body(now.motion.attitude, turn)
    seen_from_body = to_body(now.motion.attitude, turn_rate) - cross(now.motion.rates, rates)
    return FeedForward(lift, growth, rates, seen_from_body)


@kernel
def reveal(situations: Lanes, states: Lanes, bodies: Lanes, winds: Lanes, trims: Lanes) -> None:
    """The true situations of one block."""
    for lane in range(LANES):
        state, body = load(State, states, 0, lane), load(Body, bodies, 0, lane)
        truth = Situation(
            Observation(state.position, state.velocity, state.attitude, state.rates),
            rotor_wrench(state.rotors, body),
            body.mass,
            body.inertia,
            body.motor_time_constant,
            body.drag,
            load(Vec3, winds, 0, lane) * body.drag,
            load(Vec3, trims, 0, lane),
        )
        store(situations, 0, lane, truth)
