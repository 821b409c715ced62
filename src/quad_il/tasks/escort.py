"""The escort: the very task on which `quad-il train follower` trains."""

import numpy as np
from pydantic import Field

from quad_il.control.network import Floats
from quad_il.escort.policy_follower import ACTIONS, POLICY_SPEED_MAX, follower_features
from quad_il.escort.settings import MAX_FOLLOWERS, TICK, drone_names
from quad_il.escort.task import EPISODE_TICKS, Experience, FollowerTask
from quad_il.flight.references import Array
from quad_il.formats.settings import Settings
from quad_il.safety.plane import Flags
from quad_il.tasks.task import Outcome


class EscortOptions(Settings):
    followers: int = Field(default=1, ge=1, le=MAX_FOLLOWERS)
    seconds: float = Field(default=EPISODE_TICKS * TICK, ge=TICK, le=3600, description="s")


class Escort:
    """The safety stage keeps the drones apart, so all flights run to the time limit together."""

    action_size = len(ACTIONS)

    def __init__(self, options: EscortOptions, flights: int) -> None:
        self.flights, self.episode_steps = flights, round(options.seconds / TICK)
        self.agents = drone_names(options.followers)[1:]
        self.observation_size = len(follower_features(options.followers))

    def reset(self, rng: np.random.Generator) -> Outcome:
        self._rng, self._task = rng, FollowerTask(self.flights, rng, len(self.agents))
        nothing = np.zeros(self._task.rows)
        return self._outcome(self._task.reset(), nothing, nothing > 0)

    def step(self, actions: Floats, restart: Flags) -> Outcome:
        if restart.all():
            return self.reset(self._rng)
        return self._outcome(*self._task.step(POLICY_SPEED_MAX * actions.reshape(-1, 3)))

    def _outcome(self, seen: Experience, rewards: Array, steered: Flags) -> Outcome:
        shape = self.flights, len(self.agents)
        extras = {"phase": seen.phase_true.reshape(shape), "steered": steered.reshape(shape)}
        observations = seen.features.reshape(*shape, -1)
        return Outcome(observations, rewards.reshape(shape), np.zeros(self.flights, bool), extras)
