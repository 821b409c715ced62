"""The paper's cascade as a practitioner would fly it: the baseline for agile policies.

It adds the path's acceleration, and an integrator against a wrong mass and the wind.
"""

from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import HALF, Scalar, maximum
from quad_il.compute.lanes import LANES, Lanes, load, store
from quad_il.control.pid import (
    Gains,
    attitude_loop,
    collective_thrust,
    derive_gains,
    position_loop,
    rate_loop,
    velocity_loop,
)
from quad_il.flight.airframe import GRAVITY, Airframe
from quad_il.flight.geometry import Vec3, clip_cylinder
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench
from quad_il.flight.sensors import Observation

_LARGEST_BIAS = np.float32(HALF * GRAVITY)
_LEAST_VERTICAL_LIFT = np.float32(0.2 * GRAVITY)


class FeedForwardGains(NamedTuple):
    cascade: Gains
    feed_forward: Scalar  # the share of the path's acceleration
    level_integral: Scalar  # 1/s², on the velocity loop's error
    vertical_integral: Scalar  # 1/s²


class Integrals(NamedTuple):
    torque: Vec3  # N·m
    bias: Vec3  # m/s², world frame


def derive_feed_forward_gains(airframe: Airframe) -> FeedForwardGains:
    cascade = derive_gains(airframe)
    corner = cascade.velocity * cascade.position
    return FeedForwardGains(cascade, 1.0, 0.1 * corner, 0.5 * corner)


@law
def feed_forward_pid(
    sensed: Observation,
    previous: Observation,
    target: Setpoint,
    integrals: Integrals,
    dt: Scalar,
    gains: FeedForwardGains,
) -> tuple[Wrench, Integrals]:
    cascade = gains.cascade
    wanted = position_loop(sensed, target, cascade)
    x, y, z = (wanted - sensed.velocity) * dt
    growth = Vec3(x * gains.level_integral, y * gains.level_integral, z * gains.vertical_integral)
    bias = clip_cylinder(integrals.bias + growth, _LARGEST_BIAS, _LARGEST_BIAS)

    feedback = velocity_loop(sensed.velocity, wanted, cascade)
    x, y, z = feedback + bias + target.acceleration * gains.feed_forward
    lift = Vec3(x, y, maximum(z, _LEAST_VERTICAL_LIFT))
    rates = attitude_loop(sensed.attitude, lift, target.yaw, target.yaw_rate, cascade)
    torque, held = rate_loop(sensed.rates, previous.rates, rates, integrals.torque, dt, cascade)
    return Wrench(collective_thrust(sensed.attitude, lift, cascade), torque), Integrals(held, bias)


@kernel
def run_feed_forward_pid(
    commands: Lanes,
    integrals: Lanes,
    sensed: Lanes,
    previous: Lanes,
    targets: Lanes,
    gains: Lanes,
    dt: np.float32,
) -> None:
    """`feed_forward_pid` for one block."""
    for lane in range(LANES):
        command, held = feed_forward_pid(
            load(Observation, sensed, 0, lane),
            load(Observation, previous, 0, lane),
            load(Setpoint, targets, 0, lane),
            load(Integrals, integrals, 0, lane),
            dt,
            load(FeedForwardGains, gains, 0, lane),
        )
        store(commands, 0, lane, command)
        store(integrals, 0, lane, held)
