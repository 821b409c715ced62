"""Tasks behind Gymnasium's interfaces. One policy flies all agents, for their mean reward."""

from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from quad_il.control.network import Floats
from quad_il.formats.errors import InputError
from quad_il.tasks.catalogue import make_task
from quad_il.tasks.task import Episodes, Task

Info = dict[str, Any]


def spaces(task: Task, *agents: int) -> tuple[Space[Any], Space[Any]]:
    """Of the observations and of the actions."""
    observations = Box(-np.inf, np.inf, (*agents, task.observation_size), np.float32)
    return observations, Box(-1, 1, (*agents, task.action_size), np.float32)


def _team_spaces(task: Task) -> tuple[Space[Any], Space[Any]]:
    return spaces(task, len(task.agents)) if len(task.agents) > 1 else spaces(task)


def _squeezed(array: Any) -> Any:
    """A lone agent has no axis."""
    return array[:, 0] if array.shape[1] == 1 else array


class TaskEnv(Env[Floats, Floats]):
    """Nothing is drawn, whatever `render_mode` a learning library asks for."""

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        self._episodes = Episodes(make_task(task, 1, options))
        self.observation_space, self.action_space = _team_spaces(self._episodes.task)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        observations, info = self._episodes.reset(self.np_random)
        return _squeezed(observations)[0], self._single(info)

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, Info]:
        actions = self._episodes.checked(action, self.action_space.shape)
        observations, rewards, terminated, truncated, info = self._episodes.step(actions)
        ending = bool(terminated[0]), bool(truncated[0])
        return _squeezed(observations)[0], float(rewards.mean()), *ending, self._single(info)

    @staticmethod
    def _single(info: Info) -> Info:
        return {key: _squeezed(values)[0] for key, values in info.items()}


class TaskVectorEnv(VectorEnv[Floats, Floats, Any]):
    """All environments are one batch. One that ends begins anew in its next step."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self, task: str, num_envs: int = 1, render_mode: str | None = None, **options: Any
    ) -> None:
        self._episodes, self.num_envs = Episodes(make_task(task, num_envs, options)), num_envs
        self.single_observation_space, self.single_action_space = _team_spaces(self._episodes.task)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        if options and "reset_mask" in options:
            raise InputError("'reset_mask' is not supported: an episode that ends resets itself.")
        super().reset(seed=seed)
        observations, info = self._episodes.reset(self.np_random)
        return _squeezed(observations), self._masked(info)

    def step(self, actions: Floats) -> tuple[Floats, Any, Any, Any, Info]:
        actions = self._episodes.checked(actions, self.action_space.shape)
        observations, rewards, terminated, truncated, info = self._episodes.step(actions)
        team = rewards.mean(axis=1, dtype=np.float64)
        if rewards.shape[1] > 1:
            info = {**info, "rewards": rewards}
        return _squeezed(observations), team, terminated, truncated, self._masked(info)

    def _masked(self, info: Info) -> Info:
        """Gymnasium pairs each key with a mask of the environments that have it."""
        masks = {f"_{key}": np.ones(self.num_envs, bool) for key in info}
        return {key: _squeezed(values) for key, values in info.items()} | masks
