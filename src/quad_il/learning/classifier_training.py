"""Supervised training of either network of a classifier, and the calibration of its confidence."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import SOAP
from scipy.optimize import minimize_scalar
from torch.nn.functional import cross_entropy

from quad_il.control.network import Network, Scaling
from quad_il.escort.classifier import PHASE_OUTPUTS
from quad_il.escort.signals import ACKNOWLEDGEMENT, Vocabulary
from quad_il.learning.demonstrations import Demonstrations
from quad_il.learning.gesture_lessons import gather_gestures
from quad_il.learning.perceptron import Perceptron, fit_scaling, one_thread
from quad_il.learning.phase_lessons import gather_phases

_HIDDEN = (128, 64)
_BATCH = 1024
_LEARNING_RATE = 6e-3
_UPDATES_PER_REPORT = 500
_LEAST_FEATURE_SCALE = 0.01
_LEAST_RECALL = 0.85  # of a motion's frames, the hard tier's among them


class ClassifierTraining:
    """Learns from `flights` flights, and is calibrated and judged on a tenth as many others.

    It learns the gestures of a `vocabulary`, or else the phases.
    """

    def __init__(self, flights: int, seed: int, vocabulary: Vocabulary | None = None) -> None:
        self._words = vocabulary.words if vocabulary else PHASE_OUTPUTS
        gather: Any = partial(gather_gestures, vocabulary) if vocabulary else gather_phases
        rng = np.random.default_rng([seed, 1])  # no stream that `quad-il escort` can draw from
        lessons, held_out = gather(flights, rng), gather(flights // 10, rng)
        self._scaling = fit_scaling(lessons.features, _LEAST_FEATURE_SCALE)
        self._lessons, self._held_out = self._tensors(lessons), self._tensors(held_out)
        self._generator = torch.Generator().manual_seed(seed)
        widths = [lessons.features.shape[1], *_HIDDEN, len(self._words)]
        self._perceptron = Perceptron(widths, self._generator)

    def train(self, updates: int) -> Iterator[tuple[int, float]]:
        """Yields the updates done and the held-out accuracy, now and then."""
        inputs, labels, weights = self._lessons
        optimiser = SOAP(self._perceptron.parameters(), weight_decay=0.01)
        with one_thread():
            for done in range(1, updates + 1):
                share = min(done / 20, 1 - (done - 1) / updates)
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE * share
                batch = torch.randint(len(inputs), (_BATCH,), generator=self._generator)
                cost = _cost(self._perceptron(inputs[batch]), labels[batch], weights[batch])
                optimiser.zero_grad()
                cost.backward()
                optimiser.step()
                if done % _UPDATES_PER_REPORT == 0 or done == updates:
                    yield done, self.held_out_accuracy()

    @torch.no_grad()
    def held_out_accuracy(self) -> float:
        inputs, labels, weights = self._held_out
        is_right = self._perceptron(inputs).argmax(dim=1) == labels
        return float((is_right * weights).sum() / weights.sum())

    @torch.no_grad()
    def confusions(self) -> dict[str, Any]:
        """Metrics: what each motion of a vocabulary is read as, and which cannot be told apart."""
        inputs, labels, _ = self._held_out
        read, words = self._perceptron(inputs).argmax(dim=1), self._words
        shares, faults = {}, []
        for code, word in enumerate(words[ACKNOWLEDGEMENT:], ACKNOWLEDGEMENT):
            counts = np.bincount(read[labels == code].numpy(), minlength=len(words))
            row = shares[word] = dict(
                zip(words, (counts / max(counts.sum(), 1)).tolist(), strict=True)
            )
            rival = max((other for other in words if other != word), key=row.__getitem__)
            if not counts.any():
                faults.append(f"'{word}' was never tested")
            elif row[word] < _LEAST_RECALL:
                faults.append(f"'{word}' is read as '{rival}' in {row[rival]:.0%} of its frames")
        remedy = "Make them larger or less alike, or train on more flights."
        aborted = f"signals cannot be told apart: {', '.join(faults)}. {remedy}" if faults else None
        return {"read_as": shares, "aborted": aborted}

    @torch.no_grad()
    def calibrated_network(self) -> Network:
        """With the logits scaled to fit the held-out flights best (Guo et al., 2017)."""
        inputs, labels, weights = self._held_out
        with one_thread():
            logits = self._perceptron(inputs)
            best = minimize_scalar(
                lambda scale: float(_cost(logits * scale, labels, weights)), bounds=(0.2, 5)
            )
        ones = np.ones(len(self._words), np.float32)
        sharpness = Scaling(0 * ones, np.float32(best.x) * ones)
        return Network(self._perceptron.to_layers(), self._scaling, sharpness)

    def _tensors(self, frames: Demonstrations) -> tuple[torch.Tensor, ...]:
        inputs, labels = torch.from_numpy(frames.features), torch.from_numpy(frames.labels)
        mean, scale = map(torch.from_numpy, self._scaling)
        return inputs.sub_(mean).div_(scale), labels[:, 0].long(), labels[:, 1]


def _cost(logits: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (cross_entropy(logits, labels, reduction="none") * weights).sum() / weights.sum()
