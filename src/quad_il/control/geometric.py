"""A geometric controller, after Lee, Leok and McClamroch (2010), that flies a `Situation`.

The path's acceleration, jerk and snap are fed forward, so feedback only has to remove errors.
It is a cascade of position, velocity, tilt, rate and motor loops, with no integrator.
"""

import math
from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import ONE, TINY, ZERO, Scalar, clip, maximum, minimum, sqrt
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.control.situation import Situation, feed_forward
from quad_il.flight.airframe import GRAVITY, Airframe
from quad_il.flight.geometry import (
    Angle,
    Quat,
    Vec3,
    angle,
    angle_between,
    attitude_rate,
    clip_axes,
    clip_cylinder,
    cross,
    dot,
    euler_angles,
    norm,
    normalised,
    thrust_axis,
    times,
    to_body,
)
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation

_TILT_SLOPE = np.float32(math.tan(math.radians(56)))  # the most that lift may lean
_LEAST_UPRIGHT = np.float32(math.cos(math.radians(78)))  # where even feed-forward must stop
_LEAST_VERTICAL_LIFT = np.float32(0.35 * GRAVITY)  # keeps the rotors fast enough to steer with
_LEVEL_CLAIM = np.float32(0.9)  # of the thrust, at most, when it is shared with a climb
_NEARLY_HALF = np.float32(0.45)
_MOST_VERTICAL = np.float32(0.95)  # of the thrust; the rest is kept for steering
_FADE = np.float32(3.0)  # m/s² of lift beyond the limits, at which feed-forward is halved
# Of the thrust. A hard turn may cost some height, and a student that falls short still saturates.
_OVERREACH = 1.15
_MOST_AGILITY = 16.0  # 1/s; any faster, and delay and noise would set the limit
_AMPLE_SLOPE = 1.7  # level over vertical thrust in level flight, beyond which more is of no use


class GeometricGains(NamedTuple):
    """Gains are in 1/s. Braking values are those that a loop may plan to stop with."""

    position: Scalar
    braking: Scalar  # m/s²
    approach_speed_max: Scalar  # m/s
    velocity: Scalar
    axial_boost: Scalar  # no unit: extra feedback along the thrust axis, which needs no turn
    tilt: Scalar
    tilt_braking: Scalar  # rad/s²
    foresight: Scalar  # s for which a turn goes on after the order to stop
    rate_max: Scalar  # rad/s
    rate: Scalar
    heading: Scalar
    yaw_rate: Scalar
    motor: Scalar
    thrust_min: Scalar  # N
    thrust_max: Scalar  # N
    torque_max: Vec3  # N·m


def derive_geometric_gains(airframe: Airframe) -> GeometricGains:
    """Gains from how fast the airframe can tilt, and from its spare thrust.

    The factors come from a search over corners, fast paths and paths out of reach, on airframes
    from weak and slow to strong and quick.
    """
    torque_max = airframe.torque_max
    spin_up = [torque / moment for torque, moment in zip(torque_max, airframe.inertia, strict=True)]
    tilting = min(spin_up[:2])  # rad/s²
    agility = min((tilting / airframe.motor_time_constant) ** (1 / 3), _MOST_AGILITY)  # 1/s
    slope = min(math.sqrt((airframe.thrust_max / airframe.weight) ** 2 - 1), _AMPLE_SLOPE)
    vigour = max(slope / _AMPLE_SLOPE, 0.6)

    rate = 4.7 * math.sqrt(agility)
    tilt = 0.76 * vigour**0.4 * rate
    # With quick motors and little torque, a faster loop would circle its goal for ever.
    velocity = min(0.5 * tilt, 0.55 * math.sqrt(tilting))
    yaw_rate = min(rate / 2.0, 2.0 * math.sqrt(spin_up[2]))
    return GeometricGains(
        position=0.58 * velocity,
        braking=0.52 * vigour**2.5 * slope * float(GRAVITY),
        approach_speed_max=1.5,
        velocity=velocity,
        axial_boost=1.3,
        tilt=tilt,
        tilt_braking=min(0.27 * tilting, 90.0),
        foresight=1.4 / agility,
        rate_max=0.6 * agility,
        rate=rate,
        heading=yaw_rate / 3.0,
        yaw_rate=yaw_rate,
        motor=4.3 * agility,
        thrust_min=airframe.thrust_min,
        thrust_max=_OVERREACH * airframe.thrust_max,
        # Roll and pitch may take more than is spare in hover; yaw leaves them room.
        torque_max=times(torque_max, Vec3(2.0, 2.0, 0.5)),
    )


@law
def approach(error: Vec3, gain: Scalar, braking: Scalar) -> Vec3:
    """The speed towards a goal: gain · error when near, and √(2 · braking · error) when far."""
    far = gain * gain * norm(error) / (braking + braking)
    return error * (gain / sqrt(sqrt(ONE + far * far)))


@law
def within_reach(lift: Vec3, strongest: Scalar) -> Vec3:
    """Limit a lift to the thrust and to the tilt limit.

    The level part has a bounded claim on the thrust, so that a far goal cannot take all of it.
    """
    claims = clip_cylinder(lift, _LEVEL_CLAIM * strongest, abs(lift.z))
    share = minimum(lift.z / (norm(claims) + TINY), _MOST_VERTICAL)
    vertical = maximum(minimum(lift.z, share * strongest), _LEAST_VERTICAL_LIFT)
    level = minimum(vertical * _TILT_SLOPE, sqrt(strongest * strongest - vertical * vertical))
    return clip_cylinder(Vec3(lift.x, lift.y, vertical), level, vertical)


@law
def heading_error(attitude: Quat, yaw: Scalar) -> Angle:
    return angle_between(euler_angles(attitude)[2], angle(yaw))


@law
def _chord_per_sine(cosine: Scalar) -> Scalar:
    """2 sin(a/2) / sin(a), eased near a half turn. The chord, unlike the sine, keeps growing."""
    return ONE / sqrt(ONE - _NEARLY_HALF * (ONE - cosine))


@law
def _tilt_error(attitude: Quat, lift: Vec3) -> Vec3:
    """The shortest turn of the thrust axis onto `lift`, in the body frame."""
    up = to_body(attitude, lift * (ONE / norm(lift)))
    return Vec3(-up.y, up.x, ZERO) * _chord_per_sine(up.z)


@law
def _stoppable(now: Observation, rates: Vec3, gains: GeometricGains) -> Vec3:
    """`rates`, cut to those that the rotors can stop before the tilt limit."""
    rates = clip_cylinder(rates, gains.rate_max, gains.rate_max)
    soon = normalised(now.attitude + attitude_rate(now.attitude, now.rates) * gains.foresight)
    up = to_body(soon, Vec3(ZERO, ZERO, ONE))
    tipping = Vec3(up.y, -up.x, ZERO)  # up.z falls at the rate tipping · rates
    excess = maximum(dot(tipping, rates) - gains.tilt * (up.z - _LEAST_UPRIGHT), ZERO)
    return rates - tipping * (excess / (dot(tipping, tipping) + TINY))


@law
def geometric(now: Situation, target: Setpoint, gains: GeometricGains) -> Wrench:
    position, velocity, attitude, rates = now.motion
    path = feed_forward(now, target)

    # Position and velocity give the lift.
    x, y, z = target.position - position
    closing = approach(Vec3(x, y, ZERO), gains.position, gains.braking)
    closing = closing + approach(Vec3(ZERO, ZERO, z), gains.position, gains.braking)
    closing = clip_cylinder(closing, gains.approach_speed_max, gains.approach_speed_max)
    correction = (target.velocity + closing - velocity) * gains.velocity
    strongest = gains.thrust_max / now.mass
    lift = within_reach(path.lift + correction, strongest)
    beyond = (path.lift + correction - lift) * (ONE / _FADE)
    trust = ONE / (ONE + dot(beyond, beyond))  # a path out of reach must not tip the drone over

    # The lift gives the thrust, the rates and the torque.
    thrust = now.mass * dot(lift + correction * gains.axial_boost, thrust_axis(attitude))
    heading = heading_error(attitude, target.yaw)
    turn = heading.sin * _chord_per_sine(heading.cos)
    wanted_rates = (
        approach(_tilt_error(attitude, lift), gains.tilt, gains.tilt_braking)
        + path.rates * trust
        + Vec3(ZERO, ZERO, target.yaw_rate + gains.heading * turn)
    )
    withheld = wanted_rates - _stoppable(now.motion, wanted_rates, gains)
    feedback = times(Vec3(gains.rate, gains.rate, gains.yaw_rate), wanted_rates - withheld - rates)
    anticipation = path.angular_acceleration * (trust / (ONE + dot(withheld, withheld)))
    torque = times(now.inertia, feedback + anticipation)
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
