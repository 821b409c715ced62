"""Labelled frames of simulated leaders. The labels are the phases that the leaders commanded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from quad_il.escort.features import leader_features
from quad_il.escort.history import History
from quad_il.escort.sightings import HALL_SETTINGS, watch_leaders
from quad_il.escort.tiers import TIERS, Tier
from quad_il.flight.telemetry import Sensing
from quad_il.learning.demonstrations import Demonstrations, joined

_FLIGHTS_AT_ONCE = 1024
_SWITCH_TICKS = 14  # every frame this soon after a switch is kept, since the errors are there
_KEPT_SHARE = 0.25  # of the other frames
_RESTART_CHANCE = 0.002  # a tick, of a history that begins in mid-flight, as after a long gap

# Real leaders come in more kinds than the tiers do: gentler ones, better and worse seen, slower
# to report, and over a floor that does not read zero.
_ANY_SENSOR = Sensing(noise=(0, 0.02), delay=(0, 0.2), loss=0.1, floor_reading=(-0.03, 0.1))
MOTION_CAPTURE = replace(_ANY_SENSOR, noise=(0, 0.001), delay=(0, 0.03), loss=0.01)
ANY_LEADER = Tier(_ANY_SENSOR, deceptive=True, unsteady=True, gusts=0.5, acceleration=(0.7, 5.0))
_MIXTURE: tuple[tuple[Tier, float], ...] = (
    (TIERS["realistic"], 0.48),
    (TIERS["hard"], 0.16),
    (TIERS["thesis"], 0.03),
    (replace(TIERS["thesis"], sensing=replace(_ANY_SENSOR, noise=(0, 0.005), delay=(0, 0))), 0.02),
    (replace(TIERS["thesis"], sensing=replace(MOTION_CAPTURE, period=0.1)), 0.01),
    (ANY_LEADER, 0.08),
    (replace(ANY_LEADER, sensing=MOTION_CAPTURE), 0.12),
    (replace(ANY_LEADER, sensing=replace(MOTION_CAPTURE, period=0.1)), 0.04),
    (replace(ANY_LEADER, sensing=replace(_ANY_SENSOR, noise=(0, 0.01), period=0.1)), 0.06),
)


def batches(mixture: Sequence[tuple[Tier, float]], flights: int) -> Iterator[tuple[Tier, int]]:
    for tier, share in mixture:
        wanted = max(round(share * flights), 1)
        for first in range(0, wanted, _FLIGHTS_AT_ONCE):
            yield tier, min(wanted - first, _FLIGHTS_AT_ONCE)


def gather_phases(flights: int, rng: np.random.Generator) -> Demonstrations:
    """Each label is a phase and the number of frames that it stands for."""
    return joined([_frames(*batch, rng) for batch in batches(_MIXTURE, flights)])


def _frames(tier: Tier, flights: int, rng: np.random.Generator) -> Demonstrations:
    history = History(HALL_SETTINGS.stale_after, flights)
    before, since_switch = np.full(flights, -1), np.zeros(flights, int)
    parts = []
    for now, leader, phase, is_on, _ in watch_leaders(tier, flights, rng):
        history.traces["bins"] *= rng.random(flights) > _RESTART_CHANCE
        history.update(now, leader)
        since_switch, before = (since_switch + 1) * (phase == before), phase
        chance = np.where(since_switch < _SWITCH_TICKS, 1.0, _KEPT_SHARE)
        kept = is_on & history.motions["known"] & (rng.random(flights) < chance)
        labels = np.column_stack([phase, 1 / chance]).astype(np.float32)
        parts.append(Demonstrations(leader_features(history, kept), labels[kept]))
    return joined(parts)
