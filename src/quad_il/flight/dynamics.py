"""The rigid-body quadrotor of Zong, Lu and Jiang (2023), equation 1, with drag and a floor."""

from __future__ import annotations

from typing import NamedTuple

from quad_il.compute.compiling import algebra, law
from quad_il.compute.elementwise import FOUR, HALF, ONE, SIX, TWO, ZERO, Scalar, maximum, where
from quad_il.flight.airframe import GRAVITY, Body
from quad_il.flight.geometry import (
    ORIGIN,
    Quat,
    Vec3,
    attitude_rate,
    cross,
    from_euler,
    norm,
    normalised,
    thrust_axis,
    times,
)
from quad_il.flight.rotors import Rotors, rotor_momentum, rotor_speed, rotor_wrench


@algebra
class State(NamedTuple):
    """A drone's true state, or its time derivative."""

    position: Vec3  # m, world frame
    velocity: Vec3  # m/s, world frame
    attitude: Quat
    rates: Vec3  # rad/s, body frame
    rotors: Rotors  # rad/s

    def __add__(self, other: State) -> State:  # type: ignore[override]
        return State(
            self.position + other.position,
            self.velocity + other.velocity,
            self.attitude + other.attitude,
            self.rates + other.rates,
            self.rotors + other.rotors,
        )

    def __mul__(self, factor: Scalar) -> State:
        return State(
            self.position * factor,
            self.velocity * factor,
            self.attitude * factor,
            self.rates * factor,
            self.rotors * factor,
        )


@law
def derivative(state: State, rotor_command: Rotors, wind: Vec3, body: Body) -> State:
    thrust, torque = rotor_wrench(state.rotors, body)

    # Newton, in the world frame.
    lift = thrust_axis(state.attitude) * (thrust / body.mass)
    drag = (wind - state.velocity) * body.drag
    acceleration = lift + drag - Vec3(ZERO, ZERO, GRAVITY)

    # Euler, in the body frame. The rotors' share of the momentum is the gyroscopic torque.
    inertia = body.inertia
    momentum = times(inertia, state.rates) + Vec3(ZERO, ZERO, rotor_momentum(state.rotors, body))
    inverse_inertia = Vec3(ONE / inertia.x, ONE / inertia.y, ONE / inertia.z)
    angular_acceleration = times(inverse_inertia, torque - cross(state.rates, momentum))

    return State(
        state.velocity,
        acceleration,
        attitude_rate(state.attitude, state.rates),
        angular_acceleration,
        (rotor_command - state.rotors) * (ONE / body.motor_time_constant),
    )


@law
def free_flight(state: State, rotor_command: Rotors, wind: Vec3, body: Body, dt: Scalar) -> State:
    """One step of the classical Runge-Kutta method."""
    k1 = derivative(state, rotor_command, wind, body)
    k2 = derivative(state + k1 * (HALF * dt), rotor_command, wind, body)
    k3 = derivative(state + k2 * (HALF * dt), rotor_command, wind, body)
    k4 = derivative(state + k3 * dt, rotor_command, wind, body)
    after = state + (k1 + k2 * TWO + k3 * TWO + k4) * (dt / SIX)
    return State(
        after.position, after.velocity, normalised(after.attitude), after.rates, after.rotors
    )


@law
def step(
    state: State, rotor_command: Rotors, wind: Vec3, body: Body, dt: Scalar
) -> tuple[State, Scalar]:
    """The state after `dt`, and the speed at which the drone met the ground in that time, or 0.

    The ground, at z = 0, stops a drone dead and stands it level.
    """
    free = free_flight(state, rotor_command, wind, body, dt)
    aloft = where(free.position.z <= ZERO, ZERO, ONE)
    moved = (free.position - state.position) * (ONE - aloft)
    q = free.attitude
    after = State(
        Vec3(free.position.x - moved.x, free.position.y - moved.y, maximum(free.position.z, ZERO)),
        free.velocity * aloft,
        normalised(Quat(q.x * aloft, q.y * aloft, q.z, q.w)),
        free.rates * aloft,
        free.rotors,
    )
    touches_down = (free.position.z <= ZERO) & (state.position.z > ZERO)
    return after, where(touches_down, norm(free.velocity), ZERO)


def hovering(body: Body, position: Vec3, yaw: Scalar = 0.0) -> State:
    """At rest and level, with the rotors carrying the weight."""
    speed = rotor_speed(body.mass * GRAVITY / FOUR, body)
    attitude = from_euler(0.0 * yaw, 0.0 * yaw, yaw)
    return State(position, ORIGIN, attitude, ORIGIN, Rotors(speed, speed, speed, speed))
