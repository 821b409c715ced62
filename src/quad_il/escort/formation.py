"""Each follower's place in the formation.

Places go to followers so that the sum of the squared distances is least, and then no two that fly
straight to theirs in step can meet. That needs only positions, which every follower
hears, so all reach the same answer without a message between them, and close any gap.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.escort.machine import State
from quad_il.escort.settings import MAX_FOLLOWERS, EscortSettings
from quad_il.safety.plane import Flags, angle_from, length, unit, within

COURSE_SPEED = 0.05  # m/s; a slower leader has no direction of travel, and so no "behind"
_SWEEPS = {"line": 0.0, "wedge": 0.7}  # m further back for each metre aside

PLACE = np.dtype(
    [
        # What a follower is doing, and what it has been told.
        ("state", np.int64),
        ("spread", float),
        ("above", float),  # m
        ("orbit_speed", float),  # m/s
        ("anchor", float, 3),  # m, the point that its state holds
        # What follows from that.
        ("goal", complex),  # m, from the leader; on the way home, from the origin
        ("is_ring", bool),  # the goal counts only against the others' bearings
        ("turn", float),  # rad around the leader, from the follower to its goal
        ("disorder", float),  # m, the furthest that any follower is from its goal; 0 for one alone
    ],
    align=True,
)

_WORK = np.dtype(
    [
        ("count", np.int64),
        ("members", np.int64, MAX_FOLLOWERS),
        ("starts", complex, MAX_FOLLOWERS),
        ("slots", complex, MAX_FOLLOWERS),
        ("goals", complex, MAX_FOLLOWERS),  # by follower
        ("disorder", float),
        ("cost", float, 2**MAX_FOLLOWERS),
        ("last", np.int64, 2**MAX_FOLLOWERS),
    ]
)


class Team(NamedTuple):
    """Arrays of (flights, followers)."""

    places: Any  # m, x + iy, as last heard; NaN if never
    is_flying: Flags
    homes: Any  # m, where each took off; NaN if unknown


class _Shape(NamedTuple):
    ring: float  # m
    trail: float  # m
    gap: float  # m
    sweep: float


@law
def course_trust(leader: Any) -> float:
    """From 0 to 1: a course is followed only as far as it stands out from the noise."""
    excess = length(leader.velocity) / max(COURSE_SPEED, 3 * leader.velocity_noise) - 1
    return within(4 * excess, 0.0, 1.0)


@law
def _match(work: Any) -> None:
    """Exactly, by dynamic programming over the sets of slots that the first k members take."""
    everyone = (1 << work.count) - 1
    work.cost[0] = 0.0
    for taken in range(1, everyone + 1):
        k = -1
        for slot in range(work.count):
            k += taken >> slot & 1
        work.last[taken] = -1
        for slot in range(work.count):
            if taken >> slot & 1:
                way = work.slots[slot] - work.starts[k]
                cost = work.cost[taken ^ 1 << slot] + way.real**2 + way.imag**2
                if work.last[taken] < 0 or cost < work.cost[taken]:
                    work.cost[taken], work.last[taken] = cost, slot
    work.disorder = 0.0
    for k in range(work.count - 1, -1, -1):
        work.goals[work.members[k]] = goal = work.slots[work.last[everyone]]
        work.disorder = max(work.disorder, length(goal - work.starts[k]) * (work.count > 1))
        everyone ^= 1 << work.last[everyone]


@law
def _enlist(work: Any, follower: int, start: complex) -> None:
    work.members[work.count], work.starts[work.count] = follower, start
    work.count += 1


@law
def _lay_ring(work: Any, radius: float) -> None:
    """Evenly spaced, and turned so that the members' corrections add up to nothing."""
    first = -math.pi * (work.count - 1)
    for k in range(work.count):
        first += angle_from(1 + 0j, work.starts[k])
    for k in range(work.count):
        bearing = (first + 2 * math.pi * k) / work.count
        work.slots[k] = radius * complex(math.cos(bearing), math.sin(bearing))


@law
def _lay_rank(work: Any, course: complex, shape: _Shape, spread: float) -> None:
    for k in range(work.count):
        aside = (k - (work.count - 1) / 2) * shape.gap
        work.slots[k] = complex(-shape.trail - shape.sweep * abs(aside), aside) * course * spread


@law
def _detour(radius: float, offset: complex, obstacle: complex, clearance: float) -> float:
    """A ring bulges outwards around a drone that has come down on it."""
    if not abs(length(obstacle) - radius) < clearance:
        return radius
    near = within(2 - abs(angle_from(offset, obstacle)) * length(obstacle) / clearance, 0.0, 1.0)
    return radius + near * (length(obstacle) + clearance - radius)


@law
def _solve(work: Any, place: Any, leader: Any, team: Team, flight: int, shape: _Shape) -> bool:
    """Fill in `work.goals`, and say whether they lie on a ring."""
    work.count = 0
    for follower in range(team.places.shape[1]):
        seen = team.places[flight, follower]
        # One that is left out keeps its own bearing, or comes down where it is.
        if place.state == State.HOME:
            work.goals[follower] = seen
            if length(team.homes[flight, follower]) < math.inf:
                work.slots[work.count] = team.homes[flight, follower]
                _enlist(work, follower, seen)
        else:
            work.goals[follower] = unit(seen - leader.place) * shape.trail
            if team.is_flying[flight, follower]:
                _enlist(work, follower, seen - leader.place)

    has_course = team.places.shape[1] == 1 or course_trust(leader) > 0.5
    is_ring = place.state != State.HOME and not (place.state == State.TRAIL and has_course)
    if is_ring:
        is_close = place.state == State.ORBIT or place.state == State.WATCH
        _lay_ring(work, (shape.ring if is_close else shape.trail) * place.spread)
    elif place.state == State.TRAIL:
        _lay_rank(work, unit(leader.velocity), shape, place.spread)
    _match(work)
    return is_ring


@kernel
def _assign(places: Any, leaders: Any, team: Team, first: int, shape: _Shape, works: Any) -> None:
    work, is_ring = works[0], False
    for flight in range(len(places)):
        for k in range(places.shape[1]):
            place, leader = places[flight, k], leaders[flight, k]
            before = places[flight, max(k - 1, 0)]
            agrees = before.state == place.state and before.spread == place.spread
            if k == 0 or not (agrees and leaders[flight, k - 1].place == leader.place):
                is_ring = _solve(work, place, leader, team, flight, shape)
            offset = team.places[flight, first + k] - leader.place
            place.goal, place.is_ring, place.disorder = (
                work.goals[first + k],
                is_ring,
                work.disorder,
            )
            place.turn = angle_from(offset, place.goal) if length(offset) < math.inf else 0.0
            for other in range(team.places.shape[1] if is_ring else 0):
                if other != first + k and not team.is_flying[flight, other]:
                    obstacle = team.places[flight, other] - leader.place
                    radius = _detour(length(place.goal), offset, obstacle, shape.gap)
                    place.goal = unit(place.goal) * radius


class Formation:
    def __init__(self, settings: EscortSettings) -> None:
        sweep = _SWEEPS[settings.formation]
        self._shape = _Shape(settings.ring, settings.trail, settings.gap, sweep)
        self._work = np.zeros(1, _WORK)

    def assign(self, places: Any, leaders: Any, team: Team, first: int = 0) -> None:
        """Complete the `PLACE`s of the followers from `first` on, given the `MOTION` of its leader
        for each. Both are (flights, followers)."""
        _assign(places, leaders, team, first, self._shape, self._work)
