"""The metrics of live runs, from a `Log`: it is laid out as they log, and scored by their code."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quad_il.compute.records import field_names, from_array
from quad_il.control.closed_loop import Sample
from quad_il.control.rollout import Flights
from quad_il.escort.machine import State
from quad_il.escort.mission import FSM
from quad_il.escort.settings import SIGNALS, EscortSettings, Phase, Word
from quad_il.escort.signals import BUILT_IN_WORDS
from quad_il.escort.simulation import EscortLog
from quad_il.evaluation.escort import (
    escort_metrics,
    score_flight,
    separation,
    slot_errors,
    touchdown_speeds,
)
from quad_il.evaluation.logs import Curve, Log, Series, Stamps, seconds
from quad_il.evaluation.phases import EARLY, phase_metrics, score_phases
from quad_il.evaluation.tracking import position_error, tracking_metrics
from quad_il.flight.airframe import Airframe
from quad_il.flight.crashes import Crash, crash_code
from quad_il.flight.references import Array
from quad_il.formats.errors import InputError
from quad_il.formats.settings import parse
from quad_il.safety.plane import Codes


def score_tracking(log: Log, drone: str, reference: Series) -> tuple[dict[str, Any], Curve] | None:
    """A drone's metrics and its distance to the reference, where their times overlap."""
    signals, motion = log.drones[drone], log.motion(drone)
    is_ours = "cmd_wrench" in signals and bool(log.config)
    stamps = motion.stamp
    if is_ours:
        target = reference.latest("position", stamps, np.nan)
    else:
        target = reference.between("position", stamps)
        target[~np.isfinite(motion["position"]).all(axis=1)] = np.nan
    has_target = np.isfinite(target).all(axis=1)
    if has_target.sum() < 2:
        return None
    stamps, unknown = stamps[has_target], np.full((has_target.sum(), 4), np.nan, np.float32)
    command, label = signals.get("cmd_wrench"), signals.get("expert/cmd_wrench")
    parts = [
        motion.motion_rows()[has_target],
        unknown,  # the rotors
        target[has_target],
        command.latest("wrench", stamps, np.nan) if command else unknown,
        label.exactly("wrench", stamps) if label else unknown,
    ]
    rows = np.concatenate(parts, axis=1, dtype=np.float32).reshape(-1, 1, len(field_names(Sample)))
    time = seconds(stamps, log.start)
    crash = _crash(log, from_array(Sample, rows[-1, 0])) if is_ours else Crash.NONE

    def flown(first: int) -> Flights:
        return Flights(time[first:], from_array(Sample, rows[first:]), np.array([crash]), time[-1:])

    first = 0  # of a DAgger run, the network's flight alone is scored
    if solo := signals.get("dagger/solo"):
        first = int(np.searchsorted(stamps, solo.stamp[-1])) % len(stamps)
    elif log.scored_seconds:
        first = int(np.searchsorted(time, time[-1] - log.scored_seconds + EARLY))
    airframe = parse(Airframe, log.config.get("airframe"), log.source) if is_ours else None
    metrics = tracking_metrics(flown(first), airframe)
    if not is_ours:  # a glitch of someone's motion capture would pass for a crash
        del metrics["crashed"], metrics["crash"], metrics["duration_s"]
        metrics = {key: value for key, value in metrics.items() if np.isfinite(value)}
    return metrics, Curve(time, position_error(flown(0))[:, 0])


def _crash(log: Log, last: Sample) -> Crash:
    if "crash" in log.outcome:
        return next((each for each in Crash if str(each) == log.outcome["crash"]), Crash.NONE)
    return Crash(int(crash_code(last.state, last.target, np.float32(0))))


def formation(log: Log) -> EscortSettings | None:
    """What one of our escort runs flew with."""
    settings = log.config.get("settings")
    return parse(EscortSettings, settings, log.source) if isinstance(settings, dict) else None


def score_escort(log: Log) -> tuple[dict[str, Any], Curve] | None:
    """The metrics and the distance to the slot, if this is one of our escorts and it took off."""
    settings, (leader, *followers) = formation(log), log.drones.values()
    is_whole = "phase_true" in leader and all("state" in each for each in followers)
    if not (settings and followers and is_whole and all("cmd_vel" in d for d in followers)):
        return None
    stamps, scored = _mission_ticks(log)
    if len(stamps) < 2:
        return None
    whole = _escort_log(log, stamps)
    part = whole.first(scored)
    # A simulator knows the speed at the instant of a touchdown, which lies between two ticks.
    if "backend" not in log.config and (speed := log.outcome.get("max_touchdown_speed")):
        part = replace(part, impact=np.array([speed]))
    else:
        part = replace(part, impact=touchdown_speeds(whole))
    by_policy = str(log.config.get("follower", FSM)).lower() != FSM
    metrics = escort_metrics([score_flight(part, settings, by_policy)], settings)
    metrics["min_separation_m"] = float(separation(whole).min())
    return metrics, Curve(part.time, slot_errors(part, settings, by_policy)[0])


def _mission_ticks(log: Log) -> tuple[Stamps, int]:
    """The ticks from the start on, and how many of them came before an ordered landing."""
    leader = next(iter(log.drones))
    if status := log.drones[leader].get("status"):
        is_active = status["word"] == b"active"
        is_flown = np.logical_or.accumulate(is_active) & (status["word"] != b"ended")
        return status.stamp[is_flown], max(int(is_active.sum()), 2)
    stamps = log.motion(leader).stamp
    is_scored = seconds(stamps, stamps[0]) < (log.scored_seconds or np.inf) + EARLY
    return stamps, max(int(is_scored.sum()), 2)


def _escort_log(log: Log, stamps: Stamps) -> EscortLog:
    def said(words: Series | None, kind: type[Word], at_first: Word) -> Codes:
        spelt = words.latest("word", stamps, b"") if words else np.zeros(len(stamps), "S1")
        if (codes := _codes(np.where(spelt == b"", str(at_first).encode(), spelt), kind)) is None:
            raise InputError(
                f"{log.source}: it names a {kind.__name__.lower()} that this release lacks. "
                "Evaluate it with the release that flew it."
            )
        return codes

    def number(signals: dict[str, Series], signal: str, column: str, zero: Any) -> NDArray[Any]:
        if signal not in signals:
            return np.broadcast_to(zero, (len(stamps), *np.shape(zero)))
        return signals[signal].latest(column, stamps, zero)

    def motion(drone: str) -> Array:
        series, status, known = log.motion(drone), log.drones[drone].get("status"), stamps
        if status and "truth" not in log.drones[drone]:  # each tick names the state that it had
            known = status.latest("odom_stamp", stamps, 0)
        return series.motion_rows()[np.searchsorted(series.stamp, known, "right").clip(1) - 1]

    drones = list(log.drones.values())
    leader, *followers = drones
    signals: dict[str, Any] = {}
    if all("signal" in each for each in drones) and "tally" in leader:
        spelt = np.column_stack([d["signal"].latest("word", stamps, b"none") for d in drones])
        found = [word.decode(errors="replace") for word in np.unique(spelt)]
        words = tuple(dict.fromkeys([*BUILT_IN_WORDS, *found]))
        codes = np.array([words.index(word) for word in found])
        codes = codes[np.searchsorted(np.unique(spelt), spelt)]
        tally = np.nan_to_num(number(leader, "tally", "calls", np.zeros(2))).astype(int)
        signals = {
            "signal_true": codes[:, 0],
            "signal": codes[:, 1:],
            "tally": tally,
            "words": words,
        }
    return EscortLog(
        time=seconds(stamps, log.start),
        motion=np.stack([motion(name) for name in log.drones], axis=1),
        phase_true=said(leader["phase_true"], Phase, Phase.LAND),
        phase=np.column_stack([said(f.get("phase"), Phase, Phase.NO_DATA) for f in followers]),
        state=np.column_stack([said(f["state"], State, State.WAIT) for f in followers]),
        command=np.stack(
            [number(d, "cmd_vel", "velocity", np.zeros(3)) for d in drones], 1, dtype=np.float32
        ),
        interventions=np.column_stack(
            [np.nan_to_num(number(d, "mode", "interventions", 0)).astype(int) for d in drones]
        ),
        **signals,
    )


def _codes(words: NDArray[np.bytes_], kind: Any) -> Codes | None:
    known = {str(word).encode(): int(word) for word in kind}
    distinct, places = np.unique(words, return_inverse=True)
    if not known.keys() >= set(distinct.tolist()):
        return None
    return np.array([known[word] for word in distinct.tolist()])[places]


def score_words(true: Series, read: Series) -> dict[str, Any]:
    """Phases as they were read, against the truth. Phases of any name get an accuracy."""
    truth = true.said(read.stamp)
    rows = (truth != b"") & (read["word"] != b"")
    if rows.sum() < 2:
        return {}
    stamps, truth, words = read.stamp[rows], truth[rows], read["word"][rows]
    true_codes, read_codes = _codes(truth, SIGNALS), _codes(words, Phase)
    if true_codes is not None and read_codes is not None:
        return phase_metrics([score_phases(seconds(stamps, stamps[0]), true_codes, read_codes)])
    names, codes = np.unique([truth, words], return_inverse=True)
    cells = np.zeros((len(names), len(names)), int)
    np.add.at(cells, tuple(codes.reshape(2, -1)), 1)
    spelt = [name.decode(errors="replace") for name in names]
    return {
        "accuracy": float(np.trace(cells) / cells.sum()),
        "confusion": {
            name: dict(zip(spelt, row.tolist(), strict=True))
            for name, row in zip(spelt, cells, strict=True)
            if row.any()
        },
    }
