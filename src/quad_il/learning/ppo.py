"""PPO (Schulman et al., 2017) with the thesis's second head, which learns the leader's phase.

A team learns as in MAPPO (Yu et al., 2022): its followers share the actor, which sees what one of
them can, and a separate critic sees the truth about them all.
"""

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
from quad_il.escort.policy_follower import ACTIONS, FollowerDescription
from quad_il.escort.task import EPISODE_TICKS, Experience, FollowerTask
from quad_il.flight.references import Array
from quad_il.learning.perceptron import Perceptron, fit_scaling, one_thread

HIDDEN = (256, 256)
CENTRAL_HIDDEN = (64, 64)
DISCOUNT, TRACE_DECAY, CLIP = 0.99, 0.95, 0.2  # γ, λ and ε
_OUTPUTS = len(ACTIONS) + len(PHASE_OUTPUTS)  # the mean velocity, and then the logits
_VALUE_SCALE = 10.0  # brings returns near 1
_LEAST_FEATURE_SCALE = 0.1


@dataclass(frozen=True)
class Tuning:
    flights: int = 32  # an iteration, for a lone follower
    team_rows: int = 64  # followers an iteration, over all teams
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
    truths: Tensor
    actions: Tensor
    log_densities: Tensor
    advantages: Tensor
    returns: Tensor
    phases: Tensor
    flown: Tensor  # 1 where the action reached the drone


class Progress(NamedTuple):
    iteration: int
    steps: int
    mean_return: float  # of one follower's episode, with the exploring actions


def advantages(rewards: Array, values: Array) -> Array:
    """Generalised advantage estimates. `values` has one row more: the state where time ran out."""
    estimates = rewards + DISCOUNT * values[1:] - values[:-1]
    for tick in reversed(range(len(rewards) - 1)):
        estimates[tick] += DISCOUNT * TRACE_DECAY * estimates[tick + 1]
    return estimates


def clipped_objective(ratio: Tensor, advantage: Tensor) -> Tensor:
    return torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)


class Ppo:
    """One trunk carries the velocity head, the phase head and a lone follower's critic."""

    def __init__(self, seed: int, tuning: Tuning = Tuning(), followers: int = 1) -> None:
        self._tuning, is_alone = tuning, followers == 1
        flights = tuning.flights if is_alone else -(-tuning.team_rows // followers)
        self._task = FollowerTask(flights, np.random.default_rng([seed, 2]), followers)
        self.description = FollowerDescription.of(self._task.settings, seed)
        self._generator = torch.Generator().manual_seed(seed)
        widths = [len(self.description.features), *HIDDEN, _OUTPUTS + is_alone]
        self._perceptron = self._quiet_perceptron(widths)
        self._log_spread = nn.Parameter(torch.full((len(ACTIONS),), math.log(tuning.spread)))
        self._parameters = [*self._perceptron.parameters(), self._log_spread]
        self._central: Perceptron | None = None
        if not is_alone:
            truths = self._task.reset().truth.shape[1]
            self._central = self._quiet_perceptron([truths, *CENTRAL_HIDDEN, 1])
            self._parameters += self._central.parameters()
        self._scaling = fit_scaling(self._task.survey(), _LEAST_FEATURE_SCALE)
        self._scaling.scale[-len(LEADER_FEATURES) :] *= tuning.leader_scale

    def _quiet_perceptron(self, widths: list[int]) -> Perceptron:
        """Its outputs start near zero, so that the policy starts by holding still."""
        perceptron = Perceptron(widths, self._generator)
        with torch.no_grad():
            perceptron.weights[-1].mul_(0.01)
        return perceptron

    @property
    def network(self) -> Network:
        """The two heads, without the critic."""
        *trunk, heads = self._perceptron.to_layers()
        ones = np.ones(_OUTPUTS, np.float32)
        layers = [*trunk, Layer(heads.weight[:_OUTPUTS], heads.bias[:_OUTPUTS])]
        return Network(layers, self._scaling, Scaling(0 * ones, ones))

    def train(self, iterations: int) -> Iterator[Progress]:
        tuning = self._tuning
        optimiser = torch.optim.Adam(self._parameters, eps=1e-5, fused=True)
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
                steps = (iteration + 1) * self._task.rows * EPISODE_TICKS
                yield Progress(iteration + 1, steps, mean_return)

    @torch.no_grad()
    def _collect(self) -> tuple[Rollout, float]:
        shape = (EPISODE_TICKS, self._task.rows, len(ACTIONS))
        noise = torch.randn(shape, generator=self._generator) * self._log_spread.exp()
        seen, rows = self._task.reset(), []
        for tick_noise in noise.numpy():
            inputs, means, value = self._evaluate(seen)
            action = means + tick_noise
            after, reward, flown = self._task.step(action)
            rows.append((inputs, action, value, reward, flown, *seen[1:]))
            seen = after
        inputs, actions, values, rewards, flown, phases, known, misses, truths = map(
            np.array, zip(*rows, strict=True)
        )

        values = np.vstack([values, self._evaluate(seen)[2]])
        # The critic learns only what differs from a guess made from the true miss. With the guess,
        # an action is credited in the tick that it moves the drone, from the first iteration on.
        guesses = -self._tuning.horizon * np.vstack([misses, seen.miss])
        gains = advantages(rewards / _VALUE_SCALE, values + guesses / _VALUE_SCALE)
        gains = gains.astype(np.float32)
        standardised = (gains - gains[flown].mean()) / gains[flown].std()
        densities = self._log_density(noise).numpy()
        returns = gains + values[:-1]
        columns = (inputs, truths, actions, densities, standardised, returns, phases, flown)
        rollout = Rollout(*(torch.from_numpy(column[known != 0]) for column in columns))
        return rollout, float(rewards.sum(axis=0).mean())

    def _evaluate(self, seen: Experience) -> tuple[Floats, Floats, Floats]:
        """The actor's inputs, its mean actions and the values."""
        inputs = (seen.features - self._scaling.mean) / self._scaling.scale
        means, _, values = self._heads(torch.from_numpy(inputs), torch.from_numpy(seen.truth))
        return inputs, means.numpy(), values.numpy()

    def _heads(self, inputs: Tensor, truths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        means, logits, values = self._perceptron(inputs).tensor_split((len(ACTIONS), _OUTPUTS), 1)
        return means, logits, (self._central(truths) if self._central else values)[:, 0]

    def _log_density(self, deviations: Tensor) -> Tensor:
        """Of a Gaussian, less its constant."""
        return (-0.5 * (deviations / self._log_spread.exp()) ** 2 - self._log_spread).sum(dim=-1)

    def _cost(self, batch: Rollout) -> Tensor:
        means, logits, values = self._heads(batch.inputs, batch.truths)
        ratio = (self._log_density(batch.actions - means) - batch.log_densities).exp()
        control = -(clipped_objective(ratio, batch.advantages) * batch.flown).mean()
        value = nn.functional.mse_loss(values, batch.returns)
        phase = nn.functional.cross_entropy(logits, batch.phases)
        return control + self._tuning.value_weight * value + self._tuning.phase_weight * phase
