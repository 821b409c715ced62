"""PPO (Schulman et al., 2017) with the thesis's second head, which learns the leader's phase."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from quad_il.control.network import Floats, Layer, Network, Scaling
from quad_il.escort.classifier import PHASE_OUTPUTS
from quad_il.escort.features import LEADER_FEATURES
from quad_il.escort.policy_follower import ACTIONS, FOLLOWER_FEATURES
from quad_il.escort.task import EPISODE_TICKS, FollowerTask
from quad_il.flight.references import Array
from quad_il.learning.perceptron import Perceptron, fit_scaling, one_thread

HIDDEN = (256, 256)
DISCOUNT, TRACE_DECAY, CLIP = 0.99, 0.95, 0.2  # γ, λ and ε
_HEADS = (len(ACTIONS), len(PHASE_OUTPUTS), 1)  # the mean velocity, the logits and the value
_VALUE_SCALE = 10.0  # brings returns near 1
_LEAST_FEATURE_SCALE = 0.1


@dataclass(frozen=True)
class Tuning:
    flights: int = 32  # an iteration
    epochs: int = 2
    batch_size: int = 512
    learning_rate: float = 1e-3  # at first; it decays linearly to zero
    spread: float = 0.5  # m/s, of the actions at first
    value_weight: float = 0.1
    phase_weight: float = 0.1
    horizon: float = 60.0  # ticks for which the critic first assumes a miss to last
    leader_scale: float = 5.0  # shrinks the leader's many features, which steering hardly needs


class Rollout(NamedTuple):
    inputs: Tensor
    actions: Tensor
    log_densities: Tensor
    advantages: Tensor
    returns: Tensor
    phases: Tensor
    flown: Tensor  # 1 where the action reached the drone


class Progress(NamedTuple):
    iteration: int
    steps: int
    mean_return: float  # of an episode, with the exploring actions


def advantages(rewards: Array, values: Array) -> Array:
    """Generalised advantage estimates. `values` has one row more: the state where time ran out."""
    estimates = rewards + DISCOUNT * values[1:] - values[:-1]
    for tick in reversed(range(len(rewards) - 1)):
        estimates[tick] += DISCOUNT * TRACE_DECAY * estimates[tick + 1]
    return estimates


def clipped_objective(ratio: Tensor, advantage: Tensor) -> Tensor:
    return torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)


class Ppo:
    """One trunk carries the velocity head, the phase head and the critic."""

    def __init__(self, seed: int, tuning: Tuning = Tuning()) -> None:
        self._tuning = tuning
        self._task = FollowerTask(tuning.flights, np.random.default_rng([seed, 2]))
        self._generator = torch.Generator().manual_seed(seed)
        widths = [len(FOLLOWER_FEATURES), *HIDDEN, sum(_HEADS)]
        self._perceptron = Perceptron(widths, self._generator)
        with torch.no_grad():
            self._perceptron.weights[-1].mul_(0.01)  # it starts by holding still
        self._log_spread = nn.Parameter(torch.full((len(ACTIONS),), math.log(tuning.spread)))
        self._scaling = fit_scaling(self._task.survey(), _LEAST_FEATURE_SCALE)
        self._scaling.scale[-len(LEADER_FEATURES) :] *= tuning.leader_scale

    @property
    def network(self) -> Network:
        """The two heads, without the critic."""
        *trunk, heads = self._perceptron.to_layers()
        ones = np.ones(sum(_HEADS) - 1, np.float32)
        layers = [*trunk, Layer(heads.weight[:-1], heads.bias[:-1])]
        return Network(layers, self._scaling, Scaling(0 * ones, ones))

    def train(self, iterations: int) -> Iterator[Progress]:
        tuning = self._tuning
        parameters = [*self._perceptron.parameters(), self._log_spread]
        optimiser = torch.optim.Adam(parameters, eps=1e-5, fused=True)
        with one_thread():
            for iteration in range(iterations):
                rollout, mean_return = self._collect()
                optimiser.param_groups[0]["lr"] = tuning.learning_rate * (
                    1 - iteration / iterations
                )
                for _ in range(tuning.epochs):
                    order = torch.randperm(len(rollout.inputs), generator=self._generator)
                    for batch in order.tensor_split(max(len(order) // tuning.batch_size, 1)):
                        optimiser.zero_grad()
                        self._cost(Rollout(*(column[batch] for column in rollout))).backward()
                        optimiser.step()
                steps = (iteration + 1) * tuning.flights * EPISODE_TICKS
                yield Progress(iteration + 1, steps, mean_return)

    @torch.no_grad()
    def _collect(self) -> tuple[Rollout, float]:
        shape = (EPISODE_TICKS, self._task.flights, len(ACTIONS))
        noise = torch.randn(shape, generator=self._generator) * self._log_spread.exp()
        seen, rows = self._task.reset(), []
        for tick_noise in noise.numpy():
            inputs, outputs = self._evaluate(seen.features)
            action = outputs[:, : len(ACTIONS)] + tick_noise
            after, reward, flown = self._task.step(action)
            rows.append((inputs, action, outputs[:, -1], reward, flown, *seen[1:]))
            seen = after
        inputs, actions, values, rewards, flown, phases, known, misses = map(
            np.array, zip(*rows, strict=True)
        )

        values = np.vstack([values, self._evaluate(seen.features)[1][:, -1]])
        # The critic learns only what differs from a guess made from the true miss. With the guess,
        # an action is credited in the tick that it moves the drone, from the first iteration on.
        guesses = -self._tuning.horizon * np.vstack([misses, seen.miss])
        gains = advantages(rewards / _VALUE_SCALE, values + guesses / _VALUE_SCALE)
        gains = gains.astype(np.float32)
        standardised = (gains - gains[flown].mean()) / gains[flown].std()
        densities = self._log_density(noise).numpy()
        columns = (inputs, actions, densities, standardised, gains + values[:-1], phases, flown)
        rollout = Rollout(*(torch.from_numpy(column[known != 0]) for column in columns))
        return rollout, float(rewards.sum(axis=0).mean())

    def _evaluate(self, features: Floats) -> tuple[Floats, Floats]:
        inputs = (features - self._scaling.mean) / self._scaling.scale
        return inputs, self._perceptron(torch.from_numpy(inputs)).numpy()

    def _log_density(self, deviations: Tensor) -> Tensor:
        """Of a Gaussian, less its constant."""
        return (-0.5 * (deviations / self._log_spread.exp()) ** 2 - self._log_spread).sum(dim=-1)

    def _cost(self, batch: Rollout) -> Tensor:
        means, logits, values = self._perceptron(batch.inputs).split(_HEADS, dim=1)
        ratio = (self._log_density(batch.actions - means) - batch.log_densities).exp()
        control = -(clipped_objective(ratio, batch.advantages) * batch.flown).mean()
        value = nn.functional.mse_loss(values[:, 0], batch.returns)
        phase = nn.functional.cross_entropy(logits, batch.phases)
        return control + self._tuning.value_weight * value + self._tuning.phase_weight * phase
