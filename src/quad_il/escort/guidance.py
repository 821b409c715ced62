"""The velocity that each state asks for.

Around the leader the law is written in polar coordinates: distance and bearing are corrected
separately, so a follower changes sides by going around. It steers the follower's stopping point
against the leader's, both predicted to the present, which cancels the sensing delay and the lag
of the velocity loop.
"""

import math
from typing import Any, NamedTuple

from quad_il.compute.compiling import kernel, law
from quad_il.escort.machine import State
from quad_il.flight.references import Array
from quad_il.safety.limits import TOUCHDOWN_SPEED
from quad_il.safety.plane import (
    Codes,
    along,
    angle_from,
    flat,
    length,
    put,
    shortened,
    unit,
    within,
)
from quad_il.safety.reckoning import VELOCITY_LAG

LOWEST_SLOT = 0.3  # m
COURSE_SPEED = 0.05  # m/s; a slower leader has no direction of travel, and so no "behind"

_GAIN = 2.0  # 1/s
_RADIAL_SPEED_MAX, _AROUND_SPEED_MAX = 0.8, 1.2  # m/s, relative to the leader
_VERTICAL_SPEED = 0.5  # m/s, of the landing's climb and descent
_TURN_RATE_MAX = 1.0  # rad/s
_DRIFT_SPEED_MAX = 0.2  # m/s, back to a spot that is being held


class Formation(NamedTuple):
    ring: float  # m
    orbit_speed: float  # m/s
    trail: float  # m


@law
def _circle(offset: complex, radius: float, around: float) -> complex:
    """Towards `radius` from the centre, while going `around` it at that many m/s."""
    outwards = within(_GAIN * (radius - length(offset)), -_RADIAL_SPEED_MAX, _RADIAL_SPEED_MAX)
    return unit(offset) * complex(outwards, around)


@law
def _trail(leader: Any, offset: complex, distance: float) -> complex:
    speed = length(leader.velocity)
    course = unit(leader.velocity)
    # A course is followed only as far as it stands out from the noise.
    trust = within(speed / max(COURSE_SPEED, 3 * leader.velocity_noise) - 1, 0.0, 1.0)
    trust = min(4 * trust, 1.0)
    turn_rate = along(leader.acceleration, 1j * course) / max(speed, 4 * COURSE_SPEED)
    turn_rate = trust * within(turn_rate, -_TURN_RATE_MAX, _TURN_RATE_MAX)
    lead = complex(1.0, turn_rate * VELOCITY_LAG)  # turns a direction to where it soon will be
    swing = trust * _GAIN * angle_from(offset, -course * lead) + turn_rate
    around = within(swing * min(length(offset), distance), -_AROUND_SPEED_MAX, _AROUND_SPEED_MAX)
    return leader.velocity * lead + _circle(offset, distance, around)


@law
def _guide(
    state: int, leader: Any, own: Any, anchor: Array, formation: Formation
) -> tuple[complex, float]:
    """The horizontal and the vertical velocity. `anchor` is the point that a state holds."""
    offset = flat(own.stop) - (leader.place + leader.velocity * VELOCITY_LAG)
    hold = shortened((flat(anchor) - flat(own.stop)) * _GAIN, _DRIFT_SPEED_MAX)
    to_anchor = within(_GAIN * (anchor[2] - own.stop[2]), -_VERTICAL_SPEED, _VERTICAL_SPEED)
    level = leader.height + leader.climb * VELOCITY_LAG
    to_level = leader.climb + _GAIN * (level - own.stop[2])
    to_level = max(to_level, _GAIN * (LOWEST_SLOT - own.stop[2]))

    if state == State.TAKE_OFF:
        return hold, max(to_level, _VERTICAL_SPEED)
    if state == State.ORBIT:
        # The stopping point of a drone on the ring lies a little outside it.
        radius = math.hypot(formation.ring, formation.orbit_speed * VELOCITY_LAG)
        return leader.velocity + _circle(offset, radius, formation.orbit_speed), to_level
    if state == State.TRAIL:
        return _trail(leader, offset, formation.trail), to_level
    if state == State.CLIMB:
        return leader.velocity + _circle(offset, formation.trail, 0.0), to_anchor
    if state == State.DESCEND:
        return hold, -within(own.stop[2], TOUCHDOWN_SPEED, _VERTICAL_SPEED)
    if state == State.HOLD:
        return hold, to_anchor
    return 0j, 0.0


@kernel
def guide(
    velocities: Array,
    states: Codes,
    leaders: Any,
    drones: Any,
    anchors: Array,
    formation: Formation,
) -> None:
    for i in range(len(states)):
        horizontal, vertical = _guide(states[i], leaders[i], drones[i], anchors[i], formation)
        put(velocities[i], horizontal, vertical)
