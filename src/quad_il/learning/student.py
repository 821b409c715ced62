"""Supervised training of the network on the aggregated demonstrations."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from pytorch_optimizer import SOAP

from quad_il.control.network import Floats, Network, Scaling
from quad_il.control.policy import OUTPUT_NAMES
from quad_il.flight.airframe import Airframe
from quad_il.learning.demonstrations import Demonstrations
from quad_il.learning.perceptron import Perceptron, fit_scaling, one_thread
from quad_il.learning.recipe import Recipe

_HUBER_DELTA = 0.2  # standard deviations; beyond it, a saturated label pulls no harder
_LEAST_FEATURE_SCALE = 0.2  # keeps a feature that hardly varied in round 0 from blowing up later
_LEAST_OUTPUT_SCALE = 0.02  # of the airframe's authority
_WARM_UP_UPDATES = 10  # while a fresh optimiser gathers its statistics


class Student:
    """The network, and every demonstration so far in standardised units.

    Each round starts a fresh optimiser, so the weights are all there is to resume from.
    """

    def __init__(
        self,
        first: Demonstrations,
        airframe: Airframe,
        recipe: Recipe,
        seed: int,
        device: torch.device,
    ) -> None:
        authority = np.array([airframe.thrust_margin, *airframe.torque_max])
        self._input_scaling = fit_scaling(first.features, _LEAST_FEATURE_SCALE)
        self._output_scaling = fit_scaling(first.labels, _LEAST_OUTPUT_SCALE * authority)
        self._recipe, self._device = recipe, device
        widths = [first.features.shape[1], *recipe.hidden, len(OUTPUT_NAMES)]
        self._perceptron = Perceptron(widths, torch.Generator().manual_seed(seed)).to(device)
        self._inputs = torch.empty(0, widths[0], device=device)
        self._targets = torch.empty(0, widths[-1], device=device)

    @property
    def samples(self) -> int:
        return len(self._inputs)

    @property
    def network(self) -> Network:
        return Network(self._perceptron.to_layers(), self._input_scaling, self._output_scaling)

    def restore(self, network: Network) -> None:
        self._perceptron.load_layers(network.layers)
        self._input_scaling, self._output_scaling = network.input_scaling, network.output_scaling

    def aggregate(self, new: Demonstrations) -> None:
        self._inputs = torch.cat(
            [self._inputs, self._standardised(new.features, self._input_scaling)]
        )
        self._targets = torch.cat(
            [self._targets, self._standardised(new.labels, self._output_scaling)]
        )

    @torch.no_grad()
    def predict(self, features: Floats) -> Floats:
        with one_thread():
            outputs = self._perceptron(self._standardised(features, self._input_scaling))
        return outputs.numpy(force=True) * self._output_scaling.scale + self._output_scaling.mean

    def train_round(self, round_index: int, rng: np.random.Generator) -> Iterator[float]:
        """Train epoch by epoch, yielding the mean cost of each."""
        recipe = self._recipe
        optimiser = self._optimiser()
        updates = recipe.updates or -(-self.samples // recipe.batch_size)
        for epoch in range(recipe.epochs):
            total = torch.zeros((), device=self._device)
            batches = self._batches(rng)
            with one_thread():
                for update in range(epoch * updates, (epoch + 1) * updates):
                    progress = (round_index + update / (updates * recipe.epochs)) / recipe.rounds
                    warmth = (
                        min((update + 1) / _WARM_UP_UPDATES, 1) if recipe.final_learning_rate else 1
                    )
                    optimiser.param_groups[0]["lr"] = warmth * recipe.learning_rate_at(progress)
                    batch = next(batches)
                    cost = _LOSSES[recipe.loss](
                        self._perceptron(self._inputs[batch]), self._targets[batch]
                    )
                    optimiser.zero_grad()
                    cost.backward()
                    optimiser.step()
                    total += cost.detach()
            yield total.item() / updates

    def _optimiser(self) -> torch.optim.Optimizer:
        parameters = self._perceptron.parameters()
        if self._recipe.optimiser == "adam":
            return torch.optim.Adam(parameters, fused=self._device.type in ("cpu", "cuda") or None)
        return SOAP(parameters, weight_decay=0.0)

    def _batches(self, rng: np.random.Generator) -> Iterator[torch.Tensor]:
        while True:
            order = torch.from_numpy(rng.permutation(self.samples)).to(self._device)
            yield from order.split(self._recipe.batch_size)

    def _standardised(self, values: Floats, scaling: Scaling) -> torch.Tensor:
        return torch.from_numpy((values - scaling.mean) / scaling.scale).to(self._device)


_LOSSES: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "mse": torch.nn.functional.mse_loss,
    "huber": lambda outputs, targets: torch.nn.functional.smooth_l1_loss(
        outputs, targets, beta=_HUBER_DELTA
    ),
}
