"""What a task is, and the episodes that every interface makes of one."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from quad_il.control.network import Floats
from quad_il.formats.errors import InputError
from quad_il.safety.plane import Flags

Extras = dict[str, NDArray[Any]]  # each (flights, agents, ...)


class Outcome(NamedTuple):
    observations: Floats  # (flights, agents, features)
    rewards: NDArray[np.floating]  # (flights, agents)
    crashed: Flags  # (flights,)
    extras: Extras


class Task(Protocol):
    """A batch of flights with the same agents. Every array that it returns is a new one."""

    flights: int
    agents: tuple[str, ...]
    observation_size: int
    action_size: int
    episode_steps: int

    def reset(self, rng: np.random.Generator) -> Outcome:
        """Begin every flight. From here on, all chance comes from `rng`."""

    def step(self, actions: Floats, restart: Flags) -> Outcome:
        """Fly (flights, agents, action) values in [-1, 1]. Those to `restart` begin anew."""


class Episodes:
    """Ends each flight at a crash or at the time limit, and restarts it in the step after."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._has_begun = False

    def reset(self, rng: np.random.Generator) -> tuple[Floats, Extras]:
        self._steps, self._has_begun = np.zeros(self.task.flights, int), True
        self._ended = np.zeros(self.task.flights, bool)
        first = self.task.reset(rng)
        return first.observations, first.extras

    def checked(self, actions: Any, shape: Any) -> Floats:
        """A user's actions, which must have `shape`, as `step` takes them."""
        try:
            array = np.asarray(actions, np.float32)
        except (TypeError, ValueError):
            raise InputError(f"the actions are not numbers of shape {shape}.") from None
        if array.shape != shape:
            raise InputError(f"the actions have shape {array.shape}, not {shape}.")
        if not np.isfinite(array).all():
            raise InputError("an action is a NaN or an infinity. Check the policy's weights.")
        return array.clip(-1, 1).reshape(self.task.flights, len(self.task.agents), -1)

    def step(self, actions: Floats) -> tuple[Floats, NDArray[np.floating], Flags, Flags, Extras]:
        """The observations, the rewards, who crashed, whose time ran out, and the extras."""
        if not self._has_begun:
            raise InputError("no episode is under way. Call `reset` first.")
        flies = ~self._ended
        observations, rewards, crashed, extras = self.task.step(actions, self._ended)
        self._steps = (self._steps + 1) * flies
        terminated, truncated = crashed & flies, self._steps >= self.task.episode_steps
        self._ended = terminated | truncated
        return observations, rewards * flies[:, None], terminated, truncated, extras
