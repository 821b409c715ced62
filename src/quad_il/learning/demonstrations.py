"""Flying under the β mixture, to gather states with the expert's labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quad_il.compute.records import to_array
from quad_il.control.network import Floats
from quad_il.control.policy import Policy
from quad_il.control.rollout import fly
from quad_il.flight import shapes
from quad_il.flight.airframe import Airframe
from quad_il.flight.references import Reference
from quad_il.flight.starts import perturbed_start
from quad_il.learning.recipe import Recipe


class Demonstrations(NamedTuple):
    features: Floats  # (samples, 42)
    labels: Floats  # (samples, 4): the expert's thrust and torque


def joined(parts: Sequence[Demonstrations]) -> Demonstrations:
    return Demonstrations(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def collect(
    airframe: Airframe, recipe: Recipe, policy: Policy | None, beta: float, rng: np.random.Generator
) -> Demonstrations:
    """One round's flights. The expert flies a step with probability `beta`, and labels them all."""
    groups: list[tuple[Reference, int]] = [(shapes.square(), recipe.flights)]
    if recipe.paths == "random":
        half = -(-recipe.flights // 2)
        groups = [(shapes.random_smooth(half, rng), half), (shapes.random_corners(half, rng), half)]

    parts = []
    for reference, count in groups:
        start = None
        if recipe.paths == "random":
            # Small perturbations teach precision, and large ones recovery.
            size = 1.3 * rng.random(count) ** 1.5
            start = perturbed_start(airframe.body, reference, count, rng, size)
        flights = fly(
            airframe,
            reference,
            recipe.flight_seconds,
            policy=policy,
            beta=beta,
            count=count,
            start=start,
            rate=recipe.rate,
            rng=rng,
            log_every=recipe.sample_every,
            log_features=True,
        )
        assert flights.features is not None
        kept = flights.in_flight & (flights.time[:, None] >= recipe.sample_from)
        parts.append(
            Demonstrations(flights.features[:, kept].T, to_array(flights.samples.label)[kept])
        )
    return joined(parts)
