"""How controllers fare as speed, mass, wind, noise and delay change, one at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quad_il.control.policy import Policy
from quad_il.control.rollout import fly
from quad_il.evaluation.summary import markdown_table
from quad_il.evaluation.tracking import SETTLING_SHARE, position_error, rms
from quad_il.flight.airframe import Airframe
from quad_il.flight.conditions import Conditions
from quad_il.flight.shapes import figure_eight
from quad_il.flight.starts import perturbed_start

SECONDS = 20.0
USUAL_PERIOD = 5.5  # s, of the figure-eight
USUAL = Conditions(drag=0.25, noise=1, delay=0.01)

_LOG_EVERY = 10


class Case(NamedTuple):
    name: str
    period: float = USUAL_PERIOD
    conditions: Conditions = USUAL


def _changed(name: str, **change: float) -> Case:
    return Case(name, conditions=USUAL.model_copy(update=change))


CASES = [
    Case("usual"),
    *(Case(f"lap {period:g} s", period) for period in (15.0, 3.5, 2.8)),
    *(_changed(f"mass {change:+.0%}", mass_factor=1 + change) for change in (-0.3, 0.15, 0.3)),
    *(_changed(f"wind {speed} m/s", wind=speed) for speed in (3, 6)),
    *(_changed(f"noise x{factor}", noise=factor) for factor in (0, 3)),
    *(_changed(f"delay {delay} ms", delay=delay / 1000) for delay in (0, 20, 40)),
]


class Score(NamedTuple):
    case: str
    controller: str
    rmse_m: float  # settled, over the flights that did not crash
    crashes: int
    flights: int


def score(
    airframe: Airframe, case: Case, name: str, controller: str | Policy, count: int, seed: int
) -> Score:
    """Every controller gets the same perturbed starts."""
    rng, reference = np.random.default_rng(seed), figure_eight(period=case.period)
    pilot: dict[str, Any] = {"expert" if isinstance(controller, str) else "policy": controller}
    flights = fly(
        airframe,
        reference,
        SECONDS,
        count=count,
        start=perturbed_start(case.conditions.body(airframe), reference, count, rng),
        conditions=case.conditions,
        rng=rng,
        log_every=_LOG_EVERY,
        **pilot,
    )
    settled = position_error(flights)[flights.time >= SETTLING_SHARE * SECONDS]
    crashed = flights.crash > 0
    return Score(case.name, name, rms(settled[:, ~crashed]), int(crashed.sum()), count)


def as_markdown(scores: Sequence[Score]) -> str:
    """A row for each case and a column for each controller."""
    rows: dict[str, dict[str, str]] = {}
    for each in scores:
        error = f"{1000 * each.rmse_m:.1f}" if each.crashes < each.flights else "-"
        crashes = f" ({each.crashes} crashed)" if each.crashes else ""
        rows.setdefault(each.case, {"RMSE, mm": each.case})[each.controller] = error + crashes
    return markdown_table(list(rows.values()))
