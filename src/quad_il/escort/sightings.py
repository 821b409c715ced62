"""Leaders that fly alone, as a follower would see them: the data of training and benchmarks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quad_il.escort.settings import TICK, EscortSettings
from quad_il.escort.tiers import HALL, Interlude, Tier, random_plan
from quad_il.escort.world import World
from quad_il.flight.telemetry import Measurement
from quad_il.safety.plane import Codes, Flags

HALL_SETTINGS = EscortSettings(geofence=HALL)
_REST = 3.0  # s on the ground after a landing, about as long as a follower takes to come down


class Sighting(NamedTuple):
    now: float  # s
    leader: Measurement
    phase_true: Codes  # (flights,)
    is_on: Flags  # (flights,) false once a flight is over
    signal_true: Codes  # (flights,)


def watch_leaders(
    tier: Tier, flights: int, rng: np.random.Generator, interlude: Interlude | None = None
) -> Iterator[Sighting]:
    """Each tick of a batch of the tier's random flights."""
    plans = [random_plan(tier, HALL_SETTINGS, np.zeros(3), rng, interlude) for _ in range(flights)]
    world = World(plans, tier, HALL_SETTINGS, rng, alone=True)
    ticks_left = np.array([round(_REST / TICK) if plan.lands else 1 for plan in plans])
    while (ticks_left > 0).any():
        yield Sighting(world.now, world.sensed.of(0), world.phase, ticks_left > 0, world.signal)
        world.step()
        ticks_left -= world.leader_finished
