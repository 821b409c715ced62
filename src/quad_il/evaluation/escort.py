"""The metrics of escort flights, from their logs alone."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from quad_il.compute.records import from_array
from quad_il.escort.machine import State
from quad_il.escort.policy_follower import POLICY_SPEED_MAX
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.escort.simulation import EscortLog
from quad_il.escort.slots import SlotRule, Slots
from quad_il.evaluation.phases import EARLY, PhaseScore, phase_metrics, pooled, score_phases
from quad_il.evaluation.swarm import (
    SignalScore,
    entries,
    formation_errors,
    is_deadlocked,
    is_signalling,
    score_signals,
    signal_metrics,
)
from quad_il.flight.crashes import MAX_IMPACT, Crash
from quad_il.flight.geometry import Quat, thrust_axis
from quad_il.flight.references import Array
from quad_il.safety.limits import GROUND_HEIGHT
from quad_il.safety.plane import Flags
from quad_il.safety.stage import Intervention

SLOT_SETTLING = 3.0  # s after a switch
DESCENT_DEADLINE = 5.0  # s after the leader's touchdown
_ON_THE_FLOOR = 0.01  # m above the lowest that a drone gets
_FLOOR_NOISE = 0.05  # m by which a real drone's height may wander while it stands


class FlightScore(NamedTuple):
    """Each pair is a sum and the number of its terms, so that flights can be pooled."""

    phases: PhaseScore
    slot_squares: tuple[float, int]
    settled_slot_squares: tuple[float, int]
    action_variance: tuple[float, int]
    jerk_squares: tuple[float, int]
    separation: float  # m, the least
    touchdown: float  # m/s, the hardest
    interventions: dict[str, int]  # ticks, over all drones
    false_descents: int
    descent_delay: float  # s after the leader's touchdown; NaN without one, and inf if never
    is_left_aloft: bool
    crash: Crash
    is_deadlocked: bool
    signals: SignalScore | None


def slot_errors(log: EscortLog, settings: EscortSettings, by_policy: bool) -> tuple[Array, Flags]:
    """(rows,) a follower's distance to its slot, RMS over several, and whether it has settled.

    The state machine answers a landing with a climb, so there its height is not compared.
    """
    speed_max = min(settings.speed_max, POLICY_SPEED_MAX if by_policy else np.inf)
    elapsed = np.diff(log.time, prepend=log.time[0])
    slots = Slots(SlotRule(settings.ring, settings.trail, speed_max)).follow(
        log.motion[:, None, :2], log.phase_true[:, None], elapsed
    )[:, 0]
    is_flying = log.phase_true != Phase.LAND
    above = (log.motion[:, 1, 2] - log.motion[:, 0, 2]) * (is_flying | by_policy)
    is_alone = log.state.shape[1] == 1
    error = np.hypot(slots["error"], above) if is_alone else formation_errors(log, settings)
    return error, is_flying & (slots["since_switch"] >= SLOT_SETTLING - EARLY)


def separation(log: EscortLog) -> Array:
    """(rows,) m, the least horizontal distance between any two drones."""
    places = log.motion[..., :2].swapaxes(0, 1)
    return np.min([np.hypot(*(a - b).T) for a, b in combinations(places, 2)], axis=0)


def score_flight(log: EscortLog, settings: EscortSettings, by_policy: bool) -> FlightScore:
    error, settled = slot_errors(log, settings, by_policy)
    has_begun = np.logical_or.accumulate(log.phase_true != Phase.LAND)
    is_aloft = (log.state != State.WAIT) & (log.state != State.LANDED)
    # The supervisor can set a follower down before its own state says so.
    ends_aloft = is_aloft[-1] & (log.motion[-1, 1:, 2] > GROUND_HEIGHT)
    has_left = np.logical_or.accumulate((log.state == State.LEAVE) | (log.state == State.HOME))
    # A signal changes where the followers belong, so slots are scored only before the first.
    signalling = is_signalling(log)
    has_slot = has_begun & ~np.logical_or.accumulate(signalling)
    has_slot &= ((log.state != State.LANDED) & ~has_left).any(axis=1)
    speeds = np.linalg.norm(log.command[has_begun & is_aloft[:, 0], 1], axis=1)
    impact = touchdown_speeds(log) if log.impact is None else log.impact
    begins_descent = entries(log, State.DESCEND)
    delay = _descent_delay(log, begins_descent | has_left | (log.state == State.LANDED))
    return FlightScore(
        phases=score_phases(log.time, log.phase_true, log.phase[:, 0], signalling),
        slot_squares=_squares(error[has_slot]),
        settled_slot_squares=_squares(error[settled & has_slot]),
        action_variance=_squares(speeds - speeds.sum() / max(len(speeds), 1)),
        jerk_squares=_squares(_jerk(log)),
        separation=float(separation(log).min()),
        touchdown=float(impact.max()),
        interventions={
            name.lower(): int(np.count_nonzero(log.interventions & flag.value))
            for name, flag in Intervention.__members__.items()
        },
        false_descents=int(begins_descent[log.phase_true != Phase.LAND].sum()),
        descent_delay=delay,
        is_left_aloft=not np.isnan(delay) and bool(ends_aloft.any()),
        crash=_crash(log, impact),
        is_deadlocked=is_deadlocked(log, settings),
        signals=score_signals(log),
    )


def escort_metrics(scores: Sequence[FlightScore], settings: EscortSettings) -> dict[str, Any]:
    """Totals over flights, the crashed ones included."""
    delays = np.array([s.descent_delay for s in scores if not np.isnan(s.descent_delay)])
    crashes = [score.crash for score in scores if score.crash]
    too_close = sum(score.separation < settings.spacing for score in scores)
    left_aloft = sum(score.is_left_aloft for score in scores)
    faults = {
        f"came closer than the spacing of {settings.spacing:g} m": too_close,
        "ended with the leader landed and a follower in the air": left_aloft,
    }
    aborted = [
        f"{count} of {len(scores)} flights {what}" for what, count in faults.items() if count
    ]
    return {
        "episodes": len(scores),
        "duration_s": round(sum(score.phases.seconds for score in scores), 6),
        "crashed": bool(crashes),
        "crash": str(crashes[0]) if crashes else None,
        "crashes": len(crashes),
        "aborted": "; ".join(aborted) or None,
        **phase_metrics([score.phases for score in scores]),
        **pooled("slot_rmse_m", [score.slot_squares for score in scores], 0.5),
        **pooled("settled_slot_rmse_m", [score.settled_slot_squares for score in scores], 0.5),
        **pooled("action_variance", [score.action_variance for score in scores]),
        **pooled("rms_jerk", [score.jerk_squares for score in scores], 0.5),
        "min_separation_m": float(np.min([score.separation for score in scores])),
        "max_touchdown_speed": float(np.max([score.touchdown for score in scores])),
        "interventions": {
            name: sum(score.interventions[name] for score in scores)
            for name in scores[0].interventions
        },
        "false_descents": sum(score.false_descents for score in scores),
        "leader_landings": len(delays),
        "descents_in_time": int((delays <= DESCENT_DEADLINE).sum()),
        "deadlocks": sum(score.is_deadlocked for score in scores),
        **signal_metrics([score.signals for score in scores]),
    }


def _squares(values: Array) -> tuple[float, int]:
    return float(np.square(values, dtype=np.float64).sum()), len(values)


def _jerk(log: EscortLog) -> Array:
    """m/s³ of the first follower, clear of the ground, whose stop is not its own doing."""
    if len(log.time) < 3:
        return np.empty(0)
    time = log.time - log.time[0]
    acceleration = np.diff(log.motion[:, 1, 3:6], axis=0) / np.diff(time)[:, None]
    jerk = np.linalg.norm(np.diff(acceleration, axis=0), axis=1) / ((time[2:] - time[:-2]) / 2)
    return jerk[log.motion[1:-1, 1, 2] > GROUND_HEIGHT]


def touchdown_speeds(log: EscortLog) -> Array:
    """(drones,) m/s, at the last rows before the floor. NaN for one that is last seen aloft."""
    height = log.motion[..., 2]
    is_down = height <= np.minimum(height.min(axis=0) + _FLOOR_NOISE, GROUND_HEIGHT)
    speed = np.linalg.norm(log.motion[:-1, :, 3:6], axis=2)
    hardest = np.max(speed * (is_down[1:] & ~is_down[:-1]), axis=0, initial=0.0)
    return np.where(is_down[-1] | (hardest > MAX_IMPACT), hardest, np.nan)


def _descent_delay(log: EscortLog, begins_descent: Flags) -> float:
    height = log.motion[:, 0, 2]
    has_flown = np.logical_or.accumulate(height > 2 * GROUND_HEIGHT - 0.05)
    is_down = has_flown & (height < GROUND_HEIGHT) & (height <= height[-1] + _ON_THE_FLOOR)
    if not (is_down[-1] and log.phase_true[-1] == Phase.LAND):
        return np.nan
    if not begins_descent.any(axis=0).all():
        return np.inf
    return float(log.time[begins_descent.argmax(axis=0).max()] - log.time[is_down.argmax()])


def _crash(log: EscortLog, impact: Array) -> Crash:
    if not np.isfinite(log.motion).all():
        return Crash.STATE_NOT_FINITE
    if (thrust_axis(from_array(Quat, log.motion[..., 6:10])).z < 0).any():
        return Crash.TILTED_BEYOND_90_DEGREES
    return Crash.HIT_THE_GROUND if (impact > MAX_IMPACT).any() else Crash.NONE
