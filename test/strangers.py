"""Families of motions that no classifier is trained on, each a function of time from 0 to 1."""

import numpy as np

from quad_il.escort.calls import PAUSE, add_if_it_fits
from quad_il.escort.classifier import load_classifier
from quad_il.escort.machine import State
from quad_il.escort.settings import TICK
from quad_il.escort.sightings import HALL_SETTINGS
from quad_il.escort.signals import UNKNOWN, overspeed
from quad_il.escort.simulation import Crew, fly_escorts
from quad_il.escort.tiers import TIERS, random_plan
from quad_il.evaluation.swarm import entries


def _corners(*points):
    knots, points = np.linspace(0, 1, len(points) + 2), np.array([(0, 0, 0), *points, (0, 0, 0)])
    return lambda s: [np.interp(s, knots, axis) for axis in points.T]


def _sin(s, cycles):
    return np.sin(2 * np.pi * cycles * s) / 2


def _hump(s, cycles):
    return np.sin(np.pi * cycles * s) ** 2


FAMILIES = {
    "figure of eight": lambda s: (_sin(s, 1), _sin(s, 2) / 2, 0 * s),
    "helix": lambda s: (_sin(s, 2), _hump(s, 2), _hump(s, 1)),
    "pendulum": lambda s: (_sin(s, 2), 0 * s, 2 * _sin(s, 2) ** 2),
    "spiral": lambda s: (_sin(s, 3) * _hump(s, 1), _sin(s + 1 / 12, 3) * _hump(s, 1), 0 * s),
    "elbow": _corners((1, 0, 0), (1, 1, 0), (1, 0, 0)),
    "star": _corners((1, 0, 0), (0.2, -0.6, 0), (0.5, 0.35, 0), (0.8, -0.6, 0)),
    "triangle": _corners((1, 0, 0), (0.5, 0.87, 0)),
    "square": _corners((1, 0, 0), (1, 1, 0), (0, 1, 0)),
}


def stranger_calls(family):
    """An interlude that makes one of the family after each leg, of a gesture's size and tempo."""

    def call(route, rng):
        time = np.linspace(0, 1, round(rng.uniform(2, 5) / TICK))
        offsets = rng.uniform(0.2, 0.6) * np.column_stack(FAMILIES[family](time))
        smooth = HALL_SETTINGS.model_copy(update={"acceleration_max": np.inf})  # corners are cut
        offsets /= max(overspeed(offsets, smooth), 1)
        add_if_it_fits(route, HALL_SETTINGS, UNKNOWN, offsets, PAUSE, 2.0, rng)

    return call


def responses_to(family, flights, seed=0):
    """How many of the family's motions were made, and how many a follower acted on."""
    rng, tier = np.random.default_rng(seed), TIERS["realistic"]
    crew = Crew(load_classifier("gestures"))
    settings = crew.formation(HALL_SETTINGS.amended("test", repeats=0))
    call = stranger_calls(family)
    plans = [random_plan(tier, settings, np.zeros(3), rng, call) for _ in range(flights)]
    made = acted = 0
    for plan, log in zip(plans, fly_escorts(plans, crew, tier, settings, rng), strict=True):
        answers, is_there = entries(log, State.ACKNOWLEDGE), log.state[:, 0] != State.HOME
        for _, start, _, stop in plan.calls:
            if is_there[:start].all():
                made, acted = made + 1, acted + int(answers[start:stop].any())
    return made, acted
