"""The benchmark's three tiers: how the leader flies, and how well it is seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from quad_il.escort.plans import LEADER_ACCELERATION, Plan, Route, still, travel
from quad_il.escort.settings import TICK, EscortSettings, Phase
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Sensing
from quad_il.formats.errors import InputError
from quad_il.safety.limits import FENCE_MARGIN, Geofence

DRAG = 0.3  # m/s² per m/s of airspeed
HALL = Geofence(x=(-15, 15), y=(-15, 15), ceiling=3)  # room for 8 s at 1.2 m/s

_HEIGHTS = (0.6, 1.8)  # m
_WAITS = (1.0, 2.5)  # s on the ground; a fixed wait would be a clock to read take-offs by
_TIGHTEST_TURN = 1.5  # m, a radius
_ATTEMPTS = 50
_SWAY_MAX = 0.35  # RMS, as a share of the speed
_SWAY_PERIODS = (1.0, 6.0)  # s

Interlude = Callable[[Route, np.random.Generator], None]
"""May add something of its own, such as a gesture, after each leg of a random flight."""


@dataclass(frozen=True)
class Tier:
    sensing: Sensing
    kinematic: bool = False  # the leader has no inertia, and flies the thesis's sequence
    deceptive: bool = False  # it also dips, cruises downwards and aborts landings
    unsteady: bool = False  # it also sways about its path, and chains moves, as real pilots do
    gusts: float = 0.0  # m/s RMS on each horizontal axis
    acceleration: tuple[float, float] = (LEADER_ACCELERATION, LEADER_ACCELERATION)  # m/s²


TIERS = {
    "thesis": Tier(Sensing(), kinematic=True),
    "realistic": Tier(Sensing(noise=(0.001, 0.01), delay=(0.02, 0.1), loss=0.05)),
    "hard": Tier(
        Sensing(noise=(0.03, 0.03), delay=(0.02, 0.1), loss=0.05, drift=0.005, dropouts=0.05),
        deceptive=True,
        gusts=1.0,
    ),
}


def random_plan(
    tier: Tier,
    settings: EscortSettings,
    mark: Array,
    rng: np.random.Generator,
    interlude: Interlude | None = None,
) -> Plan:
    """A flight of the tier that keeps to the settings' speeds and geofence."""
    if tier.kinematic:
        return _thesis_plan(settings, mark, rng)
    acceleration = min(rng.uniform(*tier.acceleration), settings.acceleration_max)
    route = Route(mark, acceleration, rng.uniform(*_WAITS))
    fastest_descent = min(1.0, settings.vertical_speed_max)
    _climb(route, settings, rng)
    hovers = rng.random() < 0.5
    sway = rng.uniform(0, _SWAY_MAX) if tier.unsteady else 0.0
    for _ in range(rng.integers(2, 7)):
        seconds = rng.uniform(1, 8)
        leg = still(seconds) if hovers else _random_move(route, tier, settings, seconds, rng)
        if tier.deceptive and rng.random() < 0.3:
            _add_dip(leg, rng)
        if tier.unsteady:
            _add_sway(leg, sway, settings, rng)
        route.add(Phase.HOVER if hovers else Phase.MOVE, leg)
        hovers = not hovers and not (tier.unsteady and rng.random() < 0.4)
        if interlude:
            interlude(route, rng)
        if tier.deceptive and rng.random() < 0.15:
            lowest = rng.uniform(0.3, max(route.position[2] - 0.2, 0.3))
            route.add(Phase.LAND, route.descent(rng.uniform(0.2, fastest_descent), lowest))
            _climb(route, settings, rng)
    if rng.random() < 0.8:
        route.add(Phase.LAND, route.descent(rng.uniform(0.2, fastest_descent)))
    elif hovers:
        route.add(Phase.HOVER, still(rng.uniform(1, 8)))
    return route.plan()


def _thesis_plan(settings: EscortSettings, mark: Array, rng: np.random.Generator) -> Plan:
    route = Route(mark, math.inf, rng.uniform(*_WAITS))
    height = min(rng.uniform(0.9, 1.1), _top(settings))
    route.add(Phase.MOVE, travel((0, 0, height), min(0.5, settings.vertical_speed_max)))
    route.add(Phase.HOVER, still(rng.uniform(3.5, 4.5)))
    route.add(
        Phase.MOVE, _random_move(route, TIERS["thesis"], settings, rng.uniform(3.5, 4.5), rng)
    )
    route.add(Phase.LAND, route.descent(height / rng.uniform(3.5, 4.5)))
    return route.plan(played=True)


def _top(settings: EscortSettings) -> float:
    return min(_HEIGHTS[1], settings.geofence.ceiling - 2 * FENCE_MARGIN)


def _climb(route: Route, settings: EscortSettings, rng: np.random.Generator) -> None:
    rise = max(min(rng.uniform(*_HEIGHTS), _top(settings)) - route.position[2], 0.3)
    speed = min(rng.uniform(0.3, 0.8), settings.vertical_speed_max)
    route.add(Phase.MOVE, travel((0, 0, rise), speed))


def _random_move(
    route: Route, tier: Tier, settings: EscortSettings, seconds: float, rng: np.random.Generator
) -> Array:
    """Drawn again until it leaves a follower room between it and the walls."""
    for attempt in range(_ATTEMPTS):
        speed = 0.5 if tier.kinematic else rng.uniform(0.1, 1.2)
        speed = min(speed, settings.leader_speed_max)
        distance = speed * seconds * (1 - attempt / _ATTEMPTS)
        is_curved = not tier.kinematic and rng.random() < 0.5
        turn = is_curved * rng.uniform(-1, 1) * distance / _TIGHTEST_TURN
        rise = 0.0
        if tier.deceptive and rng.random() < 0.4:
            goal = min(rng.uniform(*_HEIGHTS), _top(settings))
            rise = float(np.clip(goal - route.position[2], -0.7 * distance, 0.7 * distance))
        course = rng.uniform(-math.pi, math.pi)
        by = (distance * math.cos(course), distance * math.sin(course), rise)
        leg = travel(by, speed, turn)
        # Less is asked of later attempts, since braking may have carried the leader too far.
        room = FENCE_MARGIN + settings.ring * (1 - 0.8 * attempt / _ATTEMPTS)
        if settings.geofence.holds(route.preview(leg), room).all():
            return leg
    raise InputError(
        f"a random leader finds no room inside the geofence ({settings.geofence}). "
        "Widen 'geofence' in the settings, or give the leader a script."
    )


def _add_dip(leg: Array, rng: np.random.Generator) -> None:
    """Sink by 0.1 to 0.3 m and recover, within the same phase."""
    ticks = min(round(rng.uniform(1, 2) / TICK), len(leg))
    start = rng.integers(len(leg) - ticks + 1)
    cycle = np.sin(2 * math.pi * (np.arange(ticks) + 0.5) / ticks)
    depth = rng.uniform(0.1, 0.3) * min(ticks * TICK, 1.0)
    leg[start : start + ticks, 2] -= depth * math.pi / (ticks * TICK) * cycle


def _add_sway(leg: Array, share: float, settings: EscortSettings, rng: np.random.Generator) -> None:
    """Vary the velocity smoothly: by `share` of the speed, a little in a hover, less vertically."""
    time = np.arange(len(leg))[:, None, None] * TICK
    periods, shifts = rng.uniform(*_SWAY_PERIODS, (3, 2)), rng.random((3, 2))
    waves = np.sin(2 * math.pi * (time / periods + shifts)).sum(axis=2)
    speed = min(math.hypot(*leg[0]), 0.5 * settings.leader_speed_max)
    leg += waves * share * (speed + 0.08) * np.array([1, 1, 0.4])
