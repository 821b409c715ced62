"""Where a follower should be, from the true leader and its true phase. No follower sees this.

In a hover the slot is any point of the orbit's ring, and in a move the point at the trail
distance behind the leader's horizontal velocity. A leader that lands, or moves straight up, has
no "behind": the slot is then any point at the trail distance. All are level with the leader.
At a switch the slot slides to its new place, around the leader.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.escort.formation import COURSE_SPEED, PLACE, Formation, Team
from quad_il.escort.history import MOTION
from quad_il.escort.machine import State
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.flight.references import Array
from quad_il.safety.limits import GROUND_HEIGHT
from quad_il.safety.plane import Codes, along, angle_from, flat, length, shaped, unit

SLIDING_SHARE = 0.8  # of the follower's speed limit, over the ground

SLOT = np.dtype(
    [
        ("offset", complex),  # m, from the leader; of a ring, the point nearest to the follower
        ("error", float),  # m, the follower's horizontal distance to it
        ("phase", np.int64),
        ("since_switch", float),  # s since the phase changed, or the slot from ring to point
        ("is_point", bool),
        ("is_sliding", bool),
    ],
    align=True,
)


class SlotRule(NamedTuple):
    ring: float  # m
    trail: float  # m
    speed_max: float  # m/s, the follower's


@law
def _slide(
    offset: complex, goal: complex, leader_velocity: complex, speed: float, dt: float
) -> complex:
    """One step along a spiral to `goal`, at `speed` over the ground."""
    turn, widen = angle_from(offset, goal), length(goal) - length(offset)
    way = unit(offset) * complex(widen, turn * length(offset))
    carried = along(leader_velocity, unit(way))
    spare = max(carried**2 + speed**2 - length(leader_velocity) ** 2, 0.0)
    step = max(math.sqrt(spare) - carried, 0.0) * dt
    if step >= length(way):
        return goal
    share = step / length(way)
    swing = complex(math.cos(turn * share), math.sin(turn * share))
    return unit(offset) * swing * (length(offset) + widen * share)


@law
def _advance(
    slot: Any, leader: Array, follower: Array, phase: int, rule: SlotRule, dt: float
) -> None:
    offset, velocity = flat(follower) - flat(leader), flat(leader[3:])
    is_point = phase == Phase.MOVE and length(velocity) > COURSE_SPEED
    slot.since_switch += dt
    if phase != slot.phase or is_point != slot.is_point:
        slot.since_switch, slot.is_sliding = 0.0, True
    slot.phase, slot.is_point = phase, is_point

    if is_point:
        goal = -unit(velocity) * rule.trail
    else:
        slot.offset = unit(offset) * length(slot.offset)
        goal = unit(offset) * (rule.ring if phase == Phase.HOVER else rule.trail)
    if slot.is_sliding:
        slot.offset = _slide(slot.offset, goal, velocity, SLIDING_SHARE * rule.speed_max, dt)
        slot.is_sliding = slot.offset != goal
    else:
        slot.offset = goal
    slot.error = length(offset - slot.offset)


@kernel
def _follow(
    out: Any, slots: Any, motion: Array, phases: Codes, rule: SlotRule, elapsed: Array
) -> None:
    for row in range(len(out)):
        for i in range(len(slots)):
            leader, follower = motion[row, i, 0], motion[row, i, 1]
            _advance(slots[i], leader, follower, phases[row, i], rule, elapsed[row])
            out[row, i] = slots[i]


def true_places(motion: Array, phases: Codes, settings: EscortSettings) -> Any:
    """(rows, followers) `PLACE`s in a formation, from the motion (rows, drones, 13) of all.

    Unlike a lone follower's slot, they do not slide at a switch.
    """
    shape = len(motion), motion.shape[1] - 1
    places, leaders = np.zeros(shape, PLACE), np.zeros(shape, MOTION)
    by_phase = np.array([State.ORBIT, State.TRAIL, State.CLIMB, State.HOLD])
    places["state"], places["spread"] = by_phase[phases, None], 1.0
    place, velocity = (motion[..., k] + 1j * motion[..., k + 1].astype(float) for k in (0, 3))
    leaders["place"], leaders["velocity"] = place[:, :1], velocity[:, :1]
    is_flying, team = motion[:, 1:, 2] > GROUND_HEIGHT, place[:, 1:].copy()
    Formation(settings).assign(places, leaders, Team(team, is_flying, team))
    return places


class Slots:
    """The slots of `count` flights."""

    def __init__(self, rule: SlotRule, count: int = 1) -> None:
        self._rule = rule
        self._slots = np.zeros(count, SLOT)
        self._slots["offset"], self._slots["phase"] = -rule.trail, Phase.LAND

    def follow(self, motion: Array, phases: Codes, elapsed: Any) -> Any:
        """(rows, flights) `SLOT`s, from the motion (rows, flights, 2, 13) of leader and follower.

        `elapsed` is the time before each row.
        """
        shape = (len(motion), len(self._slots))
        out = np.empty(shape, SLOT)
        arrays = shaped(motion, *shape, 2, 13), shaped(phases, *shape, dtype=np.int64)
        _follow(out, self._slots, *arrays, self._rule, shaped(elapsed, len(motion)))
        return out
