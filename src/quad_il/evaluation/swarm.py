"""What is scored only for several followers, or for a leader that signals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quad_il.escort.calls import READING_TIME
from quad_il.escort.machine import State
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.escort.signals import FIRST_GESTURE, NO_SIGNAL
from quad_il.escort.simulation import EscortLog
from quad_il.escort.slots import true_places
from quad_il.evaluation.phases import EARLY
from quad_il.flight.references import Array
from quad_il.safety.limits import GROUND_HEIGHT
from quad_il.safety.plane import Flags
from quad_il.safety.stage import Intervention

_LATE_READING = 2.0  # s after a gesture, in which a response is still an answer to it
_STALL_SECONDS, _STALL_DISTANCE = 6.0, 0.2  # s and m
_ABSENT = (State.WAIT, State.HOME, State.LEAVE, State.DESCEND, State.LANDED)


class SignalScore(NamedTuple):
    gestures: int  # made before a follower, repeats included
    gestures_recognised: int  # by every follower, within `READING_TIME` of their end
    false_gestures: int  # responses to one that was not made
    calls_acknowledged: int
    calls_unanswered: int


def entries(log: EscortLog, state: State) -> Flags:
    """(rows, followers): where each enters `state`."""
    is_in = log.state == state
    return is_in & np.diff(is_in, axis=0, prepend=False)


def is_signalling(log: EscortLog) -> Flags:
    """(rows,) during a gesture and just after it, when the leader has no phase to be read."""
    if log.signal_true is None:
        return np.zeros(len(log.time), bool)
    latest = np.maximum.accumulate(np.where(log.signal_true != NO_SIGNAL, log.time, -np.inf))
    return log.time - latest < READING_TIME - EARLY


def score_signals(log: EscortLog) -> SignalScore | None:
    if log.signal_true is None or log.signal is None or log.tally is None:
        return None
    answers = entries(log, State.ACKNOWLEDGE)
    unexplained, made, recognised = answers.copy(), 0, 0
    for end in np.flatnonzero(np.diff(log.signal_true) * (log.signal_true[:-1] >= FIRST_GESTURE)):
        since = (log.time - log.time[end])[:, None]
        is_right = answers & (log.signal == log.signal_true[end]) & (since > -READING_TIME)
        unexplained &= ~(is_right & (since < _LATE_READING))
        in_time = (is_right & (since <= READING_TIME + EARLY)).any(axis=0)
        is_present = ~np.isin(log.state[end], _ABSENT)
        if is_present.any() and since[-1] >= READING_TIME:
            made, recognised = made + 1, recognised + in_time[is_present].all()
    false = int(unexplained.any(axis=1).sum())
    return SignalScore(made, int(recognised), false, *log.tally[-1].tolist())


def signal_metrics(scores: Sequence[SignalScore | None]) -> dict[str, int]:
    known = [score for score in scores if score]
    return dict(zip(SignalScore._fields, map(sum, zip(*known, strict=True)), strict=False))


def formation_errors(log: EscortLog, settings: EscortSettings) -> Array:
    """(rows,) m RMS, from the flying followers to their `true_places`."""
    offsets = (log.motion[:, 1:, :2] - log.motion[:, :1, :2]) @ np.array([1, 1j])
    above = (log.motion[:, 1:, 2] - log.motion[:, :1, 2]) * (log.phase_true != Phase.LAND)[:, None]
    goals = true_places(log.motion, log.phase_true, settings)["goal"]
    squares = np.abs(offsets - goals) ** 2 + above**2
    counts = (log.motion[:, 1:, 2] > GROUND_HEIGHT) & (log.state != State.LEAVE)
    return np.sqrt((squares * counts).sum(axis=1) / np.maximum(counts.sum(axis=1), 1))


def is_deadlocked(log: EscortLog, settings: EscortSettings) -> bool:
    """Whether a follower stood still for 6 s in an orbit, or held back by another drone."""
    last = np.searchsorted(log.time, log.time + _STALL_SECONDS)
    first = np.flatnonzero(last < len(log.time))
    last, places = last[first], log.motion[:, 1:, :2]

    def share(flags: Flags) -> Array:
        total = np.cumsum(flags, axis=0)
        return (total[last] - total[first]) / (last - first)[:, None]

    circles = settings.orbit_speed * _STALL_SECONDS > 3 * _STALL_DISTANCE
    is_held = log.interventions[:, 1:] & Intervention.SEPARATION > 0
    is_held &= np.isin(log.state, (State.ORBIT, State.TRAIL, State.HOME))
    should_move = (share(is_held) > 0.75) | (share(log.state == State.ORBIT) == 1) & circles
    ends_there = np.linalg.norm(places[last] - places[first], axis=2) < _STALL_DISTANCE
    return any(
        np.ptp(places[row : last[row], follower], axis=0).max() < _STALL_DISTANCE
        for row, follower in np.argwhere(should_move & ends_there)
    )
