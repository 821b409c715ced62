"""Where a commanded drone is now, from late and noisy positions and from what it was told.

A model of the on-board velocity loop flies the commands. Measurements correct its position and
its *slip*: the velocity that the commands do not explain, such as that of wind and drag.
"""

import math
from typing import Any

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement
from quad_il.formats.tracks import MAX_DISTANCE
from quad_il.safety.plane import Flags, shaped, within

VELOCITY_LAG = 0.23  # s, by which a Crazyflie's velocity follows its command
_TILT_LAG = 0.12  # s, by which its acceleration follows the velocity loop
_MODEL_STEP = 0.0125  # s
_LONGEST_TICK = 2.0  # s; the firmware has cut the motors by then
_CLOCK_TOLERANCE = 0.1  # s that a stamp may lie in the future
_BANDWIDTH, _UNCOMMANDED_BANDWIDTH = 3.0, 8.0  # rad/s
_SCATTER_MEMORY = 1.5  # s
_SLIP_MAX = 3.0  # m/s; a jump in position is not a velocity
_SLIP_MEMORY = 1.0  # s of silence, after which the slip is no longer extrapolated

ESTIMATE = np.dtype(
    [
        ("position", float, 3),  # m
        ("velocity", float, 3),  # m/s
        ("stop", float, 3),  # m, where it would come to rest; this point moves as commanded
        ("slip", float, 3),  # m/s
        ("model_velocity", float, 3),
        ("model_acceleration", float, 3),
        ("scatter", float),  # m RMS on each axis, of the measurements about the estimate
        ("stamp", float),  # s, of the last measurement
        ("age", float),  # s since then
    ]
)


@law
def is_news(now: float, stamp: float, position: Array, last_stamp: float) -> bool:
    """Whether a measurement is newer than the last, and possible. A NaN fails each comparison."""
    size = abs(position[0]) + abs(position[1]) + abs(position[2])
    return last_stamp < stamp <= now + _CLOCK_TOLERANCE and size <= 3 * MAX_DISTANCE


@law
def _predict(drone: Any, command: Array, obeys: bool, elapsed: float) -> None:
    steps = max(math.ceil(elapsed / _MODEL_STEP - 1e-3), 1)
    dt = elapsed / steps
    for axis in range(3):
        velocity, acceleration = drone.model_velocity[axis], drone.model_acceleration[axis]
        wanted = command[axis] if obeys else velocity
        if drone.age > _SLIP_MEMORY:
            drone.slip[axis] *= math.exp(-elapsed / _SLIP_MEMORY)
        for _ in range(steps):
            acceleration += ((wanted - velocity) / VELOCITY_LAG - acceleration) * dt / _TILT_LAG
            velocity += acceleration * dt
            drone.position[axis] += (velocity + drone.slip[axis]) * dt
        drone.model_velocity[axis], drone.model_acceleration[axis] = velocity, acceleration


@law
def _correct(drone: Any, position: Array, stamp: float, now: float, bandwidth: float) -> None:
    """A critically damped fading-memory filter, which is stable at any interval."""
    interval, age = stamp - drone.stamp, within(now - stamp, 0.0, _LONGEST_TICK)
    kept = math.exp(-bandwidth * interval)
    squares = 0.0
    for axis in range(3):
        velocity = drone.model_velocity[axis] + drone.slip[axis]
        flown = velocity * age - 0.5 * drone.model_acceleration[axis] * min(age, VELOCITY_LAG) ** 2
        surprise = position[axis] - (drone.position[axis] - flown)
        more_slip = (1 - kept) ** 2 / interval * surprise
        drone.slip[axis] = within(drone.slip[axis] + more_slip, -_SLIP_MAX, _SLIP_MAX)
        drone.position[axis] += (1 - kept * kept) * surprise + more_slip * age
        squares += min(surprise * surprise, 0.01) if axis < 2 else 0.0
    if math.isfinite(interval):
        share = min(interval / _SCATTER_MEMORY, 0.1)
        drone.scatter = math.sqrt((1 - share) * drone.scatter**2 + share * squares / 2)
    drone.stamp = stamp


@kernel
def _reckon(
    drones: Any,
    now: float,
    elapsed: float,
    commands: Array,
    obeys: Flags,
    stamps: Array,
    positions: Array,
) -> None:
    for index in range(len(drones)):
        drone = drones[index]
        _predict(drone, commands[index], obeys[index], elapsed)
        if is_news(now, stamps[index], positions[index], drone.stamp):
            bandwidth = _BANDWIDTH if obeys[index] else _UNCOMMANDED_BANDWIDTH
            _correct(drone, positions[index], stamps[index], now, bandwidth)
        drone.age = now - drone.stamp
        for axis in range(3):
            drone.velocity[axis] = drone.model_velocity[axis] + drone.slip[axis]
            coasting = drone.velocity[axis] + _TILT_LAG * drone.model_acceleration[axis]
            drone.stop[axis] = drone.position[axis] + VELOCITY_LAG * coasting


class Reckoning:
    """The `estimates` of a batch of drones, which rest on `marks` (..., 3) until heard from."""

    def __init__(self, marks: Array) -> None:
        self.estimates = np.zeros(marks.shape[:-1], ESTIMATE)
        self.estimates["position"] = marks
        self.estimates["stamp"] = -np.inf
        self.elapsed = 0.0  # s, between the last two updates
        self._time: float | None = None

    def update(self, now: float, news: Measurement, commanded: Array, obeys: Any = True) -> None:
        """Advance to `now`, given the velocities `commanded` since the last update."""
        since = 0.0 if self._time is None else now - self._time
        self.elapsed, self._time = min(max(since, 0.0), _LONGEST_TICK), now
        shape = self.estimates.shape
        _reckon(
            self.estimates.reshape(-1),
            float(now),
            self.elapsed,
            shaped(commanded, *shape, 3).reshape(-1, 3),
            shaped(obeys, *shape, dtype=bool).reshape(-1),
            shaped(news.stamp, *shape).reshape(-1),
            shaped(news.position, *shape, 3).reshape(-1, 3),
        )
