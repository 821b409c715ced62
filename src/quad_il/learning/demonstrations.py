"""Flying under the β mixture, to gather states with the expert's labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quad_il.compute.records import to_array
from quad_il.control.experts import Expert
from quad_il.control.network import Floats
from quad_il.control.policy import Policy
from quad_il.flight.airframe import Airframe
from quad_il.learning.recipe import Recipe
from quad_il.learning.syllabus import lessons


class Demonstrations(NamedTuple):
    features: Floats  # (samples, features)
    labels: Floats  # (samples, 4): the expert's thrust and torque


def joined(parts: Sequence[Demonstrations]) -> Demonstrations:
    return Demonstrations(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def collect(
    airframe: Airframe,
    recipe: Recipe,
    policy: Policy | None,
    beta: float,
    rng: np.random.Generator,
    expert: Expert | None = None,
) -> Demonstrations:
    """One round's flights. The expert flies a step with probability `beta`, and labels them all."""
    expert = expert or recipe.expert
    parts = []
    for lesson in lessons(airframe, recipe, rng):
        flights = lesson.fly(
            airframe,
            expert=expert,
            policy=policy,
            beta=beta,
            rate=recipe.rate,
            rng=rng,
            log_every=recipe.sample_every,
            log_features=True,
            layout=recipe.layout_for(expert),
        )
        assert flights.features is not None
        kept = flights.in_flight & (flights.time[:, None] >= recipe.sample_from)
        parts.append(
            Demonstrations(flights.features[:, kept].T, to_array(flights.samples.label)[kept])
        )
    return joined(parts)
