"""The escort's trained networks: their files, and their evaluation without torch."""

from pathlib import Path
from typing import Literal

import numpy as np

from quad_il.compute.lanes import LANES, block_count
from quad_il.control.network import Floats, Network, forward, network_arrays, network_from_arrays
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings, locate
from quad_il.formats.weights import read_weights, write_weights

_SECOND = "second."  # before the names of a second network's arrays, in the same file


class Description(Settings):
    """What a weights file says about its network. Each kind of network names its own `kind`."""

    kind: str
    format_version: Literal[1] = 1
    features: tuple[str, ...]
    outputs: tuple[str, ...]
    seed: int = 0

    @property
    def file_name(self) -> str:
        return f"{self.kind}.safetensors"

    def fits(self, expected: "Description") -> bool:
        return (self.features, self.outputs) == (expected.features, expected.outputs)


def save_network(
    folder: Path, network: Network, description: Description, second: Network | None = None
) -> Path:
    path, arrays = folder / description.file_name, network_arrays(network)
    if second:
        arrays |= {_SECOND + name: array for name, array in network_arrays(second).items()}
    write_weights(path, arrays, description)
    return path


def load_network(name: str | Path, expected: Description) -> tuple[Network, Description]:
    """A shipped network by name, a weights file, or the run folder that holds one."""
    path = _find(name, expected)
    arrays, found = read_weights(path, type(expected))
    if not found.fits(expected):
        raise InputError(
            f"{path}: its inputs or outputs are not those of this release. "
            f"Make a new one with `quad-il train {expected.kind}`."
        )
    arrays = {name: array for name, array in arrays.items() if not name.startswith(_SECOND)}
    return network_from_arrays(path, arrays, len(found.features), len(found.outputs)), found


def load_second_network(name: str | Path, found: Description, inputs: int, outputs: int) -> Network:
    path = _find(name, found)
    arrays = read_weights(path, type(found))[0]
    arrays = {k.removeprefix(_SECOND): v for k, v in arrays.items() if k.startswith(_SECOND)}
    return network_from_arrays(path, arrays, inputs, outputs)


def _find(name: str | Path, description: Description) -> Path:
    path = locate(name, f"{description.kind}s", ".safetensors")
    return path / description.file_name if path.is_dir() else path


class CompiledNetwork:
    """A network as a function from (rows, inputs) to (rows, outputs)."""

    def __init__(self, network: Network) -> None:
        self._tiled = network.tiled()
        self._neurons = self._tiled.neurons(1)[0]
        by_neuron = self._neurons.reshape(-1, LANES)
        first_output = self._tiled.starts[-2] * self._neurons.shape[1]
        self._inputs = by_neuron[: network.widths[0]]
        self._outputs = by_neuron[first_output : first_output + network.widths[-1]]

    def __call__(self, rows: Floats) -> Floats:
        outputs = np.empty((len(rows), len(self._outputs)), np.float32)
        for block in range(block_count(len(rows))):
            part = slice(block * LANES, (block + 1) * LANES)
            used = len(rows[part])
            self._inputs[:, :used] = rows[part].T
            forward(self._neurons, *self._tiled)
            outputs[part] = self._outputs[:, :used].T
        return outputs
