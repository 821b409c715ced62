"""The built-in paths."""

import math

import numpy as np

from quad_il.flight.references import KNOT_INTERVAL, Array, Harmonics, Polygon

HEIGHT = 2.0  # m; leaves room to recover from a perturbed start
SQUARE_SECONDS = 50.0  # the paper's flight

_RANDOM_HEIGHT = 4.0  # m
_RANDOM_FREQUENCIES = np.geomspace(0.25, 3.0, 8)  # rad/s


def polygon(corners_xy: Array, leg_time: float) -> Polygon:
    """A level polygon from corners of shape (2, corners)."""
    x, y = corners_xy
    corners = np.stack([x, y, np.full(len(x), HEIGHT), np.zeros(len(x))])
    return Polygon(corners[..., None], np.array([leg_time]))


def square(side: float = 5.0, speed: float = 1.0) -> Polygon:
    """Anticlockwise from above the origin, first along x."""
    return polygon(side * np.array([[0.0, 1, 1, 0], [0, 0, 1, 1]]), side / speed)


def star(radius: float = 2.0, leg_time: float = 4.0) -> Polygon:
    """A five-pointed star, whose corners turn by 144°."""
    bearings = 4 * math.pi / 5 * np.arange(5)
    return polygon(radius * np.stack([np.cos(bearings), np.sin(bearings)]), leg_time)


def _level_loop(x: list[complex], y: list[complex], period: float) -> Harmonics:
    """From the amplitudes of the first two harmonics; 1 is a cosine and -1j a sine."""
    amplitudes = np.array([x, y, [0, 0], [0, 0]], complex)[..., None]
    centre = np.array([[0.0], [0.0], [HEIGHT], [0.0]])
    return Harmonics(centre, amplitudes, 2 * math.pi / period * np.array([1.0, 2.0]))


def circle(radius: float = 2.0, period: float = 10.0) -> Harmonics:
    return _level_loop([radius, 0], [-1j * radius, 0], period)


def figure_eight(size: float = 1.0, period: float = 15.0) -> Harmonics:
    """x = size·cos(2πt/T), y = size·sin(4πt/T)/2."""
    return _level_loop([size, 0], [0, -0.5j * size], period)


def random_smooth(
    count: int, rng: np.random.Generator, acceleration: float = 1.5, tempo: float = 1.0
) -> Harmonics:
    """One wandering, yawing path per drone, with up to `acceleration` m/s² RMS on x and on y.

    `tempo` multiplies the frequencies.
    """
    frequencies = tempo * _RANDOM_FREQUENCIES[:, None]
    shape = (4, len(frequencies), count)
    amplitudes = rng.random(shape) ** 2 * np.exp(2j * math.pi * rng.random(shape))
    amplitudes /= frequencies * np.sqrt(
        1 + frequencies**2
    )  # slow waves limit speed, fast ones force
    drawn = np.sqrt((np.abs(amplitudes * frequencies**2) ** 2).sum(axis=1, keepdims=True) / 2)
    share = np.array([1.0, 1.0, 0.3, 0.3])[:, None, None]  # yaw, in rad/s², is a weak axis too
    amplitudes *= acceleration * rng.uniform(0.1, 1.0, count) * share / drawn
    centre = np.zeros((4, count))
    centre[2] = HEIGHT + np.abs(amplitudes[2]).sum(axis=0)
    centre[3] = rng.uniform(-math.pi, math.pi, count)
    return Harmonics(centre, amplitudes, frequencies[:, 0])


def random_corners(count: int, rng: np.random.Generator, speed: float = 1.5) -> Polygon:
    """One closed zigzag per drone, at typically up to `speed` m/s, with a corner every 1 to 3 s."""
    leg_time = KNOT_INTERVAL * rng.integers(10, 31, count).astype(float)
    reach = speed * rng.uniform(0.1, 1.0, count) * leg_time
    corners = rng.uniform(-1, 1, (4, 7, count))
    corners[:2] *= reach
    corners[2] = _RANDOM_HEIGHT + corners[2] * np.minimum(reach / 3, 1.0)
    corners[3] = 0.3 * corners[3] * leg_time + rng.uniform(-math.pi, math.pi, count)
    return Polygon(corners, leg_time)
