"""All that can be said of a `Log`: its metrics, and the curves that its figures show."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from quad_il.evaluation.logs import LONGEST_GAP, Curve, Log, Series, seconds
from quad_il.evaluation.rescoring import formation, score_escort, score_tracking, score_words
from quad_il.evaluation.summary import printable
from quad_il.flight.references import Array
from quad_il.formats.errors import InputError
from quad_il.formats.tables import MAX_WORDS

_SPEED_WINDOW = 0.1  # s over which a position is differenced, which keeps its noise out
_FARTHEST = 1e7  # m; no position on Earth is farther from any origin
_WORDS = {"phase_true": "true phase", "phase": "phase read", "state": "state"}


@dataclass
class Assessment:
    """Curves are by drone, and `words` by their captions."""

    name: str
    log: Log
    metrics: dict[str, Any] = field(default_factory=dict)
    paths: dict[str, Curve] = field(default_factory=dict)
    references: dict[str, Curve] = field(default_factory=dict)
    speeds: dict[str, Curve] = field(default_factory=dict)
    errors: dict[str, Curve] = field(default_factory=dict)
    words: dict[str, Curve] = field(default_factory=dict)
    separation: Curve | None = None
    spacing: float | None = None  # m, the least separation that was allowed
    error_name: str = "reference"  # what `errors` are distances to


def assess(name: str, log: Log) -> Assessment:
    result = Assessment(name, log)
    tracks = {drone: _known_positions(log, drone) for drone in log.drones}
    drones = {drone: _add_drone(result, drone, track) for drone, track in tracks.items()}
    metrics = result.metrics
    metrics["duration_s"] = max(float(path.time[-1]) for path in result.paths.values())

    tracked = [_add_tracking(result, drone) for drone in log.drones]
    for own, scores in zip(drones.values(), tracked, strict=True):
        own |= {key: scores[key] for key in ("rmse_m", "max_error_m") if key in scores}
    if len(result.errors) == 1:
        metrics |= next(scores for scores in tracked if scores)
    if len(tracks) > 1 and (apart := _separation(log, list(tracks.values()))):
        result.separation, metrics["min_separation_m"] = apart, float(np.nanmin(apart.values))
    _add_escort(result)

    metrics |= {key: value for key in ("ending", "aborted") if (value := log.outcome.get(key))}
    metrics |= {"drones": drones, "notes": log.notes}
    return result


def _known_positions(log: Log, drone: str) -> Series:
    motion = log.motion(drone)
    is_known = (np.abs(motion["position"]) < _FARTHEST).all(axis=1)
    if is_known.sum() < 2:
        raise InputError(
            f"{log.source}: {printable(log.origins[drone])} has fewer than two positions that are "
            "numbers. Check what was logged."
        )
    if is_known.all():
        return motion
    log.notes.append(f"{printable(drone)} has no position in {(~is_known).sum():,} of its samples.")
    return motion.take(is_known)


def _add_drone(result: Assessment, drone: str, track: Series) -> dict[str, Any]:
    log = result.log
    time, position = seconds(track.stamp, log.start), track["position"]
    steps, speed = np.diff(time), _speed(time, track)
    usual = float(np.median(steps))
    result.paths[drone], result.speeds[drone] = Curve(time, position), Curve(time, speed)
    if steps.max() > max(LONGEST_GAP, 3 * usual) + 2 * usual:
        log.notes.append(
            f"{printable(drone)} is not heard for {steps.max():.2f} s "
            f"from {time[steps.argmax()]:.2f} s on."
        )
    for signal, caption in _WORDS.items():
        if words := log.drones[drone].get(signal):
            if len(np.unique(words["word"])) > MAX_WORDS:
                raise InputError(
                    f"{log.source}: the {caption} of {printable(drone)} has over {MAX_WORDS} "
                    "different words. Check what was logged."
                )
            curve = Curve(seconds(words.stamp, log.start), words["word"])
            result.words[f"{printable(drone, 24)}: {caption}"] = curve
    return {
        "source": log.origins[drone],
        "samples": len(time),
        "rate_hz": 1 / usual,
        "longest_gap_s": float(steps.max()),
        "distance_m": float(steps @ (speed[1:] + speed[:-1]) / 2),
        "max_speed": float(speed.max()),
        "max_height_m": float(position[:, 2].max()),
    }


def _speed(time: Array, track: Series) -> Array:
    """m/s, as it was logged, or else from the positions."""
    if "velocity" in track.columns and np.isfinite(track["velocity"]).all():
        return np.linalg.norm(track["velocity"], axis=1)
    rows = np.arange(len(time))
    before = np.minimum(np.searchsorted(time, time - _SPEED_WINDOW / 2), rows - 1).clip(0)
    after = np.maximum(np.searchsorted(time, time + _SPEED_WINDOW / 2), rows + 1).clip(max=rows[-1])
    moved = track["position"][after] - track["position"][before]
    return np.linalg.norm(moved, axis=1) / (time[after] - time[before])


def _add_tracking(result: Assessment, drone: str) -> dict[str, Any]:
    log = result.log
    if (reference := log.drones[drone].get("reference")) is None:
        return {}
    position = np.where(np.abs(reference["position"]) < _FARTHEST, reference["position"], np.nan)
    # A Crazyflie logs a set-point of zero while it has none.
    if not log.config and (is_unset := ~position.any(axis=1)).any():
        position[is_unset] = np.nan
        log.notes.append(
            f"The reference of {printable(drone)} is (0, 0, 0) in {is_unset.sum():,} of its "
            f"{len(position):,} samples. These are taken for no reference, and are not scored."
        )
    scored = score_tracking(log, drone, Series(reference.stamp, {"position": position}))
    if scored is None:
        log.notes.append(f"{printable(drone)} has no reference at the times of its positions.")
        return {}
    result.references[drone] = Curve(seconds(reference.stamp, log.start), position)
    metrics, result.errors[drone] = scored
    return metrics


def _separation(log: Log, tracks: list[Series]) -> Curve | None:
    """The least horizontal distance, at the times of the drone that was logged most often."""
    stamps = max((track.stamp for track in tracks), key=len)
    places = [track.between("position", stamps)[:, :2] @ [1, 1j] for track in tracks]
    least = np.full(len(stamps), np.nan)
    for one, other in combinations(places, 2):
        least = np.fmin(least, np.abs(one - other))
    if np.isnan(least).all():
        log.notes.append("The drones were never logged at the same time, so have no separation.")
        return None
    return Curve(seconds(stamps, log.start), least)


def _add_escort(result: Assessment) -> None:
    log = result.log
    if settings := formation(log):
        result.spacing = settings.spacing
    if scored := score_escort(log):
        result.metrics |= scored[0]
        result.errors, result.error_name = {list(log.drones)[1]: scored[1]}, "slot"
        return
    true, read = (
        next((signals[name] for signals in log.drones.values() if name in signals), None)
        for name in ("phase_true", "phase")
    )
    if true and read:
        result.metrics |= (scores := score_words(true, read))
        if scores and "settled_accuracy" not in scores:
            log.notes.append(
                "Some of its phases are not quad_il's, so only the share of equal words is scored. "
                "The confusion matrix lists them."
            )
