"""The paper's 42 network inputs. They come from the sensors and the path, never from the expert.

Everything is expressed in the heading frame (level, with x where the nose points), so the same
situation gives the same features wherever the drone is and whichever way it faces.
"""

from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import ONE, TWO, ZERO, Scalar
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.compute.records import field_names
from quad_il.flight.geometry import Angle, Vec3, angle, angle_between, euler_angles, to_heading
from quad_il.flight.references import Setpoint
from quad_il.flight.sensors import Observation


class Trigonometry(NamedTuple):
    sin: Scalar
    cos: Scalar
    sin_double: Scalar
    cos_double: Scalar


class Features(NamedTuple):
    # Reference minus drone.
    position_error: Vec3  # m
    velocity_error: Vec3  # m/s
    rate_error: Vec3  # rad/s, body frame
    # The change since the previous step, per second.
    position_change: Vec3  # m/s
    velocity_change: Vec3  # m/s²
    rate_change: Vec3  # rad/s², body frame
    # The drone's attitude. In the heading frame, its yaw is zero.
    roll: Trigonometry
    pitch: Trigonometry
    yaw: Trigonometry
    # The reference's attitude: level, with the path's yaw.
    reference_roll: Trigonometry
    reference_pitch: Trigonometry
    reference_yaw: Trigonometry


FEATURE_NAMES = field_names(Features)


@law
def trigonometry(of: Angle) -> Trigonometry:
    return Trigonometry(of.sin, of.cos, TWO * of.sin * of.cos, ONE - TWO * of.sin * of.sin)


@law
def features(sensed: Observation, previous: Observation, target: Setpoint, dt: Scalar) -> Features:
    roll, pitch, yaw = euler_angles(sensed.attitude)
    zero = trigonometry(Angle(ZERO, ONE))
    per_second = ONE / dt
    return Features(
        to_heading(yaw, target.position - sensed.position),
        to_heading(yaw, target.velocity - sensed.velocity),
        Vec3(ZERO, ZERO, target.yaw_rate) - sensed.rates,
        to_heading(yaw, sensed.position - previous.position) * per_second,
        to_heading(yaw, sensed.velocity - previous.velocity) * per_second,
        (sensed.rates - previous.rates) * per_second,
        trigonometry(roll),
        trigonometry(pitch),
        zero,
        zero,
        zero,
        trigonometry(angle_between(yaw, angle(target.yaw))),
    )


@kernel
def extract_features(
    inputs: Lanes, sensed: Lanes, previous: Lanes, targets: Lanes, dt: np.float32
) -> None:
    """`features` for one block."""
    for lane in range(LANES):
        now, before = load(Observation, sensed, 0, lane), load(Observation, previous, 0, lane)
        store(inputs, 0, lane, features(now, before, load(Setpoint, targets, 0, lane), dt))
