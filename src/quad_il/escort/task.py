"""The follower's task for reinforcement learning: a batch of flights, a tick at a time."""

from typing import NamedTuple

import numpy as np

from quad_il.control.network import Floats
from quad_il.escort.classifier import Reading
from quad_il.escort.policy_follower import POLICY_SPEED_MAX, SteeredFollower, is_steered
from quad_il.escort.settings import SIGNALS, TICK, Phase
from quad_il.escort.sightings import HALL_SETTINGS
from quad_il.escort.slots import SlotRule, Slots, true_places
from quad_il.escort.teammates import mates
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
    """A row for each follower, flight by flight."""

    features: Floats
    phase_true: Codes
    knows_leader: Flags  # the features mean something
    miss: Array  # m, from the slot once the follower has coasted; for a critic only
    truth: Floats  # of the whole team, for a central critic; no columns for a lone follower


class _Placing(NamedTuple):
    """How each follower lies to its slot, horizontally."""

    error: Array  # m
    miss: Array  # m, once it has coasted
    is_ring: Flags


class FollowerTask:
    """The reward is minus the distance to the slot, and a little for not circling in a hover.

    Every point of the ring is a slot, so the distance alone would not make an orbit. In a team,
    a follower's slot is its place in the formation, which depends on where the others are.
    """

    def __init__(self, flights: int, rng: np.random.Generator, followers: int = 1) -> None:
        self.flights, self.rows, self._rng = flights, flights * followers, rng
        self.settings = HALL_SETTINGS.model_copy(update={"followers": followers})

    def reset(self) -> Experience:
        settings, rng = self.settings, self._rng
        tiers = [_LEADERS[flight % len(_LEADERS)] for flight in range(self.flights)]
        plans = [random_plan(tier, settings, np.zeros(3), rng) for tier in tiers]
        # Most other flights end before they land, so some of the thesis's are seen in noise too.
        exact = [tier.kinematic and rng.random() < _EXACT_SHARE for tier in tiers]
        self._world = World(plans, Tier(_SENSING), settings, rng, exact=exact)
        self._follower = SteeredFollower(settings, self.flights)
        self._slots = Slots(SlotRule(settings.ring, settings.trail, POLICY_SPEED_MAX), self.flights)
        return self._look(np.zeros(self.rows))

    def step(self, action: Floats) -> tuple[Experience, Array, Flags]:
        """What follows `action`, its reward, and whether it was flown."""
        world = self._world
        # The table that starts and stops the motors is told the truth; the policy is not.
        step = self._follower.act(action, Reading(self._phases, np.ones(self.rows)))
        world.step(step.request)

        x, y, z, vx, vy, vz = self._relative_motion().reshape(-1, 6).T
        coasted = x + 1j * y + _COASTING * (vx + 1j * vy)
        is_alone = self.settings.followers == 1
        placing = self._place_alone(coasted) if is_alone else self._place_in_team()
        around = (x * vy - y * vx) / np.hypot(x, y)
        wanted = self.settings.orbit_speed * (self._phases == Phase.HOVER)
        not_circling = np.abs(around - wanted) * placing.is_ring
        reward = -np.hypot(placing.error, z) - _TURNING_WEIGHT * not_circling
        miss = np.hypot(placing.miss, z + _COASTING * vz)
        return self._look(miss), reward, is_steered(step.state)

    def survey(self) -> Floats:
        """The features of one batch flown at random, from which a learner can take their scale."""
        self.reset()
        actions = self._rng.normal(0, 0.3, (EPISODE_TICKS, self.rows, 3))
        seen = [self.step(action)[0] for action in actions]
        return np.concatenate([each.features[each.knows_leader] for each in seen])

    @property
    def _phases(self) -> Codes:
        return np.repeat(self._world.phase, self.settings.followers)

    def _relative_motion(self) -> Array:
        """(flights, followers, 6): the true position and velocity, less the leader's."""
        motion = self._world.motion[..., :6]
        return motion[:, 1:] - motion[:, :1]

    def _place_alone(self, coasted: Array) -> _Placing:
        slot = self._slots.follow(self._world.motion[None], self._world.phase[None], TICK)[0]
        to_point, to_ring = abs(coasted - slot["offset"]), abs(coasted) - abs(slot["offset"])
        miss = np.where(slot["is_point"], to_point, to_ring)
        return _Placing(slot["error"], miss, ~slot["is_point"])

    def _place_in_team(self) -> _Placing:
        now = self._world.motion[..., :6]
        coasted = now.copy()
        coasted[..., :2] += _COASTING * now[..., 3:5]
        motion = np.concatenate([now, coasted])
        places = true_places(motion, np.tile(self._world.phase, 2), self.settings)
        offsets = (motion[:, 1:, :2] - motion[:, :1, :2]) @ np.array([1, 1j])
        error, miss = np.abs(offsets - places["goal"]).reshape(2, -1)
        return _Placing(error, miss, places["is_ring"][: self.flights].ravel())

    def _look(self, miss: Array) -> Experience:
        world, follower = self._world, self._follower
        follower.perceive(world.now, world.sensed.of(0), world.team)
        features, known = follower.features(), follower.knows_leader.copy()
        return Experience(features, self._phases, known, miss, self._truth(miss))

    def _truth(self, miss: Array) -> Floats:
        """The phase, and every follower's true motion and miss: its own, and then its mates'."""
        if self.settings.followers == 1:
            return np.empty((self.rows, 0), np.float32)
        x, y, z, vx, vy, vz = self._relative_motion().transpose(2, 0, 1)
        offsets, leader = x + 1j * y, self._world.motion[:, :1]
        to_polar = np.exp(-1j * np.angle(offsets))
        own, leaders = (vx + 1j * vy) * to_polar, (leader[..., 3] + 1j * leader[..., 4]) * to_polar
        columns = np.abs(offsets), z, own.real, own.imag, vz, leaders.real, leaders.imag
        each = np.stack([*columns, miss.reshape(x.shape)], axis=-1)
        team = each[np.arange(self.flights)[:, None, None], mates(offsets)]
        phases = np.eye(len(SIGNALS))[self._phases]
        parts = phases, each.reshape(self.rows, -1), team.reshape(self.rows, -1)
        return np.hstack(parts, dtype=np.float32)
