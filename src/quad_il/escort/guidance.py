"""The velocity that each state asks for.

Around the leader the law is written in polar coordinates: distance and bearing are corrected
separately, so a follower changes sides by going around. It steers the follower's stopping point
against the leader's, both predicted to the present, which cancels the sensing delay and the lag
of the velocity loop.
"""

import math
from typing import Any

from quad_il.compute.compiling import kernel, law
from quad_il.escort.formation import COURSE_SPEED, course_trust
from quad_il.escort.machine import State
from quad_il.flight.references import Array
from quad_il.safety.limits import TOUCHDOWN_SPEED
from quad_il.safety.plane import (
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
GAIN = 2.0  # 1/s

_RADIAL_SPEED_MAX, _AROUND_SPEED_MAX = 0.8, 1.2  # m/s, relative to the leader
_VERTICAL_SPEED = 0.5  # m/s, of the landing's climb and descent
_TURN_RATE_MAX = 1.0  # rad/s
_DRIFT_SPEED_MAX = 0.2  # m/s, back to a spot that is being held
_SPOT_RADIUS = 0.05  # m
_HOMEWARD_SPEED = 0.6  # m/s
_SPACING_SPEED_MAX = 0.7  # m/s along a ring, to even it out


@law
def _circle(offset: complex, radius: float, around: float) -> complex:
    """Towards `radius` from the centre, while going `around` it at that many m/s."""
    outwards = within(GAIN * (radius - length(offset)), -_RADIAL_SPEED_MAX, _RADIAL_SPEED_MAX)
    return unit(offset) * complex(outwards, around)


@law
def _ring(leader: Any, offset: complex, place: Any, orbit_speed: float) -> complex:
    # The stopping point of a drone on the ring lies a little outside it.
    radius = math.hypot(length(place.goal), orbit_speed * VELOCITY_LAG)
    spacing = within(GAIN * place.turn * radius, -_SPACING_SPEED_MAX, _SPACING_SPEED_MAX)
    return leader.velocity + _circle(offset, radius, orbit_speed + spacing)


@law
def _trail(leader: Any, offset: complex, goal: complex) -> complex:
    speed, course, trust = length(leader.velocity), unit(leader.velocity), course_trust(leader)
    turn_rate = along(leader.acceleration, 1j * course) / max(speed, 4 * COURSE_SPEED)
    turn_rate = trust * within(turn_rate, -_TURN_RATE_MAX, _TURN_RATE_MAX)
    lead = complex(1.0, turn_rate * VELOCITY_LAG)  # turns a direction to where it soon will be
    swing = trust * GAIN * angle_from(offset, goal * lead) + turn_rate
    around = swing * min(length(offset), length(goal))
    around = within(around, -_AROUND_SPEED_MAX, _AROUND_SPEED_MAX)
    return leader.velocity * lead + _circle(offset, length(goal), around)


@law
def _guide(place: Any, leader: Any, own: Any) -> tuple[complex, float]:
    """The horizontal and the vertical velocity."""
    state, anchor = place.state, place.anchor
    offset = flat(own.stop) - (leader.place + leader.velocity * VELOCITY_LAG)
    hold = shortened((flat(anchor) - flat(own.stop)) * GAIN, _DRIFT_SPEED_MAX)
    to_anchor = within(GAIN * (anchor[2] - own.stop[2]), -_VERTICAL_SPEED, _VERTICAL_SPEED)
    level = leader.height + leader.climb * VELOCITY_LAG + place.above
    to_level = leader.climb + GAIN * (level - own.stop[2])
    to_level = max(to_level, GAIN * (LOWEST_SLOT - own.stop[2]))

    if state == State.TAKE_OFF:
        return hold, max(to_level, _VERTICAL_SPEED)
    if state == State.ORBIT or state == State.WATCH:
        return _ring(leader, offset, place, place.orbit_speed), to_level
    if state == State.TRAIL and place.is_ring:
        return _ring(leader, offset, place, 0.0), to_level
    if state == State.TRAIL:
        return _trail(leader, offset, place.goal), to_level
    if state == State.CLIMB:
        return _ring(leader, offset, place, 0.0), to_anchor
    if state == State.HOME:
        return shortened((place.goal - flat(own.stop)) * GAIN, _HOMEWARD_SPEED), to_anchor
    if state == State.DESCEND or state == State.LEAVE:
        # A drone that has been pushed off its spot takes the new one, and does not push back.
        put(anchor, flat(own.stop) + shortened(flat(anchor) - flat(own.stop), _SPOT_RADIUS), 0.0)
        return hold, -within(own.stop[2], TOUCHDOWN_SPEED, _VERTICAL_SPEED)
    if state == State.HOLD or state == State.STAY:
        return hold, to_anchor
    return 0j, 0.0


@kernel
def guide(velocities: Array, places: Any, leaders: Any, drones: Any) -> None:
    """From each follower's `PLACE`, its leader's `MOTION` and its own `ESTIMATE`."""
    for i in range(len(places)):
        horizontal, vertical = _guide(places[i], leaders[i], drones[i])
        put(velocities[i], horizontal, vertical)
