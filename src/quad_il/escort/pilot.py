"""What the leader and the followers have in common: placing themselves, and flying smoothly."""

from typing import Any

import numpy as np

from quad_il.compute.compiling import kernel
from quad_il.control.velocity_drones import Command
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement
from quad_il.safety.limits import GROUND_HEIGHT, Limits
from quad_il.safety.plane import Flags, flat, put, shortened, within
from quad_il.safety.reckoning import Reckoning

_SLIP_COMPENSATION_MAX = 0.3  # m/s; more than this is an obstacle, not the wind
_SETTLING_SECONDS = 1.0  # of sinking below `GROUND_HEIGHT`, which covers that height and more


@kernel
def _ramp(
    requests: Array, wanted: Array, drones: Any, speed: float, vertical_speed: float, most: float
) -> None:
    for index in range(len(requests)):
        request = requests[index]
        slip = shortened(flat(drones[index].slip), _SLIP_COMPENSATION_MAX)
        change = shortened(flat(wanted[index]) - slip, speed) - flat(request)
        climb = within(wanted[index, 2], -vertical_speed, vertical_speed)
        climb = within(climb, request[2] - most, request[2] + most)
        put(request, flat(request) + shortened(change, most), climb)


class Pilot:
    """For each of `count` drones: `locate`, then `request`, once a tick."""

    def __init__(self, limits: Limits, acceleration: float, count: int) -> None:
        self._limits, self._acceleration = limits, min(acceleration, limits.acceleration_max)
        self._reckoning = Reckoning(np.zeros((count, 3)))
        self._request = np.zeros((count, 3))
        self._seconds_low = np.zeros(count)
        self.estimates = self._reckoning.estimates

    @property
    def elapsed(self) -> float:
        """s since the tick before."""
        return self._reckoning.elapsed

    @property
    def is_located(self) -> Flags:
        return self.estimates["age"] <= self._limits.stale_after

    @property
    def has_touched_down(self) -> Flags:
        return self._seconds_low >= _SETTLING_SECONDS

    def locate(self, now: float, own: Measurement) -> None:
        self._reckoning.update(now, own, self._request)
        sinks_low = (self.estimates["position"][:, 2] < GROUND_HEIGHT) & (self._request[:, 2] < 0)
        self._seconds_low = (self._seconds_low + self.elapsed) * sinks_low

    def request(self, velocity: Array, motors_on: Flags, yaw_rate: Array | None = None) -> Command:
        """The request that gives `velocity` over the ground, as soon as the limits allow."""
        limits, most = self._limits, self._acceleration * self.elapsed
        _ramp(
            self._request,
            velocity,
            self.estimates,
            limits.speed_max,
            limits.vertical_speed_max,
            most,
        )
        self._request[~motors_on] = 0.0
        turning = np.zeros(len(velocity)) if yaw_rate is None else yaw_rate * motors_on
        return Command(self._request.copy(), turning, motors_on)
