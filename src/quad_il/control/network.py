"""A tanh perceptron on the compiled path, so that flying a policy needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quad_il.compute.compiling import kernel, law
from quad_il.compute.elementwise import Scalar, tanh
from quad_il.compute.lanes import LANES, Lanes, blank, load, store
from quad_il.formats.errors import InputError

Floats = NDArray[np.float32]

# Weights are applied in tiles of 4 x 4, which keeps the multipliers busy between loads.
_TILE = 4


class Layer(NamedTuple):
    weight: Floats  # (outputs, inputs)
    bias: Floats  # (outputs,)


class Scaling(NamedTuple):
    """The network works with (value - mean) / scale."""

    mean: Floats
    scale: Floats


@dataclass(frozen=True)
class Network:
    """Every layer but the last is followed by tanh."""

    layers: Sequence[Layer]
    input_scaling: Scaling
    output_scaling: Scaling

    @property
    def widths(self) -> list[int]:
        return [self.layers[0].weight.shape[1], *(len(layer.bias) for layer in self.layers)]

    def unscaled_layers(self) -> list[Layer]:
        """The same function of raw inputs, with the scalings folded into the outer layers."""
        layers = list(self.layers)
        weight = layers[0].weight.astype(float) / self.input_scaling.scale
        layers[0] = Layer(weight, layers[0].bias - weight @ self.input_scaling.mean)
        mean, scale = self.output_scaling
        layers[-1] = Layer(layers[-1].weight * scale[:, None], layers[-1].bias * scale + mean)
        return layers

    def tiled(self) -> "TiledNetwork":
        groups = [-(-width // _TILE) for width in self.widths]
        tiles, biases = [], []
        for layer, (inputs, outputs) in zip(self.unscaled_layers(), pairwise(groups), strict=True):
            rows, columns = layer.weight.shape
            spare_rows, spare_columns = outputs * _TILE - rows, inputs * _TILE - columns
            padded = np.pad(layer.weight, ((0, spare_rows), (0, spare_columns)))
            by_tile = padded.reshape(outputs, _TILE, inputs, _TILE).swapaxes(1, 2)
            tiles.append(by_tile.reshape(-1, _TILE, _TILE))
            biases.append(np.pad(layer.bias, (0, spare_rows)).reshape(-1, _TILE))
        return TiledNetwork(
            np.concatenate(tiles, dtype=np.float32),
            np.concatenate(biases, dtype=np.float32),
            np.cumsum([0, *groups]),
        )


class TiledNetwork(NamedTuple):
    """A network as `forward` takes it. Neurons, the inputs among them, come in groups of four."""

    tiles: Floats  # (tiles, 4, 4), in the order of use
    biases: Floats  # (groups after the inputs, 4)
    starts: NDArray[np.int64]  # the first group of each layer, and one past the last

    def neurons(self, blocks: int) -> Lanes:
        """Room for every neuron: (blocks, groups, 4, 64). Inputs go first and outputs come last."""
        return blank(blocks, int(self.starts[-1]), _TILE)


class Four(NamedTuple):
    a: Scalar
    b: Scalar
    c: Scalar
    d: Scalar


@law
def _row(values: Floats, index: int) -> Four:
    return Four(values[index, 0], values[index, 1], values[index, 2], values[index, 3])


@law
def _add_weighted(total: Scalar, weights: Four, x: Four) -> Scalar:
    return total + weights.a * x.a + weights.b * x.b + weights.c * x.c + weights.d * x.d


@law
def _forward(
    neurons: Lanes, tiles: Floats, biases: Floats, starts: NDArray[np.int64], lanes: int
) -> None:
    tile = 0
    for layer in range(1, len(starts) - 1):
        for group in range(starts[layer], starts[layer + 1]):
            bias = _row(biases, group - starts[1])
            for lane in range(lanes):
                store(neurons, group, lane, bias)
            for source in range(starts[layer - 1], starts[layer]):
                weights = tiles[tile]
                wa, wb, wc, wd = (
                    _row(weights, 0),
                    _row(weights, 1),
                    _row(weights, 2),
                    _row(weights, 3),
                )
                tile += 1
                for lane in range(lanes):
                    x, total = load(Four, neurons, source, lane), load(Four, neurons, group, lane)
                    total = Four(
                        _add_weighted(total.a, wa, x),
                        _add_weighted(total.b, wb, x),
                        _add_weighted(total.c, wc, x),
                        _add_weighted(total.d, wd, x),
                    )
                    store(neurons, group, lane, total)
            if layer < len(starts) - 2:
                for lane in range(lanes):
                    x = load(Four, neurons, group, lane)
                    store(neurons, group, lane, Four(tanh(x.a), tanh(x.b), tanh(x.c), tanh(x.d)))


@kernel
def forward(neurons: Lanes, tiles: Floats, biases: Floats, starts: NDArray[np.int64]) -> None:
    """Evaluate one block, whose inputs are in the first rows of `neurons`."""
    _forward(neurons, tiles, biases, starts, LANES)


@kernel
def forward_one(neurons: Lanes, tiles: Floats, biases: Floats, starts: NDArray[np.int64]) -> None:
    """`forward` for the first lane alone, in a fraction of the time."""
    _forward(neurons, tiles, biases, starts, 1)


def network_arrays(network: Network) -> dict[str, Floats]:
    """The arrays of a network under the names that they have in a weights file."""
    parts: dict[str, Layer | Scaling] = {
        "input": network.input_scaling,
        **{f"layer{index}": layer for index, layer in enumerate(network.layers)},
        "output": network.output_scaling,
    }
    return {
        f"{name}.{field}": array
        for name, part in parts.items()
        for field, array in part._asdict().items()
    }


def network_from_arrays(
    path: Path, arrays: dict[str, Floats], inputs: int, outputs: int
) -> Network:
    """The inverse of `network_arrays`. Kernels check no bounds, so every shape is checked here."""

    def take(name: str, *shape: int) -> Floats:
        if name not in arrays or arrays[name].shape != shape or not all(shape):
            raise InputError(
                f"{path}: '{name}' is missing or not of shape {shape}. Train it again."
            )
        return arrays[name]

    def scaling(name: str, width: int) -> Scaling:
        if (take(f"{name}.scale", width) <= 0).any():
            raise InputError(f"{path}: '{name}.scale' is not positive. Train it again.")
        return Scaling(take(f"{name}.mean", width), arrays[f"{name}.scale"])

    depth = sum(name.endswith(".weight") for name in arrays)
    hidden = [np.size(arrays.get(f"layer{index}.bias", ())) for index in range(depth - 1)]
    layers = [
        Layer(take(f"layer{index}.weight", rows, columns), take(f"layer{index}.bias", rows))
        for index, (columns, rows) in enumerate(pairwise([inputs, *hidden, outputs]))
    ]
    return Network(layers, scaling("input", inputs), scaling("output", outputs))
