"""What a network is shown of the leader: its recent motion, with no clock and no x or y."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.control.network import Floats
from quad_il.escort.history import History, fit_motion, record
from quad_il.flight.references import Array
from quad_il.formats.tracks import Track
from quad_il.safety.plane import Codes, Flags, along, length, unit, within

# s before the newest sample: fine where a switch first shows, and coarse where noise is averaged.
_LAGS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.3, 1.6, 2.0)
_ONSETS = (0.05, 0.1, 0.2, 0.35)  # s
_BASELINE = 0.5  # s of motion before an onset, from which the present is extrapolated
_SLOW = 0.05  # m/s, around which the fitted speeds are resolved best
_HIGH = 0.6  # m; above this, height says nothing about the phase

LEADER_FEATURES = (
    *(
        f"velocity_{axis}_{near}_{far}"
        for near, far in pairwise(_LAGS)
        for axis in ("along", "across", "up")
    ),
    *(f"surprise_{axis}_{lag}" for lag in _ONSETS for axis in ("along", "horizontal", "up")),
    *("speed", "climb", "speeding_up", "height", "log_noise", "age", "last_gap"),
)

# A gesture ends where it began, so its path is given in polar coordinates about the present.
_STRIDE, _STRIDES = 0.2, 24  # s, and how many are looked back
_FAR = 1.0  # m; anything further off belongs to the flight before the gesture
GESTURE_FEATURES = (
    *(
        f"{name}_{stride}"
        for stride in range(1, _STRIDES + 1)
        for name in ("distance", "height", "outwards", "around", "speed", "climb")
    ),
    *("height", "log_noise"),
)


@law
def _position(trace: Any, lag: float) -> tuple[complex, float]:
    """Interpolated over gaps, and constant before the oldest bin."""
    time, k = trace.time[0] - lag, 1
    while k < trace.bins - 1 and trace.time[k] > time:
        k += 1
    share = max((time - trace.time[k]) / (trace.time[k - 1] - trace.time[k]), 0.0)
    place = trace.place[k] + (trace.place[k - 1] - trace.place[k]) * share
    return place, trace.height[k] + (trace.height[k - 1] - trace.height[k]) * share


@law
def _describe(row: Floats, trace: Any, motion: Any) -> None:
    if not motion.known:
        for column in range(len(row)):
            row[column] = 0.0
        return
    newest, newest_height = trace.place[0], trace.height[0]
    travel = newest - _position(trace, _BASELINE)[0]
    forward = unit(travel if length(travel) > 1e-6 else newest - _position(trace, _LAGS[-1])[0])

    column, later, later_height = 0, newest, newest_height
    for k in range(1, len(_LAGS)):
        place, height = _position(trace, _LAGS[k])
        rate = 1 / (_LAGS[k] - _LAGS[k - 1])
        row[column] = along(later - place, forward) * rate
        row[column + 1] = along(later - place, 1j * forward) * rate
        row[column + 2] = (later_height - height) * rate
        column, later, later_height = column + 3, place, height

    # How far the leader is from where its earlier motion led, measured against the noise.
    for lag in _ONSETS:
        place, height = _position(trace, lag)
        earlier, earlier_height = _position(trace, lag + _BASELINE)
        aside = newest - place - (place - earlier) * (lag / _BASELINE)
        above = newest_height - height - (height - earlier_height) * (lag / _BASELINE)
        for surprise in (along(aside, forward), length(aside), above):
            row[column] = math.asinh(surprise / (2 * motion.noise))
            column += 1

    for value in (
        math.asinh(length(motion.velocity) / _SLOW),
        math.asinh(motion.climb / _SLOW),
        math.asinh(along(motion.acceleration, forward) / (4 * _SLOW)),
        min(motion.height, _HIGH),
        math.log(motion.noise),
        motion.age,
        trace.time[0] - trace.time[2],
    ):
        row[column] = value
        column += 1


@law
def _describe_gesture(row: Floats, trace: Any, motion: Any) -> None:
    """From the mean position in each stride. A stride without samples keeps the one after it."""
    k, rest, rest_height = 0, 0j, 0.0
    later, later_height = trace.place[0], trace.height[0]
    for stride in range(_STRIDES + 1):
        place, height, count = 0j, 0.0, 0
        while k < trace.bins and trace.time[0] - trace.time[k] < (stride + 1) * _STRIDE - 0.01:
            place, height = place + trace.place[k], height + trace.height[k]
            k, count = k + 1, count + 1
        place, height = (place * (1 / count), height / count) if count else (later, later_height)
        if stride == 0:
            rest, rest_height = place, height
        else:
            offset, velocity = (place + later) * 0.5 - rest, (later - place) * (1 / _STRIDE)
            outwards = offset * (1 / (length(offset) + 0.03))
            column = 6 * (stride - 1)
            row[column] = min(length(place - rest), _FAR)
            row[column + 1] = within(height - rest_height, -_FAR, _FAR)
            row[column + 2] = along(velocity, outwards)
            row[column + 3] = along(velocity, 1j * outwards)
            row[column + 4], row[column + 5] = length(velocity), (later_height - height) / _STRIDE
        later, later_height = place, height
    row[-2], row[-1] = min(rest_height, _HIGH), math.log(max(motion.noise, 1e-4))


@kernel
def _describe_all(rows: Floats, traces: Any, motions: Any, chosen: Codes) -> None:
    for row, index in enumerate(chosen):
        _describe(rows[row], traces[index], motions[index])


@kernel
def _describe_gestures(rows: Floats, traces: Any, motions: Any, chosen: Codes) -> None:
    for row, index in enumerate(chosen):
        _describe_gesture(rows[row], traces[index], motions[index])


@kernel
def _replay(
    rows: Floats,
    gesture_rows: Floats,
    known: Flags,
    traces: Any,
    motions: Any,
    stamps: Array,
    positions: Array,
    stale_after: float,
) -> None:
    for index in range(len(rows)):
        record(traces[0], stamps[index], positions[index], stale_after)
        fit_motion(motions[0], traces[0], stamps[index], stale_after)
        _describe(rows[index], traces[0], motions[0])
        if len(gesture_rows):
            _describe_gesture(gesture_rows[index], traces[0], motions[0])
        known[index] = motions[0].known


def leader_features(history: History, leaders: Any = slice(None)) -> Floats:
    """(leaders, features) at the history's last update; zeros where nothing is known."""
    return _features(_describe_all, len(LEADER_FEATURES), history, leaders)


def gesture_features(history: History, leaders: Any = slice(None)) -> Floats:
    return _features(_describe_gestures, len(GESTURE_FEATURES), history, leaders)


def _features(describe: Any, width: int, history: History, leaders: Any) -> Floats:
    chosen = np.arange(len(history.traces))[leaders]
    rows = np.empty((len(chosen), width), np.float32)
    describe(rows, history.traces, history.motions, chosen)
    return rows


def replay_features(
    history: History, track: Track, rows: slice, with_gestures: bool
) -> tuple[Floats, Floats, Flags]:
    """Feed some rows of a track to one leader's history: both kinds of features, and if known."""
    stamps, positions = track.time[rows].copy(), track.position[rows].copy()
    found = (
        np.empty((len(stamps), len(LEADER_FEATURES)), np.float32),
        np.empty((len(stamps) * with_gestures, len(GESTURE_FEATURES)), np.float32),
        np.empty(len(stamps), bool),
    )
    _replay(*found, history.traces, history.motions, stamps, positions, history.stale_after)
    return found
