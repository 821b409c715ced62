"""The flights of a recipe: those that gather demonstrations, and those that validate."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from quad_il.compute.records import from_array, to_array
from quad_il.control.rollout import Flights, fly
from quad_il.flight import shapes
from quad_il.flight.airframe import GRAVITY, Airframe
from quad_il.flight.dynamics import State
from quad_il.flight.references import Reference
from quad_il.flight.starts import hover_start, perturbed_start
from quad_il.flight.variation import Circumstances
from quad_il.learning.recipe import Recipe

VALIDATION_FLIGHTS = 64

_AGILE_VALIDATION_SECONDS = 20.0
_HEADROOM = np.array([[0.0], [0.0], [6.0], [0.0]])  # m, on z


class Exercise(NamedTuple):
    reference: Reference
    seconds: float
    drones: int
    start: State | None
    circumstances: Circumstances | None

    def fly(self, airframe: Airframe, **options: Any) -> Flights:
        return fly(
            airframe,
            self.reference,
            self.seconds,
            count=self.drones,
            start=self.start,
            conditions=self.circumstances,
            privileged=True,
            **options,
        )


def brisk_acceleration(airframe: Airframe) -> float:
    """m/s² RMS on each level axis, at which the peaks of a path take all the spare thrust."""
    spare = math.sqrt((airframe.thrust_max / airframe.weight) ** 2 - 1)
    return 0.4 * float(GRAVITY) * min(spare, 1.4)


def lessons(airframe: Airframe, recipe: Recipe, rng: np.random.Generator) -> list[Exercise]:
    """One round's flights."""
    exercises = []
    for reference, count in _paths(airframe, recipe, rng):
        truth = recipe.variation.draw(airframe, count, rng) if recipe.variation else None
        start = None
        if recipe.paths != "square":
            # Small perturbations teach precision, and large ones recovery.
            size = 1.3 * rng.random(count) ** 1.5
            start = perturbed_start(
                truth.body if truth else airframe.body, reference, count, rng, size
            )
        exercises.append(Exercise(reference, recipe.flight_seconds, count, start, truth))
    return exercises


def _paths(
    airframe: Airframe, recipe: Recipe, rng: np.random.Generator
) -> list[tuple[Reference, int]]:
    if recipe.paths == "square":
        return [(shapes.square(), recipe.flights)]
    if recipe.paths == "random":
        half = -(-recipe.flights // 2)
        return [(shapes.random_smooth(half, rng), half), (shapes.random_corners(half, rng), half)]

    eighth, brisk = -(-recipe.flights // 8), brisk_acceleration(airframe)
    # A student that has never seen the rotors saturate for long falls when they do.
    infeasible = shapes.random_smooth(eighth, rng, 3.0 * brisk, tempo=2.2)
    return [
        (shapes.random_smooth(2 * eighth, rng, 0.7 * brisk), 2 * eighth),
        (shapes.random_smooth(eighth, rng, 1.2 * brisk, tempo=2.0), eighth),
        (shapes.random_smooth(eighth, rng, 1.7 * brisk, tempo=3.3), eighth),
        (shapes.random_corners(2 * eighth, rng), 2 * eighth),
        (shapes.random_corners(eighth, rng, speed=4.0), eighth),
        (replace(infeasible, centre=infeasible.centre + _HEADROOM), eighth),
    ]


def examination(airframe: Airframe, recipe: Recipe, rng: np.random.Generator) -> Exercise:
    """The paper's square or, for agile paths, smooth ones within the airframe's reach.

    The first flight starts in hover, and the others from perturbed starts.
    """
    count = VALIDATION_FLIGHTS
    reference: Reference = shapes.square()
    seconds = shapes.SQUARE_SECONDS
    if recipe.paths == "agile":
        reference = shapes.random_smooth(count, rng, 0.5 * brisk_acceleration(airframe))
        seconds = _AGILE_VALIDATION_SECONDS
    truth = recipe.variation.draw(airframe, count, rng) if recipe.variation else None
    body = truth.body if truth else airframe.body
    starts = to_array(perturbed_start(body, reference, count, rng))
    starts[0] = to_array(hover_start(body, reference))[0]
    return Exercise(reference, seconds, count, from_array(State, starts), truth)
