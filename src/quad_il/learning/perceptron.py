"""The torch twin of `control.network.Network`, and where it is trained."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from quad_il.control.network import Floats, Layer, Scaling
from quad_il.formats.errors import InputError


class Perceptron(nn.Module):
    """Linear layers of the given widths, inputs first, with tanh between them."""

    def __init__(self, widths: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            nn.init.xavier_uniform_(torch.empty(rows, columns), generator=generator)
            for columns, rows in pairwise(widths)
        )
        self.biases = nn.ParameterList(torch.zeros(rows) for rows in widths[1:])
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        for weight, bias in self._layers[:-1]:
            values = torch.tanh(nn.functional.linear(values, weight, bias))
        return nn.functional.linear(values, *self._layers[-1])

    def to_layers(self) -> list[Layer]:
        """A copy of the weights, which further training leaves alone."""
        return [Layer(*(part.numpy(force=True).copy() for part in layer)) for layer in self._layers]

    @torch.no_grad()
    def load_layers(self, layers: Sequence[Layer]) -> None:
        for (weight, bias), layer in zip(self._layers, layers, strict=True):
            weight.copy_(torch.tensor(layer.weight))
            bias.copy_(torch.tensor(layer.bias))


def open_device(name: str) -> torch.device:
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise InputError(f"device '{name}' cannot be used: {reason}. Use 'cpu'.") from None
    return torch.device(name)


@contextmanager
def one_thread() -> Iterator[None]:
    """Small networks train fastest so, and to the same bits on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def fit_scaling(values: Floats, least: float | Floats) -> Scaling:
    """The mean and the deviation of each column; the deviation no less than `least`."""
    mean, deviation = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    return Scaling(mean.astype(np.float32), np.maximum(deviation, least).astype(np.float32))
