"""The leader's recent positions, at any rate and with gaps, and the motion that they show."""

import math
from typing import Any

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement
from quad_il.safety.plane import Flags, flat, length, shaped
from quad_il.safety.reckoning import is_news

_BINS = 112  # 5 s, which hold a whole gesture
_NOISE_BINS = 56
_BIN_SECONDS = 0.045  # faster samples are averaged, so that every rate looks like 20 Hz or less
_SHORTEST = 0.4  # s of history, below which nothing is said
_WINDOWS = (0.3, 0.5, 0.8, 1.2, 1.8, 2.5)  # s
_AGREEMENT = 4.0  # standard deviations
_LEAST_NOISE = 2e-4  # m
_LONGEST_PREDICTION = 0.3  # s over which an acceleration is trusted

TRACE = np.dtype(
    [
        # Bins, newest first. Times are seconds on the sender's clock.
        ("time", float, _BINS),
        ("place", complex, _BINS),  # m, horizontal
        ("height", float, _BINS),  # m
        ("bins", np.int64),
        # The samples of the bin that is still filling. Shown early, its noise would be motion.
        ("waiting", np.int64),
        ("sums", float, 4),  # of their x, y, z and time since the first
        ("opened", float),  # the stamp of the first
        ("stamp", float),  # and of the last
    ]
)

MOTION = np.dtype(
    [
        ("place", complex),  # m, horizontal, predicted to the present
        ("velocity", complex),  # m/s
        ("acceleration", complex),  # m/s²
        ("height", float),  # m
        ("climb", float),  # m/s
        ("noise", float),  # m, of one bin on one axis
        ("velocity_noise", float),  # m/s
        ("age", float),  # s, of the newest bin
        ("known", bool),  # false while the history is stale or too short
    ],
    align=True,
)


@law
def record(trace: Any, stamp: float, position: Array, stale_after: float) -> None:
    interval, trace.stamp = stamp - trace.stamp, stamp
    if interval > stale_after:  # what came before such a gap says nothing about now
        trace.bins = trace.waiting = 0
    if trace.waiting == 0:
        trace.opened = stamp
    for k, value in enumerate((position[0], position[1], position[2], stamp - trace.opened)):
        trace.sums[k] = value + (trace.sums[k] if trace.waiting else 0.0)
    trace.waiting += 1
    if stamp + interval - trace.opened < _BIN_SECONDS:  # the next sample belongs here too
        return
    trace.bins = min(trace.bins + 1, _BINS)
    for k in range(trace.bins - 1, 0, -1):
        trace.time[k], trace.place[k] = trace.time[k - 1], trace.place[k - 1]
        trace.height[k] = trace.height[k - 1]
    share, trace.waiting = 1 / trace.waiting, 0
    trace.time[0] = trace.opened + trace.sums[3] * share
    trace.place[0], trace.height[0] = flat(trace.sums) * share, trace.sums[2] * share


@law
def _noise(trace: Any) -> float:
    """From how far each bin lies off the chord between its neighbours."""
    total, bins = 0.0, min(trace.bins, _NOISE_BINS)
    for k in range(1, bins - 1):
        share = (trace.time[k] - trace.time[k + 1]) / (trace.time[k - 1] - trace.time[k + 1])
        aside = trace.place[k] - trace.place[k - 1] * share - trace.place[k + 1] * (1 - share)
        above = trace.height[k] - trace.height[k - 1] * share - trace.height[k + 1] * (1 - share)
        total += 4 / math.pi * length(aside) + abs(above)
    # For white noise, the mean on each axis is within 3% of the standard deviation.
    return max(total / (3 * (bins - 2)), _LEAST_NOISE)


@law
def fit_motion(motion: Any, trace: Any, now: float, stale_after: float) -> None:
    """Fit parabolas over ever longer windows, and keep the last that agrees with the one before.

    Steady flight thus gets a long window, which averages the noise, and a manoeuvre a short one.
    """
    long_enough = trace.bins >= 4 and trace.time[0] - trace.time[trace.bins - 1] >= _SHORTEST
    motion.known = long_enough and now - trace.stamp <= stale_after
    if not motion.known:
        return
    motion.noise, motion.age = _noise(trace), max(now - trace.time[0], 0.0)

    s0 = s1 = s2 = s3 = s4 = z0 = z1 = z2 = 0.0  # sums of tⁿ and of height · tⁿ
    p0 = p1 = p2 = 0j  # and of place · tⁿ
    used, fitted = 0, False
    for window in _WINDOWS:
        while used < trace.bins and (used < 4 or trace.time[0] - trace.time[used] <= window + 0.01):
            t, p, z = trace.time[used] - trace.time[0], trace.place[used], trace.height[used]
            s0, s1, s2, s3, s4 = s0 + 1, s1 + t, s2 + t * t, s3 + t**3, s4 + t**4
            p0, p1, p2 = p0 + p, p1 + p * t, p2 + p * (t * t)
            z0, z1, z2 = z0 + z, z1 + z * t, z2 + z * t * t
            used += 1
        # The inverse of the normal equations' symmetric matrix, by cofactors.
        a, b, c = s2 * s4 - s3 * s3, s2 * s3 - s1 * s4, s1 * s3 - s2 * s2
        d, e, f = s0 * s4 - s2 * s2, s1 * s2 - s0 * s3, s0 * s2 - s1 * s1
        scale = 1 / (s0 * a + s1 * b + s2 * c)
        velocity, climb = (p0 * b + p1 * d + p2 * e) * scale, (z0 * b + z1 * d + z2 * e) * scale
        change = math.hypot(length(velocity - motion.velocity), climb - motion.climb)
        if fitted and change > _AGREEMENT * motion.velocity_noise:
            break
        motion.place = (p0 * a + p1 * b + p2 * c) * scale
        motion.height = (z0 * a + z1 * b + z2 * c) * scale
        motion.velocity, motion.climb = velocity, climb
        motion.acceleration = (p0 * c + p1 * e + p2 * f) * (2 * scale)
        motion.velocity_noise, fitted = motion.noise * math.sqrt(d * scale), True

    gained = motion.acceleration * min(motion.age, _LONGEST_PREDICTION)
    motion.place += (motion.velocity + gained * 0.5) * motion.age
    motion.velocity += gained
    motion.height += motion.climb * motion.age


@kernel
def _observe(traces: Any, now: float, stamps: Array, positions: Array, stale_after: float) -> None:
    for index in range(len(traces)):
        if is_news(now, stamps[index], positions[index], traces[index].stamp):
            record(traces[index], stamps[index], positions[index], stale_after)


@kernel
def _fit(motions: Any, traces: Any, chosen: Flags, now: float, stale_after: float) -> None:
    for index in range(len(traces)):
        if chosen[index]:
            fit_motion(motions[index], traces[index], now, stale_after)


class History:
    """The `traces` of `count` leaders, and their `motions` at the last update."""

    def __init__(self, stale_after: float, count: int = 1) -> None:
        self.traces = np.zeros(count, TRACE)
        self.traces["stamp"] = -np.inf
        self.motions = np.zeros(count, MOTION)
        self.stale_after = stale_after

    def observe(self, now: float, news: Measurement) -> None:
        count = len(self.traces)
        stamps, positions = shaped(news.stamp, count), shaped(news.position, count, 3)
        _observe(self.traces, float(now), stamps, positions, self.stale_after)

    def update(self, now: float, news: Measurement, chosen: Any = True) -> None:
        """Only the `chosen` leaders get a new motion."""
        self.observe(now, news)
        chosen = shaped(chosen, len(self.traces), dtype=bool)
        _fit(self.motions, self.traces, chosen, float(now), self.stale_after)
