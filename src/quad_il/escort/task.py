"""The follower's task for reinforcement learning: a batch of flights, a tick at a time."""

from typing import NamedTuple

import numpy as np

from quad_il.control.network import Floats
from quad_il.escort.classifier import Reading
from quad_il.escort.policy_follower import POLICY_SPEED_MAX, SteeredFollower, is_steered
from quad_il.escort.settings import TICK, Phase
from quad_il.escort.sightings import HALL_SETTINGS
from quad_il.escort.slots import SlotRule, Slots
from quad_il.escort.tiers import TIERS, Tier, random_plan
from quad_il.escort.world import World
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Sensing
from quad_il.safety.plane import Codes, Flags

EPISODE_TICKS = 320  # 16 s, which hold the thesis's whole sequence
_COASTING = 0.3  # s, about the lag from a request to the velocity
_TURNING_WEIGHT = 0.6  # m for each m/s off the wanted speed around the leader

# Half the leaders are the thesis's. Sensing ranges from exact to that of the hard tier.
_LEADERS = (TIERS["thesis"], TIERS["realistic"], TIERS["thesis"], TIERS["hard"])
_EXACT_SHARE = 0.7
_SENSING = Sensing(
    noise=(0.001, 0.035), delay=(0.02, 0.1), loss=0.05, dropouts=0.02, floor_reading=(0, 0.07)
)


class Experience(NamedTuple):
    features: Floats  # (flights, features)
    phase_true: Codes  # (flights,)
    knows_leader: Flags  # (flights,) the features mean something
    miss: Array  # (flights,) m, from the slot once the follower has coasted; for a critic only


class FollowerTask:
    """The reward is minus the distance to the slot, and a little for not circling in a hover.

    Every point of the ring is a slot, so the distance alone would not make an orbit.
    """

    def __init__(self, flights: int, rng: np.random.Generator) -> None:
        self.flights, self._rng = flights, rng

    def reset(self) -> Experience:
        settings, rng = HALL_SETTINGS, self._rng
        tiers = [_LEADERS[flight % len(_LEADERS)] for flight in range(self.flights)]
        plans = [random_plan(tier, settings, np.zeros(3), rng) for tier in tiers]
        # Most other flights end before they land, so some of the thesis's are seen in noise too.
        exact = [tier.kinematic and rng.random() < _EXACT_SHARE for tier in tiers]
        self._world = World(plans, Tier(_SENSING), settings, rng, exact=exact)
        self._follower = SteeredFollower(settings, self.flights)
        self._slots = Slots(SlotRule(settings.ring, settings.trail, POLICY_SPEED_MAX), self.flights)
        return self._look(np.zeros(self.flights))

    def step(self, action: Floats) -> tuple[Experience, Array, Flags]:
        """What follows `action`, its reward, and whether it was flown."""
        world = self._world
        # The table that starts and stops the motors is told the truth; the policy is not.
        told = Reading(world.phase, np.ones(self.flights))
        step = self._follower.act(action, world.sensed.of(1), told)
        world.step(step.request)

        slot = self._slots.follow(world.motion[None], world.phase[None], TICK)[0]
        relative = world.motion[:, 1] - world.motion[:, 0]
        x, y, z, vx, vy, vz = relative[:, :6].T
        around = (x * vy - y * vx) / np.hypot(x, y)
        wanted = HALL_SETTINGS.orbit_speed * (world.phase == Phase.HOVER)
        not_circling = np.abs(around - wanted) * ~slot["is_point"]
        reward = -np.hypot(slot["error"], z) - _TURNING_WEIGHT * not_circling

        coasted = x + 1j * y + _COASTING * (vx + 1j * vy)
        to_point, to_ring = abs(coasted - slot["offset"]), abs(coasted) - abs(slot["offset"])
        miss = np.hypot(np.where(slot["is_point"], to_point, to_ring), z + _COASTING * vz)
        return self._look(miss), reward, is_steered(step.state)

    def survey(self) -> Floats:
        """The features of one batch flown at random, from which a learner can take their scale."""
        self.reset()
        actions = self._rng.normal(0, 0.3, (EPISODE_TICKS, self.flights, 3))
        seen = [self.step(action)[0] for action in actions]
        return np.concatenate([each.features[each.knows_leader] for each in seen])

    def _look(self, miss: Array) -> Experience:
        world, follower = self._world, self._follower
        follower.perceive(world.now, world.sensed.of(0), world.sensed.of(1))
        return Experience(follower.features(), world.phase, follower.knows_leader.copy(), miss)
