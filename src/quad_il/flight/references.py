"""What a reference is, and the two families that every built-in shape belongs to."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from quad_il.compute.compiling import law
from quad_il.compute.elementwise import FOUR, HALF, THREE, Scalar
from quad_il.compute.records import map_fields
from quad_il.flight.geometry import ORIGIN, Vec3

Array = NDArray[np.float64]

KNOT_INTERVAL = 0.1  # s
_BLAS = ThreadpoolController().select(user_api="blas")
_ROUNDING = 1e-9  # s; a time this close before a corner is at the corner


class Setpoint(NamedTuple):
    """Where a drone should be at one time. World frame, SI units."""

    position: Vec3
    velocity: Vec3
    acceleration: Vec3 = ORIGIN
    jerk: Vec3 = ORIGIN
    snap: Vec3 = ORIGIN
    yaw: Scalar = 0.0
    yaw_rate: Scalar = 0.0
    yaw_acceleration: Scalar = 0.0


class Reference(Protocol):
    @property
    def knot_interval(self) -> float:
        """s for which a setpoint may be `extrapolate`d; 0 to be sampled at every step."""

    def sample(self, times: Array) -> Setpoint:
        """Scalars that broadcast to (times, drones); a path that all share has one column."""


@law
def extrapolate(knot: Setpoint, dt: Scalar) -> Setpoint:
    """The Taylor series. It lets kernels follow any Python reference from sparse samples."""
    p, v, a, j, s = knot.position, knot.velocity, knot.acceleration, knot.jerk, knot.snap
    return Setpoint(
        p + (v + (a + (j + s * (dt / FOUR)) * (dt / THREE)) * (dt * HALF)) * dt,
        v + (a + (j + s * (dt / THREE)) * (dt * HALF)) * dt,
        a + (j + s * (dt * HALF)) * dt,
        j + s * dt,
        s,
        knot.yaw + (knot.yaw_rate + knot.yaw_acceleration * (dt * HALF)) * dt,
        knot.yaw_rate + knot.yaw_acceleration * dt,
        knot.yaw_acceleration,
    )


def from_derivatives(values: NDArray[np.float32]) -> Setpoint:
    """From an array whose first axes are the derivative (0 to 4) and x, y, z, yaw."""
    position, velocity, acceleration, jerk, snap = (Vec3(*order[:3]) for order in values)
    return Setpoint(position, velocity, acceleration, jerk, snap, *values[:3, 3])


def setpoint_at(reference: Reference, time: float) -> Setpoint:
    """Scalars of shape (drones,), or (1,)."""
    return map_fields(np.ravel, reference.sample(np.array([time])))


@dataclass(frozen=True)
class Harmonics:
    """Sums of sinusoids: each of x, y, z and yaw is centre + Re Σ amplitude·exp(i·frequency·t)."""

    centre: Array  # (4, drones)
    amplitudes: NDArray[np.complex128]  # (4, frequencies, drones)
    frequencies: Array  # (frequencies,) rad/s, shared so that sampling is one matrix product

    @property
    def knot_interval(self) -> float:
        # Over 0.4 rad, the series is good to a ten-thousandth of the amplitude.
        return KNOT_INTERVAL / math.ceil(KNOT_INTERVAL * self.frequencies.max() / 0.4)

    def sample(self, times: Array) -> Setpoint:
        spin = 1j * self.frequencies
        phasors = np.exp(spin * times[:, None]) * spin ** np.arange(5)[:, None, None]
        basis = np.concatenate([phasors.real, -phasors.imag], axis=-1, dtype=np.float32)
        parts = self.amplitudes.real, self.amplitudes.imag
        weights = np.concatenate(parts, axis=1, dtype=np.float32)
        with _BLAS.limit(limits=1):  # its idle threads would spin on the cores that kernels need
            values = basis[:, None] @ weights  # (derivative, axis, time, drone)
        values[0] += self.centre[:, None]
        return from_derivatives(values)


@dataclass(frozen=True)
class Polygon:
    """Straight legs with sharp corners, each flown in `leg_time`, round and round."""

    corners: Array  # (4, corners, drones): x, y, z and yaw
    leg_time: Array  # (drones,) s

    @property
    def knot_interval(self) -> float:
        knots = self.leg_time / KNOT_INTERVAL
        return KNOT_INTERVAL if np.allclose(knots, knots.round(), rtol=1e-12) else 0.0

    def sample(self, times: Array) -> Setpoint:
        legs = ((times[:, None] + _ROUNDING) // self.leg_time).astype(int)
        count, drones = self.corners.shape[1], np.arange(len(self.leg_time))
        start, end = (self.corners[:, (legs + ahead) % count, drones] for ahead in (0, 1))
        rate = (end - start) / self.leg_time
        x, y, z, yaw = start + rate * (times[:, None] - legs * self.leg_time)
        return Setpoint(Vec3(x, y, z), Vec3(*rate[:3]), yaw=yaw, yaw_rate=rate[3])
