"""The paper's expert: a saturated cascade of position, velocity, attitude and rate loops."""

import math
from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import ONE, ZERO, Scalar, clip, maximum, where
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.flight.airframe import GRAVITY, Airframe
from quad_il.flight.geometry import (
    Quat,
    Vec3,
    angle,
    angle_between,
    clip_axes,
    clip_cylinder,
    euler_angles,
    norm,
    thrust_axis,
    times,
    to_body,
)
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation

_INTEGRAL_LEAK = np.float32(2.0)  # 1/s; what the student cannot see must fade quickly
_INTEGRAL_SHARE = np.float32(0.05)  # of the torque limit, at most
_LEAST_UPRIGHT = np.float32(0.5)  # thrust makes up for tilt to 60°


class Gains(NamedTuple):
    """Gains are in 1/s, and each limit bounds the output of the loop it stands with."""

    mass: Scalar  # kg
    inertia: Vec3  # kg·m²
    position: Scalar
    approach_speed_max: Scalar  # m/s, on top of the reference's velocity
    velocity: Scalar
    horizontal_acceleration_max: Scalar  # m/s²
    vertical_acceleration_max: Scalar  # m/s²
    attitude: Vec3
    rate_max: Vec3  # rad/s
    rate: Vec3
    rate_integral: Scalar  # relative to `rate`
    rate_derivative: Vec3  # no unit
    torque_max: Vec3  # N·m
    thrust_max: Scalar  # N


def derive_gains(airframe: Airframe, fastest: float = 28.0) -> Gains:
    """Gains from the airframe's motor lag and spare thrust.

    Each loop is a little under half as fast as the one inside it, which is close to the optimal
    damping of a cascade. The innermost is as fast as the motors allow, once the derivative term
    has shortened their lag.
    """
    inertia = Vec3(*airframe.inertia)
    torque_max = airframe.torque_max * 0.7
    spin_up = Vec3(*(torque / moment for torque, moment in zip(torque_max, inertia, strict=True)))

    # A `fastest` of 28/s leaves room for 20 ms of delay; a weak airframe would only saturate at it.
    motor = min(fastest, 3.0 / airframe.motor_time_constant, 4.5 * math.sqrt(min(spin_up[:2])))
    rate = motor / 2.0
    attitude = rate / 2.15
    velocity = attitude / 2.1
    position = velocity / 2.0
    derivative = max(0.0, motor * airframe.motor_time_constant - 1)
    # Yaw is weak, so differentiated gyro noise would saturate it and cost thrust. It goes without.
    yaw_rate = min(rate / 2.0, 0.5 / airframe.motor_time_constant, 2.5 * math.sqrt(spin_up.z))

    spare = airframe.thrust_max / airframe.weight
    tilt_max = min(math.radians(35), 0.75 * math.acos(1 / spare))
    horizontal = float(GRAVITY) * math.tan(tilt_max)
    gains = Vec3(attitude, attitude, yaw_rate / 2.5)
    return Gains(
        mass=airframe.mass,
        inertia=inertia,
        position=position,
        # Each speed limit is one that the next loop's limit can stop in time.
        approach_speed_max=min(3.0, horizontal / position),
        velocity=velocity,
        horizontal_acceleration_max=horizontal,
        vertical_acceleration_max=min(4.0, 0.7 * airframe.thrust_margin / airframe.mass),
        attitude=gains,
        rate_max=Vec3(*(min(6.0, spin / gain) for spin, gain in zip(spin_up, gains, strict=True))),
        rate=Vec3(rate, rate, yaw_rate),
        rate_integral=0.1,
        rate_derivative=Vec3(derivative, derivative, 0.0),
        torque_max=torque_max,
        thrust_max=airframe.thrust_max,
    )


@law
def position_loop(sensed: Observation, target: Setpoint, gains: Gains) -> Vec3:
    """The wanted velocity."""
    approach = (target.position - sensed.position) * gains.position
    limit = gains.approach_speed_max
    return target.velocity + clip_cylinder(approach, limit, limit)


@law
def velocity_loop(velocity: Vec3, wanted: Vec3, gains: Gains) -> Vec3:
    """The wanted thrust per unit mass, in the world frame."""
    acceleration = clip_cylinder(
        (wanted - velocity) * gains.velocity,
        gains.horizontal_acceleration_max,
        gains.vertical_acceleration_max,
    )
    return acceleration + Vec3(ZERO, ZERO, GRAVITY)


@law
def collective_thrust(attitude: Quat, lift: Vec3, gains: Gains) -> Scalar:
    """The thrust whose vertical part is that of `lift`, so that tilting costs no height."""
    upright = maximum(thrust_axis(attitude).z, _LEAST_UPRIGHT)
    return clip(gains.mass * lift.z / upright, ZERO, gains.thrust_max)


@law
def attitude_loop(attitude: Quat, lift: Vec3, yaw: Scalar, yaw_rate: Scalar, gains: Gains) -> Vec3:
    """The wanted body rates. For small angles the errors are those of roll, pitch and yaw."""
    up = to_body(attitude, lift * (ONE / norm(lift)))
    turn = angle_between(euler_angles(attitude)[2], angle(yaw))
    yaw_error = where(turn.cos > ZERO, turn.sin, where(turn.sin < ZERO, -ONE, ONE))
    correction = clip_axes(times(gains.attitude, Vec3(-up.y, up.x, yaw_error)), gains.rate_max)
    return correction + Vec3(ZERO, ZERO, yaw_rate)


@law
def rate_loop(
    rates: Vec3, previous_rates: Vec3, wanted: Vec3, integral: Vec3, dt: Scalar, gains: Gains
) -> tuple[Vec3, Vec3]:
    """The torque, and the new integral term (N·m).

    Feeding back angular acceleration divides the motor lag by 1 + `rate_derivative`.
    """
    proportional = times(gains.inertia, times(gains.rate, wanted - rates))
    derivative = times(gains.inertia, rates - previous_rates) * (ONE / dt)
    growth = proportional * gains.rate_integral - integral * _INTEGRAL_LEAK
    integral = clip_axes(integral + growth * dt, gains.torque_max * _INTEGRAL_SHARE)
    torque = proportional + times(gains.rate_derivative, proportional - derivative) + integral
    return clip_axes(torque, gains.torque_max), integral


@law
def pid(
    sensed: Observation,
    previous: Observation,
    target: Setpoint,
    integral: Vec3,
    dt: Scalar,
    gains: Gains,
) -> tuple[Wrench, Vec3]:
    """The expert's command, and its new integral term."""
    lift = velocity_loop(sensed.velocity, position_loop(sensed, target, gains), gains)
    rates = attitude_loop(sensed.attitude, lift, target.yaw, target.yaw_rate, gains)
    torque, integral = rate_loop(sensed.rates, previous.rates, rates, integral, dt, gains)
    return Wrench(collective_thrust(sensed.attitude, lift, gains), torque), integral


@kernel
def run_pid(
    commands: Lanes,
    integrals: Lanes,
    sensed: Lanes,
    previous: Lanes,
    targets: Lanes,
    gains: Lanes,
    dt: np.float32,
) -> None:
    """`pid` for one block."""
    for lane in range(LANES):
        command, integral = pid(
            load(Observation, sensed, 0, lane),
            load(Observation, previous, 0, lane),
            load(Setpoint, targets, 0, lane),
            load(Vec3, integrals, 0, lane),
            dt,
            load(Gains, gains, 0, lane),
        )
        store(commands, 0, lane, command)
        store(integrals, 0, lane, integral)
