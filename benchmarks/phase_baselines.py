"""The classifier against simple readers of the phase, on the same unseen leaders.

Each baseline gets a grid search on 300 flights of the tier that it is then judged on.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from common import show
from quad_il.escort.classifier import PhaseClassifier, load_classifier
from quad_il.escort.settings import TICK, Phase
from quad_il.escort.sightings import HALL_SETTINGS, watch_leaders
from quad_il.escort.tiers import TIERS
from quad_il.evaluation.phases import SETTLING, UNSCORED, phase_metrics, score_phases

HOVER, MOVE, LAND = (np.int8(phase) for phase in (Phase.HOVER, Phase.MOVE, Phase.LAND))
SPEEDS = (0.03, 0.05, 0.07, 0.1, 0.14, 0.2, 0.28)  # m/s
SINKS = (0.04, 0.07, 0.1, 0.14, 0.2, 0.28, 0.4)  # m/s
STEEPNESSES = (0, 0.7, 1.5)  # of a landing: its sink over its horizontal speed, at least
FLOORS = (0.03, 0.1)  # m


class Watched(NamedTuple):
    """Arrays of (ticks, flights, ...)."""

    stamp: np.ndarray
    position: np.ndarray
    true: np.ndarray
    is_on: np.ndarray
    phase: np.ndarray  # the classifier's
    confidence: np.ndarray

    @property
    def scored(self):
        return self.is_on & (np.arange(len(self.true)) >= round(UNSCORED / TICK))[:, None]


def watch(tier, flights, seed):
    classifier = PhaseClassifier(load_classifier(), HALL_SETTINGS, flights)
    rows = [
        (*leader[:2], true, is_on, *classifier.step(now, leader)[:2])
        for now, leader, true, is_on, _ in watch_leaders(tier, flights, np.random.default_rng(seed))
    ]
    return Watched(*(np.nan_to_num(np.array(column)) for column in zip(*rows, strict=True)))


def differenced(watched, ticks):
    """Heights and velocities from two samples."""
    earlier = np.maximum(np.arange(len(watched.stamp)) - ticks, 0)
    seconds = np.maximum(watched.stamp - watched.stamp[earlier], 1e-3)[..., None]
    return watched.position[..., 2], (watched.position - watched.position[earlier]) / seconds


def filtered(watched, agility):
    """The same from a constant-velocity Kalman filter; `agility` is process over sensor noise."""
    position, velocity = watched.position[0].copy(), np.zeros_like(watched.position[0])
    pp, pv, vv = (np.full((len(position), 1), value) for value in (1e6, 0.0, 1.0))
    heights, velocities = [], []
    intervals = np.diff(watched.stamp, axis=0, prepend=watched.stamp[:1])[..., None]
    for dt, measured in zip(intervals, watched.position, strict=True):
        position = position + velocity * dt
        pp = pp + 2 * pv * dt + vv * dt**2 + agility * dt**3 / 3
        pv, vv = pv + vv * dt + agility * dt**2 / 2, vv + agility * dt
        gain = (dt > 0) / (pp + 1)
        surprise = measured - position
        position, velocity = position + gain * pp * surprise, velocity + gain * pv * surprise
        pp, pv, vv = pp - gain * pp * pp, pv - gain * pp * pv, vv - gain * pv * pv
        heights.append(position[:, 2])
        velocities.append(velocity)
    return np.array(heights), np.array(velocities)


def thresholded(estimate, speed, sink, steepness, floor):
    height, horizontal, total, climb = estimate
    lands = (-climb > np.maximum(sink, steepness * horizontal)) | (height < floor) & (climb < speed)
    return np.where(lands, LAND, np.where(total > speed, MOVE, HOVER))


def estimate_of(estimator, watched, smoothing):
    height, velocity = estimator(watched, smoothing)
    horizontal = np.hypot(velocity[..., 0], velocity[..., 1])
    parts = height, horizontal, np.hypot(horizontal, velocity[..., 2]), velocity[..., 2]
    return np.array(parts, np.float32)


def tuned(estimator, smoothings, tuning, test):
    scored = tuning.scored
    true, errors = tuning.true[scored], {}
    for smoothing in smoothings:
        estimate = estimate_of(estimator, tuning, smoothing)[:, scored].copy()
        for rule in product(SPEEDS, SINKS, STEEPNESSES, FLOORS):
            errors[(smoothing, *rule)] = np.count_nonzero(thresholded(estimate, *rule) != true)
    smoothing, *rule = min(errors, key=errors.get)
    return thresholded(estimate_of(estimator, test, smoothing), *rule)


def baselines(tuning, test):
    counts = np.array([(tuning.scored & (tuning.true == p)).sum(axis=1) for p in range(3)])
    by_clock = counts.argmax(axis=0)[np.minimum(np.arange(len(test.true)), len(tuning.true) - 1)]
    return {
        "majority class": np.full_like(test.true, counts.sum(axis=1).argmax()),
        "clock only": np.broadcast_to(by_clock[:, None], test.true.shape),
        "speed thresholds": tuned(differenced, (1, 2, 3, 4, 6, 8, 12, 16), tuning, test),
        "Kalman and thresholds": tuned(filtered, 10 ** np.arange(1, 5, 0.5), tuning, test),
    }


def judged(watched, read):
    time = np.arange(len(read)) * TICK
    flights = zip(watched.is_on.T, watched.true.T, read.T.astype(int), strict=True)
    return phase_metrics([score_phases(time[on], true[on], own[on]) for on, true, own in flights])


def reluctant(watched, false_landings):
    """The classifier, doubting `land` until it has no more false landings an hour than this."""
    for doubt in (1, 0.5, 0.4, 0.3, 0.2, 0.1, 0.03, 0.01, 1e-3, 0):
        read = watched.phase.copy()
        for tick in range(1, len(read)):
            is_doubted = (read[tick] == LAND) & (watched.confidence[tick] <= 1 - doubt)
            keeps = is_doubted & (read[tick - 1] != Phase.NO_DATA)
            read[tick, keeps] = read[tick - 1, keeps]
        metrics = judged(watched, read)
        if metrics["false_landings_per_hour"] <= false_landings:
            break
    return metrics


def report(name, metrics):
    percentages = [metrics["accuracy"], *metrics["accuracy_interval"], metrics["settled_accuracy"]]
    others = [metrics["detection_delay_s"], metrics["false_landings_per_hour"]]
    show(name, [*(100 * np.array(percentages)), *others], ".2f")


def main():
    print(
        f"% right, its interval, % right {SETTLING} s after a switch, delay (s), false landings/h"
    )
    for name, tier in TIERS.items():
        tuning, test = watch(tier, 300, seed=100), watch(tier, 1000, seed=101)
        ours = judged(test, test.phase)
        report(f"{name}: classifier", ours)
        for baseline, read in baselines(tuning, test).items():
            theirs = judged(test, read)
            report(f"{name}: {baseline}", theirs)
            if theirs["false_landings_per_hour"] < ours["false_landings_per_hour"]:
                matched = reluctant(test, theirs["false_landings_per_hour"])
                report("    classifier, with no more false landings", matched)


if __name__ == "__main__":
    main()
