"""The inputs of an agile policy: its estimated `Situation` and the path, in the body frame.

Nothing here comes from the expert or from the simulator's truth.
"""

from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import HALF, ONE, THREE, ZERO, Scalar, sqrt
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.control.geometric import heading_error
from quad_il.control.situation import Situation, feed_forward
from quad_il.flight.airframe import Body
from quad_il.flight.geometry import Angle, Vec3, clip_cylinder, dot, over, to_body
from quad_il.flight.references import Setpoint

_POSITION_RANGE, _VELOCITY_RANGE = np.float32(0.6), np.float32(5.0)  # m, m/s
_TREND_BANDWIDTH = np.float32(45.0)  # rad/s
_LARGEST_SURPRISE = np.float32(1.0)  # m/s²; any more is a step in the path, and has no trend


class AgileFeatures(NamedTuple):
    # Reference minus drone. Far errors are squashed, so that near ones stay visible.
    position_error: Vec3  # m
    velocity_error: Vec3  # m/s
    rate_error: Vec3  # rad/s
    heading_error: Angle
    # The drone.
    up: Vec3  # world z
    rates: Vec3  # rad/s
    # What the path asks for.
    lift: Vec3  # m/s²
    lift_growth: Scalar  # m/s³
    angular_acceleration: Vec3  # rad/s²
    # What the drone's recent commands are doing to it.
    thrust_per_mass: Scalar  # m/s²
    torque_per_inertia: Vec3  # rad/s²
    # How it differs from its airframe.
    mass_ratio: Scalar
    roll_inertia_ratio: Scalar
    pitch_inertia_ratio: Scalar
    lag_ratio: Scalar
    trim_per_inertia: Vec3  # rad/s²


class Trend(NamedTuple):
    """A running parabola through the reference's acceleration. All zeros is a fresh one."""

    started: Scalar
    acceleration: Vec3
    jerk: Vec3
    snap: Vec3


@law
def _squashed(vector: Vec3, limit: Scalar) -> Vec3:
    return vector * (ONE / sqrt(ONE + dot(vector, vector) / (limit * limit)))


@law
def agile_features(now: Situation, target: Setpoint, body: Body) -> AgileFeatures:
    position, velocity, attitude, rates = now.motion
    path = feed_forward(now, target)
    torque, inertia, trim = now.wrench.torque, now.inertia, now.trim
    return AgileFeatures(
        to_body(attitude, _squashed(target.position - position, _POSITION_RANGE)),
        to_body(attitude, _squashed(target.velocity - velocity, _VELOCITY_RANGE)),
        path.rates + Vec3(ZERO, ZERO, target.yaw_rate) - rates,
        heading_error(attitude, target.yaw),
        to_body(attitude, Vec3(ZERO, ZERO, ONE)),
        rates,
        to_body(attitude, path.lift),
        path.lift_growth,
        path.angular_acceleration,
        now.wrench.thrust / now.mass,
        over(torque, inertia),
        now.mass / body.mass,
        inertia.x / body.inertia.x,
        inertia.y / body.inertia.y,
        now.motor_lag / body.motor_time_constant,
        over(trim, inertia),
    )


@law
def follow_trend(old: Trend, target: Setpoint, dt: Scalar) -> tuple[Trend, Setpoint]:
    """`target` with jerk and snap estimated from its accelerations, by a fading-memory filter."""
    expected = old.acceleration + (old.jerk + old.snap * (HALF * dt)) * dt
    surprise = (target.acceleration - expected) * old.started
    surprise = clip_cylinder(surprise, _LARGEST_SURPRISE, _LARGEST_SURPRISE)
    kept = ONE / (ONE + _TREND_BANDWIDTH * dt)
    lost = ONE - kept
    jerk = old.jerk + old.snap * dt + surprise * (THREE * HALF * lost * lost * (ONE + kept) / dt)
    snap = old.snap + surprise * (lost * lost * lost / (dt * dt))
    trend = Trend(ONE, target.acceleration - surprise * (kept * kept * kept), jerk, snap)
    p, v, a, _, _, yaw, yaw_rate, yaw_acceleration = target
    return trend, Setpoint(p, v, a, jerk, snap, yaw, yaw_rate, yaw_acceleration)


@kernel
def extract_agile_features(inputs: Lanes, situations: Lanes, targets: Lanes, bodies: Lanes) -> None:
    """`agile_features` for one block."""
    for lane in range(LANES):
        now, target = load(Situation, situations, 0, lane), load(Setpoint, targets, 0, lane)
        store(inputs, 0, lane, agile_features(now, target, load(Body, bodies, 0, lane)))


@kernel
def run_trend(completed: Lanes, trends: Lanes, targets: Lanes, dt: np.float32) -> None:
    """`follow_trend` for one block."""
    for lane in range(LANES):
        old, target = load(Trend, trends, 0, lane), load(Setpoint, targets, 0, lane)
        trend, target = follow_trend(old, target, dt)
        store(trends, 0, lane, trend)
        store(completed, 0, lane, target)
