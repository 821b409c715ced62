"""Tunes the feed-forward PID for one trial, so that it is a fair baseline."""

import numpy as np
from scipy.optimize import differential_evolution

from quad_il.compute.records import map_fields
from quad_il.control.feed_forward_pid import derive_feed_forward_gains
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import position_error
from quad_il.flight.geometry import Vec3
from quad_il.flight.references import setpoint_at
from quad_il.flight.starts import hover_start

DRONES_PER_CANDIDATE = 16
# Each of these multiplies a derived gain, and is searched on a logarithmic scale.
FACTORS = {
    "position": (0.3, 8),
    "velocity": (0.3, 8),
    "attitude": (0.3, 6),
    "rate": (0.3, 6),
    "rate_derivative": (0.2, 6),
    "approach_speed_max": (0.3, 3),
    "horizontal_acceleration_max": (0.5, 5),
    "vertical_acceleration_max": (0.5, 4),
    "rate_max": (0.5, 4),
    "torque_max": (0.7, 2),
    "feed_forward": (0.3, 1.5),
    "level_integral": (0.01, 30),
    "vertical_integral": (0.01, 30),
}


def flying_start(body, reference):
    """Level, at the reference's first point and velocity."""
    return hover_start(body, reference)._replace(velocity=setpoint_at(reference, 0.0).velocity)


def scaled_gains(airframe, exponents):
    factors = dict(zip(FACTORS, np.exp(exponents), strict=True))

    def scaled(record):
        changed = {}
        for name in factors.keys() & record._fields:
            gain, factor = getattr(record, name), factors[name]
            is_vector = isinstance(gain, Vec3)  # yaw keeps its gains
            changed[name] = (
                Vec3(gain.x * factor, gain.y * factor, gain.z) if is_vector else gain * factor
            )
        return record._replace(**changed)

    derived = scaled(derive_feed_forward_gains(airframe))
    return derived._replace(cascade=scaled(derived.cascade))


def tune_pid(airframe, reference, seconds, variation, seed=1000):
    """The gains with the least settled RMSE on `reference`. A generation is one batch."""
    truth = variation.draw(airframe, DRONES_PER_CANDIDATE, np.random.default_rng(seed))

    def rmse(exponents):
        candidates = exponents.shape[1]
        repeated = map_fields(lambda x: np.tile(x, candidates) if np.ndim(x) else x, truth)
        flights = fly(
            airframe,
            reference,
            seconds,
            expert="pid_ff",
            gains=scaled_gains(airframe, np.repeat(exponents, DRONES_PER_CANDIDATE, axis=1)),
            count=candidates * DRONES_PER_CANDIDATE,
            start=flying_start(repeated.body, reference),
            conditions=repeated,
            log_every=20,
            threads=1,
        )
        squared = (position_error(flights)[len(flights.time) // 4 :] ** 2).mean(axis=0)
        squared[flights.crash > 0] = 100.0
        return np.sqrt(squared.reshape(candidates, -1).mean(axis=1))

    best = differential_evolution(
        rmse,
        np.log(list(FACTORS.values())),
        x0=np.zeros(len(FACTORS)),
        popsize=4,
        maxiter=60,
        tol=0.003,
        seed=seed,
        polish=False,
        vectorized=True,
        updating="deferred",
    )
    return scaled_gains(airframe, best.x)
