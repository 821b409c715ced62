"""A geometric controller, after Lee, Leok and McClamroch (2010), that flies a `Situation`.

The path's acceleration, jerk and snap are fed forward, so feedback only has to remove errors.
It is a cascade of position, velocity, tilt, rate and motor loops, with no integrator.
"""

import math
from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import ONE, TINY, ZERO, Scalar, clip, minimum, sqrt
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.control.situation import Situation, feed_forward
from quad_il.flight.airframe import GRAVITY, Airframe
from quad_il.flight.geometry import (
    Angle,
    Quat,
    Vec3,
    angle,
    angle_between,
    clip_axes,
    clip_cylinder,
    cross,
    dot,
    euler_angles,
    norm,
    thrust_axis,
    times,
    to_body,
)
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench

MAX_TILT = math.radians(58)
_TILT_SLOPE = np.float32(math.tan(MAX_TILT))
_LEAST_VERTICAL_LIFT = np.float32(0.35 * GRAVITY)  # keeps the rotors fast enough to steer with
_FADE = np.float32(3.0)  # m/s² of lift beyond the limits, at which feed-forward is halved


class GeometricGains(NamedTuple):
    """Gains are in 1/s. Braking values are those that a loop may plan to stop with."""

    position: Scalar
    braking: Scalar  # m/s²
    approach_speed_max: Scalar  # m/s
    velocity: Scalar
    axial_boost: Scalar  # no unit: extra feedback along the thrust axis, which needs no turn
    tilt: Scalar
    tilt_braking: Scalar  # rad/s²
    rate: Scalar
    heading: Scalar
    yaw_rate: Scalar
    motor: Scalar
    thrust_min: Scalar  # N
    thrust_max: Scalar  # N
    torque_max: Vec3  # N·m


def derive_geometric_gains(airframe: Airframe) -> GeometricGains:
    """Each loop is about half as fast as the one inside it; the motors set the innermost."""
    torque_max = airframe.torque_max
    spin_up = [torque / moment for torque, moment in zip(torque_max, airframe.inertia, strict=True)]
    tilting, lag = min(spin_up[:2]), airframe.motor_time_constant

    # A loop any faster would spend its time in saturation, waiting for the rotors to spin up.
    motor = min(55.0, 4.5 * (tilting / lag) ** (1 / 3))
    rate = motor / 2.0
    tilt = rate / 2.1
    velocity = tilt / 2.1
    yaw_rate = min(rate / 2.0, 2.0 * math.sqrt(spin_up[2]))
    level = float(GRAVITY) * math.sqrt((airframe.thrust_max / airframe.weight) ** 2 - 1)
    return GeometricGains(
        position=velocity / 2.0,
        braking=0.3 * min(level, float(GRAVITY * _TILT_SLOPE)),
        approach_speed_max=3.0,
        velocity=velocity,
        axial_boost=0.5,
        tilt=tilt,
        tilt_braking=0.25 * tilting,
        rate=rate,
        heading=yaw_rate / 3.0,
        yaw_rate=yaw_rate,
        motor=motor,
        thrust_min=airframe.thrust_min,
        thrust_max=airframe.thrust_max,
        torque_max=Vec3(torque_max.x, torque_max.y, 0.5 * torque_max.z),
    )


@law
def approach(error: Vec3, gain: Scalar, braking: Scalar) -> Vec3:
    """The speed towards a goal: gain · error when near, and √(2 · braking · error) when far."""
    return error * (gain / sqrt(ONE + gain * gain * norm(error) / (braking + braking)))


@law
def within_reach(lift: Vec3, strongest: Scalar) -> Vec3:
    """Limit a lift to the thrust and to the tilt limit. Height comes first."""
    vertical = clip(lift.z, _LEAST_VERTICAL_LIFT, np.float32(0.95) * strongest)
    level = minimum(vertical * _TILT_SLOPE, sqrt(strongest * strongest - vertical * vertical))
    return clip_cylinder(Vec3(lift.x, lift.y, vertical), level, vertical)


@law
def heading_error(attitude: Quat, yaw: Scalar) -> Angle:
    return angle_between(euler_angles(attitude)[2], angle(yaw))


@law
def _tilt_error(attitude: Quat, lift: Vec3) -> Vec3:
    """The shortest turn of the thrust axis onto `lift`, in the body frame: 2 sin(angle / 2)."""
    up = to_body(attitude, lift * (ONE / norm(lift)))
    return Vec3(-up.y, up.x, ZERO) * sqrt((ONE + ONE) / (ONE + up.z + np.float32(1e-3)))


@law
def geometric(now: Situation, target: Setpoint, gains: GeometricGains) -> Wrench:
    position, velocity, attitude, rates = now.motion
    path = feed_forward(now, target)

    # Position and velocity give the lift.
    closing = approach(target.position - position, gains.position, gains.braking)
    closing = clip_cylinder(closing, gains.approach_speed_max, gains.approach_speed_max)
    correction = (target.velocity + closing - velocity) * gains.velocity
    strongest = gains.thrust_max / now.mass
    lift = within_reach(path.lift + correction, strongest)
    beyond = (path.lift + correction - lift) * (ONE / _FADE)
    trust = ONE / (ONE + dot(beyond, beyond))  # a path out of reach must not tip the drone over

    # The lift gives the thrust, the rates and the torque.
    stiffer = within_reach(path.lift + correction * (ONE + gains.axial_boost), strongest)
    thrust = now.mass * dot(stiffer, thrust_axis(attitude))
    heading = heading_error(attitude, target.yaw)
    turn = heading.sin / sqrt(np.float32(0.55) + np.float32(0.45) * heading.cos + TINY)
    wanted_rates = (
        approach(_tilt_error(attitude, lift), gains.tilt, gains.tilt_braking)
        + path.rates * trust
        + Vec3(ZERO, ZERO, target.yaw_rate + gains.heading * turn)
    )
    feedback = times(Vec3(gains.rate, gains.rate, gains.yaw_rate), wanted_rates - rates)
    torque = times(now.inertia, feedback + path.angular_acceleration * trust)
    torque = torque + cross(rates, times(now.inertia, rates))

    # Asking for more than is wanted makes the lagging rotors answer at the rate `gains.motor`.
    urge = gains.motor * now.motor_lag
    thrust_growth = now.mass * path.lift_growth * trust
    thrust = now.wrench.thrust + (thrust - now.wrench.thrust) * urge + thrust_growth * now.motor_lag
    torque = now.wrench.torque + (torque - now.wrench.torque) * urge - now.trim
    return Wrench(
        clip(thrust, gains.thrust_min, gains.thrust_max), clip_axes(torque, gains.torque_max)
    )


@kernel
def run_geometric(commands: Lanes, situations: Lanes, targets: Lanes, gains: Lanes) -> None:
    """`geometric` for one block."""
    for lane in range(LANES):
        now, target = load(Situation, situations, 0, lane), load(Setpoint, targets, 0, lane)
        store(commands, 0, lane, geometric(now, target, load(GeometricGains, gains, 0, lane)))
