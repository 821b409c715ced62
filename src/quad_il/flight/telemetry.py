"""What a ground station hears of its drones: positions that are noisy, late or missing."""

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quad_il.flight.references import Array

DROPOUT_SECONDS = 0.5
_VERTICAL_DRIFT_SHARE = 0.2  # height is measured against the floor, so it wanders less


class Measurement(NamedTuple):
    """The latest news of each drone. One with a NaN, or with a stamp already seen, is no news."""

    stamp: Any  # (...) s, when it was taken
    position: Any  # (..., 3) m, world frame
    yaw: Any = 0.0  # (...) rad

    def of(self, drone: int) -> "Measurement":
        """One drone's part, where the last batch axis counts the drones of a flight."""
        return Measurement(
            self.stamp[..., drone], self.position[..., drone, :], self.yaw[..., drone]
        )


NO_NEWS = Measurement(np.nan, (np.nan, np.nan, np.nan))


@dataclass(frozen=True)
class Sensing:
    """The faults of a positioning system and its radio. Each drone draws from the ranges."""

    noise: tuple[float, float] = (0.0, 0.0)  # m, white, on each axis
    delay: tuple[float, float] = (0.0, 0.0)  # s
    loss: float = 0.0  # share of the packets
    drift: float = 0.0  # m/√s, a random walk on each horizontal axis
    dropouts: float = 0.0  # silences of `DROPOUT_SECONDS`, per second
    floor_reading: tuple[float, float] = (0.0, 0.0)  # m, the height read on the ground
    period: float = 0.0  # s, at least, between packets


class Telemetry:
    """Simulated sensing for drones in any `shape`. Those marked `exact` have no faults."""

    def __init__(
        self, sensing: Sensing, shape: tuple[int, ...], rng: np.random.Generator, exact: Any = False
    ) -> None:
        self._sensing, self._rng, self._shape = sensing, rng, shape
        self._is_faulty = ~np.broadcast_to(exact, shape).ravel()
        count = len(self._is_faulty)
        self._noise = rng.uniform(*sensing.noise, (count, 1))
        self._delay = rng.uniform(*sensing.delay, count) * self._is_faulty
        self._offset = rng.uniform(*sensing.floor_reading, (count, 1)) * [0, 0, 1]
        self._silent_until = np.full(count, -np.inf)
        self._past: deque[tuple[float, Array]] = deque()
        self._latest = np.full((count, 5), np.nan)  # stamp, x, y, z, yaw

    def measure(self, now: float, position: Array, velocity: Array, yaw: Array) -> Measurement:
        """Take the truth at `now`, and return the newest packet that has arrived by then."""
        sensing, rng, count = self._sensing, self._rng, len(self._delay)
        elapsed = now - self._past[-1][0] if self._past else 0.0
        motion = np.concatenate([position, velocity], axis=-1).reshape(count, 6)
        self._past.append((now, motion))
        while len(self._past) > 2 and self._past[1][0] <= now - sensing.delay[1]:
            self._past.popleft()

        if sensing.drift:
            wander = rng.normal(0, sensing.drift * np.sqrt(elapsed), (count, 3))
            self._offset += wander * [1, 1, _VERTICAL_DRIFT_SHARE]
        stamp = np.maximum(now - self._delay, self._past[0][0])
        error = self._offset + self._noise * rng.standard_normal((count, 3))
        sensed = self._position_at(stamp) + error * self._is_faulty[:, None]
        arrives = self._arrivals(now, elapsed) | ~self._is_faulty
        self._latest = np.where(
            arrives[:, None], np.column_stack([stamp, sensed, np.ravel(yaw)]), self._latest
        )
        latest = self._latest.reshape(*self._shape, 5)
        return Measurement(latest[..., 0], latest[..., 1:4], latest[..., 4])

    def _arrivals(self, now: float, elapsed: float) -> NDArray[np.bool_]:
        lost, cut = self._rng.random((2, len(self._delay)))
        due = now >= self._silent_until
        drops_out = due & (cut < self._sensing.dropouts * elapsed)
        self._silent_until[due] = now + self._sensing.period - 1e-6
        self._silent_until[drops_out] = now + DROPOUT_SECONDS - 1e-6
        return due & ~drops_out & (lost >= self._sensing.loss)

    def _position_at(self, stamp: Array) -> Array:
        """Cubic Hermite interpolation between ticks, each drone at a time of its own."""
        if len(self._past) == 1 or not self._sensing.delay[1]:
            return self._past[-1][1][:, :3]
        times, motions = (np.array(column) for column in zip(*self._past, strict=True))
        later = np.searchsorted(times, stamp).clip(1, len(times) - 1)
        drones = np.arange(len(stamp))
        start, end = motions[later - 1, drones], motions[later, drones]
        span = np.maximum(times[later] - times[later - 1], 1e-9)[:, None]
        s = (stamp - times[later - 1])[:, None] / span
        bulge = span * s * (1 - s) * ((1 - s) * start[:, 3:] - s * end[:, 3:])
        return start[:, :3] + (end - start)[:, :3] * s * s * (3 - 2 * s) + bulge
