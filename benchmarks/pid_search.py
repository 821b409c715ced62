"""Tunes the feed-forward PID for one trial, so that it is a fair baseline."""

import numpy as np

from quad_il.compute.records import map_fields
from quad_il.control.feed_forward_pid import derive_feed_forward_gains
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import position_error
from quad_il.flight.geometry import Vec3
from quad_il.flight.references import setpoint_at
from quad_il.flight.starts import hover_start

GENERATIONS, CANDIDATES, ELITE, DRONES = 40, 32, 8, 16
# The search multiplies each of these derived gains by a factor.
FACTORS = [
    "position", "velocity", "attitude", "rate", "rate_derivative", "feed_forward",
    "level_integral", "vertical_integral", "approach_speed_max", "horizontal_acceleration_max",
    "vertical_acceleration_max", "rate_max", "torque_max",
]  # fmt: skip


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
    """The gains with the least settled RMSE on `reference`, by the cross-entropy method.

    A generation is one batch. Each draws new drones, so that the gains suit the whole range.
    """
    rng = np.random.default_rng(seed)

    def mean_squares(exponents, drones=DRONES):
        truth = variation.draw(airframe, 1000, rng)
        # Light drones with a long delay oscillate first, and a small sample would miss them.
        order = np.argsort(truth.delay / 0.03 - truth.body.mass / airframe.mass)
        chosen = np.tile(order[np.linspace(0, 999, drones, dtype=int)], len(exponents))
        repeated = map_fields(lambda x: x[chosen] if np.ndim(x) else x, truth)
        flights = fly(
            airframe,
            reference,
            seconds,
            expert="pid_ff",
            gains=scaled_gains(airframe, np.repeat(exponents.T, drones, axis=1)),
            count=len(chosen),
            start=flying_start(repeated.body, reference),
            conditions=repeated,
            rng=rng,
            log_every=20,
            threads=1,
        )
        squared = (position_error(flights)[len(flights.time) // 4 :] ** 2).mean(axis=0)
        squared[flights.crash > 0] = 100.0
        return squared.reshape(-1, drones).mean(axis=1)

    means, covariance = [np.zeros(len(FACTORS))], 0.3**2 * np.eye(len(FACTORS))
    for _ in range(GENERATIONS):
        exponents = rng.multivariate_normal(means[-1], covariance, CANDIDATES, method="cholesky")
        steps = exponents[np.argsort(mean_squares(exponents))[:ELITE]] - means[-1]
        means.append(means[-1] + steps.mean(axis=0))
        covariance = 0.8 * covariance + 0.2 * steps.T @ steps / ELITE
    # The search ends at the edge of stability, so a large sample picks among its steps.
    finalists = np.array(means[::2])
    return scaled_gains(airframe, finalists[mean_squares(finalists, 256).argmin()])
