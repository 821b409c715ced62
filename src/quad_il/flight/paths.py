"""Users' waypoints and polynomials as curves against time."""

import math
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator, PPoly

from quad_il.flight.references import Array
from quad_il.formats.errors import InputError
from quad_il.formats.tracks import Pieces, Track, Waypoints

MAX_TRACK_SECONDS = 36_000.0
STEP = 0.01  # s, at which paths are sampled
POLYNOMIAL_START = (0.0, 0.0, 1.0)  # m

WAYPOINT_SPEED = 1.0  # m/s
WAYPOINT_ACCELERATION = 2.0  # m/s²
_TURNING = 1.0  # m of path that a radian of yaw counts for
_CLOSEST = 0.05  # m
_RETIMINGS = 150


def as_curve(
    path: Path, found: Waypoints | Pieces, acceleration: float = WAYPOINT_ACCELERATION
) -> PPoly:
    """x, y, z and yaw against time. Waypoints are flown within `acceleration`, in m/s²."""
    if isinstance(found, Waypoints):
        curve = _through(path, found, acceleration)
    else:
        coefficients = found.coefficients.copy()
        coefficients[:, :3, 0] += POLYNOMIAL_START - coefficients[0, :3, 0]
        breaks = np.append(0, found.durations.cumsum())
        curve = PPoly(coefficients.transpose(2, 0, 1)[::-1], breaks)
    check_duration(path, curve.x[-1])
    return curve


def check_duration(path: Path, seconds: float) -> None:
    if seconds > MAX_TRACK_SECONDS:
        raise InputError(
            f"{path}: the track lasts {seconds:.6g} s, over the limit of {MAX_TRACK_SECONDS:g} s. "
            "If its numbers are not seconds and metres, name the unit in the header, as in "
            "'t (ms)'."
        )


def check_yaw(path: Path, yaw: Array | None) -> None:
    if yaw is not None and np.abs(np.diff(yaw)).max() > 2.05 * math.pi:
        raise InputError(
            f"{path}: yaw jumps by more than a turn between rows. If it is in degrees, name the "
            "column 'yaw (deg)'."
        )


def grid_over(seconds: float) -> Array:
    return np.linspace(0, seconds, max(round(seconds / STEP), 2) + 1)


def sampled(curve: PPoly) -> Track:
    time = grid_over(curve.x[-1])
    values = curve(time)
    return Track(time, values[:, :3], values[:, 3])


def _through(path: Path, waypoints: Waypoints, acceleration: float) -> PPoly:
    """From rest to rest through every waypoint, slowing down wherever a limit would be broken."""
    check_yaw(path, waypoints.yaw)
    yaw = np.zeros(len(waypoints.position)) if waypoints.yaw is None else np.unwrap(waypoints.yaw)
    points = _thinned(np.column_stack([waypoints.position, yaw]))
    lengths = _length(np.diff(points, axis=0))
    if not lengths.all():
        raise InputError(f"{path}: all its waypoints are the same. Give at least two places.")
    middles = lengths.cumsum() - lengths / 2
    ramp = np.sqrt(acceleration * np.minimum(middles, lengths.sum() - middles))
    seconds = lengths / np.minimum(ramp, WAYPOINT_SPEED)
    for _ in range(_RETIMINGS):
        excess = _excess(_spline(points, seconds), acceleration)
        if excess.max() < 1.02:
            break
        # Slowing one leg alone would make its neighbours brake, so they slow down with it.
        wanted = np.pad(np.log(excess.clip(1, 2)), 1, mode="edge")
        seconds = seconds * np.exp(np.convolve(wanted, [0.15, 0.3, 0.15], "valid"))
    return _spline(points, seconds * _excess(_spline(points, seconds), acceleration).max())


def _length(vectors: Array) -> Array:
    return np.linalg.norm(vectors * [1, 1, 1, _TURNING], axis=-1)


def _thinned(points: Array) -> Array:
    """Between closer points, the rounding of the file would read as sharp turns."""
    kept = [points[0]]
    for point in points[1:-1]:
        if _length(point - kept[-1]) >= _CLOSEST:
            kept.append(point)
    if len(kept) > 1 and _length(points[-1] - kept[-1]) < _CLOSEST:
        kept.pop()
    return np.array([*kept, points[-1]])


def _spline(points: Array, seconds: Array) -> PPoly:
    """It never overshoots, so each leg stays in the box of its ends, and above the floor."""
    times = np.append(0, seconds.cumsum())
    velocities = PchipInterpolator(times, points)(times, 1)
    velocities[[0, -1]] = 0
    return CubicHermiteSpline(times, points, velocities)


def _excess(curve: PPoly, acceleration: float) -> Array:
    """(legs,) the factor by which each leg is too fast."""
    times = curve.x[:-1] + np.diff(curve.x) * np.linspace(1e-6, 1 - 1e-6, 7)[:, None]
    speed, force = (_length(curve(times, order)).max(axis=0) for order in (1, 2))
    return np.maximum(speed / WAYPOINT_SPEED, np.sqrt(force / acceleration))
