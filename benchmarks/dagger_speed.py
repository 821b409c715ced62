"""CPU time to a policy within 5% of the expert's RMSE: our DAgger against `imitation`'s.

imitation is no dependency of the package: install it in a venv of its own, with quad_il. Both get
one thread, the paper's airframe, features and PID, and the compiled simulator. imitation is given
our scaling of inputs and outputs, and may use our optimiser. After each round a policy flies 256
unseen flights of the Tracking task, untimed, and must not crash. Imports are not timed either.
With `--tune`, every setting below is tried on one seed; otherwise the best are run on five others.
"""

import sys
import tempfile
import time
from typing import NamedTuple

import datasets
import gymnasium
import numpy as np
import torch
from imitation.algorithms import bc, dagger
from imitation.util import logger
from pytorch_optimizer import SOAP
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from common import show
from quad_il.escort.networks import CompiledNetwork
from quad_il.evaluation.tracking import SETTLING_SHARE, rms
from quad_il.flight.airframe import load_airframe
from quad_il.learning.dagger import Dagger
from quad_il.learning.recipe import load_recipe
from quad_il.tasks.catalogue import make_task
from quad_il.tasks.task import Episodes

TOLERANCE = 1.05
TIME_LIMIT = 40.0  # CPU-s for a run
AIRFRAME, RECIPE = load_airframe("paper"), load_recipe("fast")
EXAM = make_task("Tracking", 256, {})


class Setting(NamedTuple):
    """imitation's."""

    hidden: tuple
    flights: int  # a round
    updates: int  # a round
    rate: float = 1e-2
    batch: int = 128
    seconds: float = 1.0  # a flight
    optimiser: type = SOAP


ADAM = torch.optim.Adam
SETTINGS = [
    Setting(RECIPE.hidden, 64, 200),
    Setting(RECIPE.hidden, 32, 300),
    Setting((64, 64), 32, 300, rate=3e-3, optimiser=ADAM),
    Setting((64, 64), 32, 300, rate=3e-3),
    Setting((64, 64), 16, 100),
    Setting((64, 64), 32, 100, seconds=0.5),
    Setting((64,), 16, 200, batch=64),
    Setting((64,), 16, 300, batch=64, optimiser=ADAM),
    Setting((32,), 32, 100),
    Setting((32,), 24, 60, rate=3e-2),
    Setting((), 16, 100, rate=3e-2),
    Setting((), 16, 200, rate=3e-2, batch=64, optimiser=ADAM),
    Setting((), 16, 200),
]
SMALL = {"hidden": (64,), "flights": 128, "updates": 150, "batch_size": 128, "optimiser": "adam"}
RACES = {
    "the paper's network, our default recipe": ({}, SETTINGS[0]),
    "any network, both tuned": (SMALL, SETTINGS[-1]),
}


def exam_rmse(act):
    """m, settled, or infinity after any crash. `act` takes the observations and the advice."""
    outcome, errors = EXAM.reset(np.random.default_rng(99)), []
    for _ in range(EXAM.episode_steps):
        actions = act(outcome.observations[:, 0], outcome.extras["expert_action"][:, 0])
        outcome = EXAM.step(actions.clip(-1, 1)[:, None], outcome.crashed)
        errors.append(outcome.extras["error"])
        if outcome.crashed.any():
            return np.inf
    return rms(np.array(errors[round(SETTLING_SHARE * len(errors)) :]))


def race(rounds):
    """The CPU-s and the RMSE over the expert's, of the first round that is good enough."""
    expert, seconds = exam_rmse(lambda seen, advice: advice), 0.0
    resumed = time.process_time()
    for act in rounds:
        seconds += time.process_time() - resumed
        ratio = exam_rmse(act) / expert
        if ratio <= TOLERANCE or seconds > TIME_LIMIT:
            break
        resumed = time.process_time()
    return seconds, ratio


def our_rounds(seed, **changes):
    """The default recipe with `changes`. Its own validation flights are timed too."""
    learner = Dagger(AIRFRAME, RECIPE.model_copy(update=changes), seed=seed)
    for _ in range(RECIPE.rounds):
        list(learner.run_round())
        network = CompiledNetwork(learner.latest.network)
        yield lambda seen, _, network=network: (network(seen) - EXAM.hover) / EXAM.authority


class Flights(VecEnv):
    """The Tracking task behind stable-baselines3's vector interface, in standardised units."""

    def __init__(self, flights, seconds, network, rng):
        self.episodes, self.rng = (
            Episodes(make_task("Tracking", flights, {"seconds": seconds})),
            rng,
        )
        self.inputs, self.outputs = network.input_scaling, network.output_scaling
        observations = gymnasium.spaces.Box(-np.inf, np.inf, (EXAM.observation_size,))
        super().__init__(flights, observations, gymnasium.spaces.Box(-100, 100, (4,)))

    def scaled(self, seen):
        return (seen - self.inputs.mean) / self.inputs.scale

    def unscaled(self, actions):
        return (actions * self.outputs.scale + self.outputs.mean - EXAM.hover) / EXAM.authority

    def advice(self):
        wrench = self.extras["expert_action"][:, 0] * EXAM.authority + EXAM.hover
        return (wrench - self.outputs.mean) / self.outputs.scale

    def reset(self):
        seen, self.extras = self.episodes.reset(self.rng)
        return self.scaled(seen[:, 0])

    def step_async(self, actions):
        self.actions = self.unscaled(actions).clip(-1, 1)[:, None]

    def step_wait(self):
        """A flight restarts a step late, so an episode's first sample is the last one's end."""
        seen, rewards, crashed, timed_out, self.extras = self.episodes.step(self.actions)
        seen, ended = self.scaled(seen[:, 0]), crashed | timed_out
        infos = [{"terminal_observation": s} if e else {} for s, e in zip(seen, ended, strict=True)]
        return seen, rewards[:, 0], ended, infos

    def get_attr(self, *_):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


class Expert(BasePolicy):
    def __init__(self, flown):
        super().__init__(flown.observation_space, flown.action_space)
        self.flown = flown

    def predict(self, *_, **__):
        return self.flown.advice(), None

    _predict = predict


def their_rounds(seed, network, setting):
    hidden, flights, updates, rate, batch, seconds, optimiser = setting
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    flown = Flights(flights, seconds, network, rng)
    spaces = {"observation_space": flown.observation_space, "action_space": flown.action_space}
    policy = ActorCriticPolicy(
        **spaces, lr_schedule=lambda _: rate, net_arch={"pi": [*hidden], "vf": []}, log_std_init=-2
    )
    with tempfile.TemporaryDirectory() as folder:
        common = {"rng": rng, "custom_logger": logger.configure(folder, [])}
        cloning = bc.BC(
            **spaces,
            **common,
            policy=policy,
            batch_size=batch,
            optimizer_cls=optimiser,
            optimizer_kwargs={"lr": rate},
            ent_weight=0,
            device="cpu",
        )
        trainer = dagger.SimpleDAggerTrainer(
            **common,
            venv=flown,
            scratch_dir=folder,
            expert_policy=Expert(flown),
            bc_trainer=cloning,
            beta_schedule=dagger.ExponentialBetaSchedule(RECIPE.beta_decay),
        )
        training = {"n_batches": updates, "log_rollouts_venv": None, "progress_bar": False}
        while True:
            trainer.train(1, rollout_round_min_episodes=flights, bc_train_kwargs=training)
            yield lambda seen, _: flown.unscaled(
                policy.predict(flown.scaled(seen), deterministic=True)[0]
            )


def main():
    torch.set_num_threads(1)
    datasets.disable_progress_bars()
    warm = Dagger(AIRFRAME, RECIPE)  # compiles, warms torch up and fits the scaling
    list(warm.run_round())
    network = warm.latest.network
    next(their_rounds(0, network, Setting((), 4, 2)))
    if "--tune" in sys.argv:
        for setting in SETTINGS:
            show(f"{setting}: CPU-s, ratio", race(their_rounds(0, network, setting)))
        return
    for title, (changes, setting) in RACES.items():
        pairs = [
            (race(our_rounds(seed, **changes)), race(their_rounds(seed, network, setting)))
            for seed in range(1, 6)
        ]
        ours, theirs = np.transpose(pairs, (1, 2, 0))
        print(title)
        for name, (seconds, ratios) in {"ours": ours, "imitation": theirs}.items():
            show(f"  {name}: CPU-s", seconds)
            show(f"  {name}: RMSE over the expert's", ratios, ".3f")
        show("  imitation's median time over ours", [np.median(theirs[0]) / np.median(ours[0])])


if __name__ == "__main__":
    main()
