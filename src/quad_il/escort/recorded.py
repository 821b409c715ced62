"""A recorded track as a leader."""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from quad_il.escort.plans import MAX_FLIGHT_SECONDS, Plan
from quad_il.escort.script import SLOWEST, check_inside
from quad_il.escort.settings import TICK, EscortSettings, Phase
from quad_il.flight.references import Array
from quad_il.formats.errors import InputError
from quad_il.formats.tracks import read_track
from quad_il.safety.limits import GROUND_HEIGHT
from quad_il.safety.plane import Codes

_SMOOTHING = 0.1  # s
_SINKING = 0.05  # m/s


def load_recording(path: Path, settings: EscortSettings) -> Plan:
    track = read_track(path)
    time = track.time - track.time[0]
    if not 1 <= time[-1] <= MAX_FLIGHT_SECONDS:
        raise InputError(
            f"{path}: the track lasts {time[-1]:.6g} s, and a leader's must last 1 to "
            f"{MAX_FLIGHT_SECONDS:g} s. If its times are not seconds, name the unit in the header, "
            "as in 't (ms)'."
        )
    ticks = np.arange(0, time[-1] + 1e-6, TICK)
    position = np.column_stack([np.interp(ticks, time, axis) for axis in track.position.T])
    check_inside(position, settings, str(path))
    if position[:, 2].min() < -GROUND_HEIGHT or position[:, 2].max() < 2 * GROUND_HEIGHT:
        raise InputError(
            f"{path}: its heights run from {position[:, 2].min():.2f} to "
            f"{position[:, 2].max():.2f} m. z points up from the floor at 0, and a leader must "
            f"rise above {2 * GROUND_HEIGHT:g} m."
        )
    smooth = gaussian_filter1d(position, _SMOOTHING / TICK, axis=0, mode="nearest")
    velocity = np.gradient(smooth, TICK, axis=0)
    speed = np.hypot(*velocity[:, :2].T)
    if speed.max() > settings.speed_max:
        raise InputError(
            f"{path}: {ticks[speed.argmax()]:.2f} s after its start, the track moves at "
            f"{speed.max():.2f} m/s, and followers can give way at {settings.speed_max:g} m/s. "
            "Slow it down there."
        )
    return Plan(position, _phases_in_hindsight(smooth[:, 2], velocity), played=True)


def _phases_in_hindsight(height: Array, velocity: Array) -> Codes:
    """A recording has no commanded phases, so a rule that sees the future stands in for them."""
    moves = median_filter(np.linalg.norm(velocity, axis=1) > 0.8 * SLOWEST, 9, mode="nearest")
    phase = np.where(moves, Phase.MOVE, Phase.HOVER)
    is_down = (height < GROUND_HEIGHT) & (velocity[:, 2] < SLOWEST)
    for tick in reversed(range(len(height) - 1)):  # a landing is a descent that reaches the floor
        is_down[tick] |= is_down[tick + 1] and velocity[tick, 2] < -_SINKING
    return np.where(is_down, Phase.LAND, phase)
