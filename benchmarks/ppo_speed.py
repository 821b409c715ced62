"""CPU time to equal return: our PPO against stable-baselines3's, on the same task.

stable-baselines3 is no dependency of the package: install it in a venv of its own, with quad_il.
Both get one thread, the same batched flights, the same feature scaling, 2 x 256 tanh, and the
thesis's γ, λ, ε and linear decay. Evaluation is not timed. With `--tune`, every setting below is
tried on one seed; otherwise the best of them is run on three others.
"""

import sys
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from common import show
from quad_il.escort.networks import CompiledNetwork
from quad_il.escort.policy_follower import FOLLOWER_FEATURES
from quad_il.escort.task import EPISODE_TICKS, FollowerTask
from quad_il.learning.ppo import CLIP, DISCOUNT, HIDDEN, TRACE_DECAY, Ppo, Tuning

TARGET_RETURN = -75.0  # holding still scores about -390, and the shipped policy about -52
STEPS = 1_500_000  # over which the learning rate decays
TIME_LIMIT = 45.0 if "--tune" in sys.argv else 75.0  # CPU-s for a run
CHECK_EVERY = 40_000  # steps

# `horizon` turns our critic's guess into reward shaping, which has the same effect.
USUAL = {"flights": 32, "ticks": EPISODE_TICKS, "batch": 512, "epochs": 2, "rate": 1e-3}
PLAIN = [USUAL, {**USUAL, "flights": 128, "ticks": 32, "epochs": 3, "rate": 5e-4}]
SHAPED = [
    {**USUAL, "horizon": 60},
    {**USUAL, "horizon": 60, "epochs": 4, "rate": 5e-4},
    {**USUAL, "horizon": 60, "flights": 128, "ticks": 32},
    {**USUAL, "horizon": 60, "flights": 128, "ticks": 32, "epochs": 1, "rate": 2e-3},
]
BEST = SHAPED[3]


def mean_return(act):
    """Without exploration, on 64 fixed flights."""
    task = FollowerTask(64, np.random.default_rng(99))
    seen, total = task.reset(), 0.0
    for _ in range(EPISODE_TICKS):
        seen, reward, _ = task.step(act(seen.features))
        total += reward.mean()
    return total


class Race:
    """Times a learner until it reaches the target."""

    def __init__(self):
        self.seconds, self.best, self._checks = 0.0, -np.inf, 0
        self._resumed = time.process_time()

    def is_over(self, steps, make_actor):
        if steps < (self._checks + 1) * CHECK_EVERY:
            return False
        self.seconds += time.process_time() - self._resumed
        self.best = max(self.best, mean_return(make_actor()))
        self._checks, self._resumed = self._checks + 1, time.process_time()
        return self.best >= TARGET_RETURN or self.seconds > TIME_LIMIT


def race_ours(seed, tuning=None):
    race, tuning = Race(), tuning or Tuning()
    ppo = Ppo(seed, tuning)

    def make_actor():
        network = CompiledNetwork(ppo.network)
        return lambda features: network(features)[:, :3]

    for report in ppo.train(STEPS // (tuning.flights * EPISODE_TICKS)):
        if race.is_over(report.steps, make_actor):
            break
    return race


class Flights(VecEnv):
    """The batched task behind stable-baselines3's vector interface."""

    def __init__(self, flights, horizon, scaling, seed):
        self.task = FollowerTask(flights, np.random.default_rng([seed, 2]))
        self.horizon, self.scaling = horizon, scaling
        observations = gymnasium.spaces.Box(-np.inf, np.inf, (len(FOLLOWER_FEATURES),))
        super().__init__(flights, observations, gymnasium.spaces.Box(-5, 5, (3,)))

    def scaled(self, features):
        return (features - self.scaling.mean) / self.scaling.scale

    def reset(self):
        self.seen, self.ticks = self.task.reset(), 0
        return self.scaled(self.seen.features)

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        before = self.seen
        self.seen, reward, _ = self.task.step(self.actions)
        reward = reward + self.horizon * (before.miss - DISCOUNT * self.seen.miss)
        observations, self.ticks = self.scaled(self.seen.features), self.ticks + 1
        is_over, infos = self.ticks == EPISODE_TICKS, [{}] * self.num_envs
        if is_over:
            infos = [{"terminal_observation": o, "TimeLimit.truncated": True} for o in observations]
            observations = self.reset()
        return observations, reward / 10, np.full(self.num_envs, is_over), infos

    def get_attr(self, *_):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def race_theirs(seed, flights, ticks, batch, epochs, rate, horizon=0):
    race = Race()
    flown = Flights(flights, horizon, Ppo(seed).network.input_scaling, seed)
    model = PPO(
        "MlpPolicy",
        flown,
        learning_rate=lambda left: rate * left,
        n_steps=ticks,
        batch_size=batch,
        n_epochs=epochs,
        gamma=DISCOUNT,
        gae_lambda=TRACE_DECAY,
        clip_range=CLIP,
        policy_kwargs={"net_arch": list(HIDDEN), "log_std_init": np.log(Tuning.spread)},
        seed=seed,
        device="cpu",
    )

    def act(features):
        return model.predict(flown.scaled(features), deterministic=True)[0]

    class Watch(BaseCallback):
        def _on_step(self):
            return not race.is_over(self.num_timesteps - flights, lambda: act)

    model.learn(STEPS, Watch())
    return race


def main():
    torch.set_num_threads(1)
    list(Ppo(0, Tuning(flights=4)).train(1))  # compiles, and warms torch up
    if "--tune" in sys.argv:
        for setting in PLAIN + SHAPED:
            race = race_theirs(0, **setting)
            show(f"{setting}: CPU-s, best return", [race.seconds, race.best])
        return
    learners = {"ours": race_ours, "stable-baselines3": lambda seed: race_theirs(seed, **BEST)}
    for name, learner in learners.items():
        races = [learner(seed) for seed in (1, 2, 3)]
        show(f"{name}: CPU-s", [race.seconds for race in races])
        show(f"{name}: best return, target {TARGET_RETURN:g}", [race.best for race in races])


if __name__ == "__main__":
    main()
