"""Supervised training of the phase classifier, and the calibration of its confidence."""

from collections.abc import Iterator

import numpy as np
import torch
from pytorch_optimizer import SOAP
from scipy.optimize import minimize_scalar
from torch.nn.functional import cross_entropy

from quad_il.control.network import Network, Scaling
from quad_il.escort.classifier import PHASE_OUTPUTS
from quad_il.learning.demonstrations import Demonstrations
from quad_il.learning.perceptron import Perceptron, fit_scaling, one_thread
from quad_il.learning.phase_lessons import gather

_HIDDEN = (96, 48)
_BATCH = 1024
_LEARNING_RATE = 6e-3
_UPDATES_PER_REPORT = 500
_LEAST_FEATURE_SCALE = 0.01


class ClassifierTraining:
    """Learns from `flights` flights, and is calibrated and judged on a tenth as many others."""

    def __init__(self, flights: int, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])  # no stream that `quad-il escort` can draw from
        lessons, held_out = gather(flights, rng), gather(flights // 10, rng)
        self._scaling = fit_scaling(lessons.features, _LEAST_FEATURE_SCALE)
        self._lessons, self._held_out = self._tensors(lessons), self._tensors(held_out)
        self._generator = torch.Generator().manual_seed(seed)
        widths = [lessons.features.shape[1], *_HIDDEN, len(PHASE_OUTPUTS)]
        self._perceptron = Perceptron(widths, self._generator)

    def train(self, updates: int) -> Iterator[tuple[int, float]]:
        """Yields the updates done and the held-out accuracy, now and then."""
        inputs, phases, weights = self._lessons
        optimiser = SOAP(self._perceptron.parameters(), weight_decay=0.01)
        with one_thread():
            for done in range(1, updates + 1):
                share = min(done / 20, 1 - (done - 1) / updates)
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE * share
                batch = torch.randint(len(inputs), (_BATCH,), generator=self._generator)
                cost = _cost(self._perceptron(inputs[batch]), phases[batch], weights[batch])
                optimiser.zero_grad()
                cost.backward()
                optimiser.step()
                if done % _UPDATES_PER_REPORT == 0 or done == updates:
                    yield done, self.held_out_accuracy()

    @torch.no_grad()
    def held_out_accuracy(self) -> float:
        inputs, phases, weights = self._held_out
        is_right = self._perceptron(inputs).argmax(dim=1) == phases
        return float((is_right * weights).sum() / weights.sum())

    @torch.no_grad()
    def calibrated_network(self) -> Network:
        """With the logits scaled to fit the held-out flights best (Guo et al., 2017)."""
        inputs, phases, weights = self._held_out
        with one_thread():
            logits = self._perceptron(inputs)
            best = minimize_scalar(
                lambda scale: float(_cost(logits * scale, phases, weights)), bounds=(0.2, 5)
            )
        ones = np.ones(len(PHASE_OUTPUTS), np.float32)
        sharpness = Scaling(0 * ones, np.float32(best.x) * ones)
        return Network(self._perceptron.to_layers(), self._scaling, sharpness)

    def _tensors(self, frames: Demonstrations) -> tuple[torch.Tensor, ...]:
        inputs, labels = torch.from_numpy(frames.features), torch.from_numpy(frames.labels)
        mean, scale = map(torch.from_numpy, self._scaling)
        return inputs.sub_(mean).div_(scale), labels[:, 0].long(), labels[:, 1]


def _cost(logits: torch.Tensor, phases: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (cross_entropy(logits, phases, reduction="none") * weights).sum() / weights.sum()
