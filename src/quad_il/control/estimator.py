"""The `Situation` from what a real drone has: a late, noisy state, and its own commands.

A model of the nominal airframe is driven by the commands that flew. Least squares explains the
difference between its accelerations and the measured ones:

    Newton   by the mass, the drag and the wind
    Euler    axis by axis, by the inertia, the delay, the motor lag and the trim

Both sides of each equation pass through one low-pass filter, which takes out the noise of
differencing and leaves the equation true. The delay then brings the state up to date.
"""

from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import FOUR, HALF, ONE, ZERO, Scalar, maximum, minimum
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.control.least_squares import Fit, Vec4, forget, refine
from quad_il.control.situation import Situation
from quad_il.flight.airframe import GRAVITY, Body
from quad_il.flight.dynamics import State, derivative
from quad_il.flight.geometry import (
    ORIGIN,
    Vec3,
    attitude_rate,
    normalised,
    over,
    thrust_axis,
    times,
)
from quad_il.flight.rotors import Rotors, Wrench, allocate, rotor_speed, rotor_wrench
from quad_il.flight.sensors import Observation

# Before any measurement, each unknown is its usual value ± its spread.
_RESPONSE_SPREAD = np.float32(0.2)  # of an acceleration, from mass or inertia
_USUAL_DRAG, _DRAG_SPREAD = np.float32(0.2), np.float32(0.15)  # m/s² per m/s
_PUSH_SPREAD = np.float32(0.7)  # m/s²
_USUAL_DELAY, _DELAY_SPREAD = np.float32(0.01), np.float32(0.01)  # s
_LAG_SPREAD = np.float32(0.2)  # of the motor lag
_TRIM_SPREAD = np.float32(0.06)  # of the torque that the weight has about a rotor's lever

# 1/s, in the order of the unknowns. Gusts come and go; a delay stays.
_NEWTON_DRIFT = Vec4(*np.array([0.02, 0.01, 0.1, 0.1], np.float32))
_EULER_DRIFT = Vec4(*np.array([0.002, 0.002, 0.002, 0.002], np.float32))
_VELOCITY_NOISE, _RATE_NOISE = np.float32(0.03), np.float32(0.02)  # m/s, rad/s


class Newton(NamedTuple):
    """Filtered terms in the world frame, and the fit of response, drag, and push along x and y."""

    surplus: Vec3  # m/s², measured minus modelled
    lift: Vec3  # m/s²
    velocity: Vec3  # m/s
    fit: Fit


class Euler(NamedTuple):
    """Filtered terms about one axis, and the fit of response, delay, lag and trim."""

    surplus: Scalar  # rad/s², measured minus modelled
    modelled: Scalar  # rad/s², from the rotors
    slope: Scalar  # rad/s³, of `modelled`
    smoother: Scalar  # rad/s², `modelled` filtered again
    fit: Fit


class Memory(NamedTuple):
    """All zeros is a drone that has been hovering, and knows nothing yet."""

    warmth: Scalar  # the filter's answer to a constant 1
    rotors: Rotors  # rad/s above the speed of hover
    newton: Newton
    roll: Euler
    pitch: Euler
    yaw: Euler


@law
def _hover_speeds(body: Body) -> Rotors:
    speed = rotor_speed(body.mass * GRAVITY / FOUR, body)
    return Rotors(speed, speed, speed, speed)


@law
def _trim_spread(body: Body) -> Vec3:
    """N·m."""
    levers = Vec3(body.lever, body.lever, body.torque_per_thrust)
    return levers * (_TRIM_SPREAD * body.mass * GRAVITY)


@law
def _fit_newton(
    old: Newton,
    surplus: Vec3,
    lift: Vec3,
    velocity: Vec3,
    warmth: Scalar,
    blend: Scalar,
    dt: Scalar,
) -> Newton:
    surplus = old.surplus + (surplus - old.surplus) * blend
    lift = old.lift + (lift - old.lift) * blend
    velocity = old.velocity + (velocity - old.velocity) * blend

    response, drag, push = lift * _RESPONSE_SPREAD, velocity * -_DRAG_SPREAD, warmth * _PUSH_SPREAD
    measured, noise = surplus + velocity * _USUAL_DRAG, _VELOCITY_NOISE * blend / dt
    fit = forget(old.fit, _NEWTON_DRIFT, dt)
    fit = refine(fit, Vec4(response.x, drag.x, push, ZERO), measured.x, noise)
    fit = refine(fit, Vec4(response.y, drag.y, ZERO, push), measured.y, noise)
    fit = refine(fit, Vec4(response.z, drag.z, ZERO, ZERO), measured.z, noise)
    return Newton(surplus, lift, velocity, fit)


@law
def _fit_euler(
    old: Euler, surplus: Scalar, modelled: Scalar, trim: Scalar, blend: Scalar, dt: Scalar
) -> Euler:
    """To first order, a delay d turns a(t) into a - d·a', and a longer lag filters it again."""
    surplus = old.surplus + (surplus - old.surplus) * blend
    modelled = old.modelled + (modelled - old.modelled) * blend
    smoother = old.smoother + (modelled - old.smoother) * blend
    slope = (modelled - old.modelled) / dt
    earlier_slope = old.slope  # half-way along a usual delay
    sensitivity = Vec4(
        modelled * _RESPONSE_SPREAD,
        -earlier_slope * _DELAY_SPREAD,
        (smoother - modelled) * _LAG_SPREAD,
        trim,
    )
    measured, noise = surplus + earlier_slope * _USUAL_DELAY, _RATE_NOISE * blend / dt
    fit = refine(forget(old.fit, _EULER_DRIFT, dt), sensitivity, measured, noise)
    return Euler(surplus, modelled, slope, smoother, fit)


@law
def remember(
    old: Memory, sensed: Observation, previous: Observation, flown: Wrench, body: Body, dt: Scalar
) -> Memory:
    """Take in the step from `previous` to `sensed`, during which `flown` was commanded."""
    blend = minimum(dt / (body.motor_time_constant + HALF * dt), ONE)  # ≈ 1 - exp(-dt / lag)
    hover = _hover_speeds(body)
    rotors = old.rotors + (allocate(flown, body) - hover - old.rotors) * blend
    warmth = old.warmth + (ONE - old.warmth) * blend

    speeds = hover + (old.rotors + rotors) * HALF
    midway = State(
        ORIGIN,
        (previous.velocity + sensed.velocity) * HALF,
        sensed.attitude + attitude_rate(sensed.attitude, sensed.rates) * (-HALF * dt),
        (previous.rates + sensed.rates) * HALF,
        speeds,
    )
    model = derivative(midway, speeds, ORIGIN, body)
    thrust, torque = rotor_wrench(speeds, body)

    # The thrust of the first hover carried the true weight, so it says nothing about the mass.
    lift = thrust_axis(midway.attitude) * (thrust / body.mass - GRAVITY * (ONE - warmth))
    surplus = (sensed.velocity - previous.velocity) * (ONE / dt) - model.velocity
    newton = _fit_newton(old.newton, surplus, lift, midway.velocity, warmth, blend, dt)

    surplus = (sensed.rates - previous.rates) * (ONE / dt) - model.rates
    modelled = over(torque, body.inertia)
    trim = over(_trim_spread(body), body.inertia) * (warmth * warmth)
    return Memory(
        warmth,
        rotors,
        newton,
        _fit_euler(old.roll, surplus.x, modelled.x, trim.x, blend, dt),
        _fit_euler(old.pitch, surplus.y, modelled.y, trim.y, blend, dt),
        _fit_euler(old.yaw, surplus.z, modelled.z, trim.z, blend, dt),
    )


@law
def _response(fit: Fit) -> Scalar:
    """The true acceleration over the modelled one."""
    return ONE + fit.values.a * _RESPONSE_SPREAD


@law
def timing(memory: Memory) -> tuple[Scalar, Scalar]:
    """The delay in s, and the share by which the motor lag is longer than the airframe's.

    Roll and pitch each have a say, by their certainty. Yaw is too weak to tell.
    """
    roll, pitch = memory.roll.fit, memory.pitch.fit
    doubt_roll, doubt_pitch = ONE - roll.certainty.b.b, ONE - pitch.certainty.b.b
    say = doubt_pitch / (doubt_roll + doubt_pitch)
    both = roll.values * say + pitch.values * (ONE - say)
    response = ONE + both.a * _RESPONSE_SPREAD
    delay = (_USUAL_DELAY + both.b * _DELAY_SPREAD) / response
    return maximum(delay, ZERO), maximum(both.c * _LAG_SPREAD / response, -HALF)


@law
def estimate(memory: Memory, sensed: Observation, body: Body) -> Situation:
    newton, roll, pitch, yaw = memory.newton.fit, memory.roll, memory.pitch, memory.yaw
    delay, longer = timing(memory)
    mass = body.mass / _response(newton)
    drag = body.drag + _USUAL_DRAG + newton.values.b * _DRAG_SPREAD
    push = Vec3(newton.values.c, newton.values.d, ZERO) * _PUSH_SPREAD
    response = Vec3(_response(roll.fit), _response(pitch.fit), _response(yaw.fit))
    inertia = over(body.inertia, response)
    trims = Vec3(roll.fit.values.d, pitch.fit.values.d, yaw.fit.values.d)
    trim = over(times(trims, _trim_spread(body)), response)

    thrust, torque = rotor_wrench(_hover_speeds(body) + memory.rotors, body)
    thrust = thrust + (mass - body.mass) * GRAVITY * (ONE - memory.warmth)
    filtered = times(body.inertia, Vec3(roll.modelled, pitch.modelled, yaw.modelled))
    torque = torque + (filtered - torque) * longer + trim

    lift = thrust_axis(sensed.attitude) * (thrust / mass)
    acceleration = lift + push - sensed.velocity * drag - Vec3(ZERO, ZERO, GRAVITY)
    velocity = sensed.velocity + acceleration * delay
    rates = sensed.rates + over(torque, inertia) * delay
    turn = attitude_rate(sensed.attitude, (sensed.rates + rates) * HALF)
    motion = Observation(
        sensed.position + (sensed.velocity + velocity) * (HALF * delay),
        velocity,
        normalised(sensed.attitude + turn * delay),
        rates,
    )
    lag = body.motor_time_constant * (ONE + longer)
    return Situation(motion, Wrench(thrust, torque), mass, inertia, lag, drag, push, trim)


@kernel
def run_estimator(
    situations: Lanes,
    memories: Lanes,
    sensed: Lanes,
    previous: Lanes,
    flown: Lanes,
    bodies: Lanes,
    dt: np.float32,
) -> None:
    """`remember` and `estimate` for one block."""
    for lane in range(LANES):
        now, body = load(Observation, sensed, 0, lane), load(Body, bodies, 0, lane)
        memory = remember(
            load(Memory, memories, 0, lane),
            now,
            load(Observation, previous, 0, lane),
            load(Wrench, flown, 0, lane),
            body,
            dt,
        )
        store(memories, 0, lane, memory)
        store(situations, 0, lane, estimate(memory, now, body))
