"""Tasks behind PettingZoo's parallel interface."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from pettingzoo import ParallelEnv

from quad_il.control.network import Floats
from quad_il.envs.gym import Info, spaces
from quad_il.formats.errors import InputError
from quad_il.tasks.catalogue import make_task
from quad_il.tasks.task import Episodes


class TaskParallelEnv(ParallelEnv[str, Floats, Floats]):
    """All agents begin and end an episode together. Nothing is drawn, in any `render_mode`."""

    render_mode = None

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        flown = make_task(task, 1, options)
        self.metadata = {
            "name": f"{task.lower()}_v0",
            "render_modes": [],
            "is_parallelizable": True,
        }
        self.possible_agents = list(flown.agents)
        self.agents: list[str] = []
        self.state_space = Box(-np.inf, np.inf, (len(flown.agents) * flown.observation_size,))
        self._spaces = {agent: spaces(flown) for agent in flown.agents}
        self._episodes, self._rng = Episodes(flown), np.random.default_rng()

    def observation_space(self, agent: str) -> Space[Any]:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Space[Any]:
        return self._spaces[agent][1]

    def state(self) -> Floats:
        """Every agent's observation in turn, for a central critic."""
        return self._observations.flatten()

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[Info, Info]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents = self.possible_agents.copy()
        self._observations, info = self._episodes.reset(self._rng)
        return self._by_agent(self._observations.copy()), self._infos(info)

    def step(self, actions: dict[str, Floats]) -> tuple[Info, Info, Info, Info, Info]:
        if not self.agents:
            raise InputError("no episode is under way. Call `reset` first.")
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise InputError(f"there is no action for {', '.join(missing)}. Give one for each.")
        shape = len(self.agents), self._episodes.task.action_size
        checked = self._episodes.checked([actions[agent] for agent in self.agents], shape)
        self._observations, rewards, terminated, truncated, info = self._episodes.step(checked)
        if terminated[0] or truncated[0]:
            self.agents = []
        return (
            self._by_agent(self._observations.copy()),
            self._by_agent(rewards.tolist()),
            dict.fromkeys(self.possible_agents, bool(terminated[0])),
            dict.fromkeys(self.possible_agents, bool(truncated[0])),
            self._infos(info),
        )

    def _by_agent(self, values: Any) -> Info:
        return dict(zip(self.possible_agents, values[0], strict=True))

    def _infos(self, info: Info) -> Info:
        return {
            agent: {key: values[0, index] for key, values in info.items()}
            for index, agent in enumerate(self.possible_agents)
        }


def parallel_env(task: str, **options: Any) -> TaskParallelEnv:
    """The PettingZoo environment of a task, such as `parallel_env("Escort", followers=4)`."""
    return TaskParallelEnv(task, **options)
