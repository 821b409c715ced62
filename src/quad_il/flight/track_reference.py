"""A user's path as a reference, with derivatives that survive rounding and noise."""

import math
from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator, PPoly

from quad_il.flight import paths
from quad_il.flight.airframe import GRAVITY, Airframe
from quad_il.flight.paths import STEP
from quad_il.flight.references import Array, Setpoint, extrapolate, from_derivatives
from quad_il.formats.errors import InputError
from quad_il.formats.tracks import MAX_DISTANCE, Pieces, Track, read_path

_CUTOFF_RANGE = (0.7, 3.0)  # Hz; a quadrotor cannot follow anything above the top
_ACCELERATION_NOISE = 0.05  # m/s² RMS that may be left after smoothing
_FLOOR_TOLERANCE = 0.05  # m that a measured track may read below the floor
_OVERLOAD_WINDOW = 1.0  # s; a corner overloads the rotors for less than half of this
_WAYPOINT_THRUST_SHARE = 0.5  # of the thrust margin; the rest is left to the controller


class TrackReference:
    """Starts at time 0, whatever the track's clock, and holds the last point after its end.

    A track is smoothed. A piecewise polynomial has derivatives of its own, and is flown exactly.
    """

    knot_interval = 0.0

    def __init__(self, track: Track | PPoly) -> None:
        time = track.time - track.time[0] if isinstance(track, Track) else track.x
        self.duration = float(time[-1])
        self._grid = paths.grid_over(self.duration)
        self._derivatives = np.empty((5, 4, len(self._grid)), np.float32)  # order, axis, time
        if not isinstance(track, Track):
            for order in range(5):
                self._derivatives[order] = track(self._grid, order).T
            return
        yaw = np.zeros(len(time)) if track.yaw is None else np.unwrap(track.yaw)
        # This interpolant never overshoots, so sparse rows give no bulge and a hold stays still.
        path = PchipInterpolator(time, np.column_stack([track.position, yaw]))(self._grid)
        cutoff = _cutoff(time, track.position)
        for axis, values in enumerate(path.T):
            self._derivatives[:, axis] = _smooth_derivatives(values, self._grid[1], cutoff)

    def sample(self, times: Array) -> Setpoint:
        within = np.clip(times, 0, self.duration)
        nearest = np.rint(within / self._grid[1]).astype(int)
        knots = self._derivatives[:, :, nearest, None]
        knots[1:, :, times > self.duration] = 0
        return extrapolate(from_derivatives(knots), (within - self._grid[nearest])[:, None])

    def first_overload(self, airframe: Airframe) -> tuple[float, str] | None:
        """When the path first stays beyond the airframe's thrust, and the limit that it breaks."""
        force = airframe.mass * (self._derivatives[2, :3] + np.array([[0], [0], [GRAVITY]]))
        thrust = np.linalg.norm(force, axis=0)
        overloaded = (thrust > airframe.thrust_max) | (force[2] < 0)
        window = round(_OVERLOAD_WINDOW / STEP)
        lasting = np.convolve(overloaded, np.ones(window))[window - 1 :] > window / 2
        if not (starts := np.flatnonzero(lasting & overloaded)).size:
            return None
        peak = thrust[starts[0] : starts[0] + window].max()
        limit = f"needs {peak:.3g} N of thrust, and the airframe has {airframe.thrust_max:.3g} N"
        if peak <= airframe.thrust_max:
            limit = "drops faster than free fall"
        return float(self._grid[starts[0]]), limit


def _cutoff(time: Array, position: Array) -> float:
    """The highest cut-off, in Hz, that keeps the track's own noise out of its acceleration."""
    spacing = max(float(np.median(np.diff(time))), STEP)
    if len(time) < 20 or spacing > 0.15:  # rows this sparse are waypoints, not measurements
        return _CUTOFF_RANGE[1]
    # Fourth differences cancel the motion and leave 70 times the noise variance. The median
    # passes over corners, and 0.6745 turns it into a standard deviation.
    jitter = np.median(np.abs(np.diff(position, 4, axis=0)), axis=0).max() / 0.6745
    noise_density = 2 * spacing * max(jitter, 1e-9) ** 2 / 70  # m²/Hz
    cutoff = (5 * _ACCELERATION_NOISE**2 / noise_density / (2 * math.pi) ** 4) ** (1 / 5)
    return float(np.clip(cutoff, *_CUTOFF_RANGE))


def _smooth_derivatives(values: Array, step: float, cutoff: float) -> Array:
    """`values` under a zero-phase low-pass filter, and their first four derivatives."""
    line = np.linspace(values[0], values[-1], len(values))
    rest = values - line
    periodic = np.concatenate([rest, -rest[-2:0:-1]])  # mirrored, so that the ends do not ring
    frequency = np.fft.rfftfreq(len(periodic), step)
    spectrum = np.fft.rfft(periodic) / (1 + (frequency / cutoff) ** 8)
    spin = 2j * math.pi * frequency
    derivatives = np.stack([np.fft.irfft(spectrum * spin**n)[: len(values)] for n in range(5)])
    derivatives[0] += line
    derivatives[1] += (line[1] - line[0]) / step
    return derivatives


def load_track_reference(path: Path, airframe: Airframe) -> TrackReference:
    """Read any kind of path, and refuse one that the airframe cannot fly."""
    found, exact = read_path(path), None
    if isinstance(found, Track):
        track = found
        paths.check_duration(path, track.time[-1] - track.time[0])
        paths.check_yaw(path, track.yaw)
    else:
        spare = _WAYPOINT_THRUST_SHARE * airframe.thrust_margin / airframe.mass
        curve = paths.as_curve(path, found, min(spare, paths.WAYPOINT_ACCELERATION))
        track, exact = paths.sampled(curve), curve if isinstance(found, Pieces) else None
    _check_places(path, track)
    reference = TrackReference(exact or track)
    if overload := reference.first_overload(airframe):
        raise InputError(
            f"{path}: from {overload[0]:.2f} s after its start, the track {overload[1]}. "
            "Slow it down there, or choose a stronger airframe."
        )
    return reference


def _check_places(path: Path, track: Track) -> None:
    elapsed, height = track.time - track.time[0], track.position[:, 2]
    if not (is_near := (np.abs(track.position) <= MAX_DISTANCE).all(axis=1)).all():
        raise InputError(
            f"{path}: the track is over {MAX_DISTANCE:g} m from the origin, "
            f"{elapsed[is_near.argmin()]:.4g} s after its start. Use metres and seconds."
        )
    if height.min() < -_FLOOR_TOLERANCE:
        raise InputError(
            f"{path}: the track is {-height.min():.3g} m below the ground, "
            f"{elapsed[height.argmin()]:.4g} s after its start. z points up, from the ground at 0."
        )
    if height.max() < _FLOOR_TOLERANCE:
        raise InputError(f"{path}: the track never leaves the ground. Give z a height in metres.")
