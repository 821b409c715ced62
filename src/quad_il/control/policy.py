"""A trained controller, and the file that carries it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from quad_il.compute.records import field_names
from quad_il.control.experts import BUILT_IN, GEOMETRIC, PID
from quad_il.control.layouts import LAYOUTS, LayoutName
from quad_il.control.network import Network, network_arrays, network_from_arrays
from quad_il.flight.airframe import Airframe
from quad_il.flight.conditions import Rate
from quad_il.flight.rotors import Wrench
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings, locate
from quad_il.formats.weights import read_weights, write_weights

POLICY_FILE = "policy.safetensors"
OUTPUT_NAMES = field_names(Wrench)


class _Description(Settings):
    kind: Literal["policy"] = "policy"
    format_version: Literal[1] = 1
    layout: LayoutName = "paper"
    expert: str = PID
    features: tuple[str, ...]
    outputs: tuple[str, ...]
    airframe: Airframe
    rate: Rate
    seed: int


@dataclass(frozen=True)
class Policy:
    """A network from features to a `Wrench`, with what it was trained for."""

    network: Network
    airframe: Airframe
    rate: float  # Hz
    seed: int
    name: str = "the policy"  # for messages
    layout: LayoutName = "paper"
    expert: str = PID  # its teacher, as a record: a user's is never imported from here

    @property
    def labeller(self) -> str:
        """The built-in expert that its commands are compared with: its teacher, where it can be."""
        if self.expert in BUILT_IN:
            return self.expert
        return PID if self.layout == "paper" else GEOMETRIC

    def check_fits(self, airframe: Airframe, rate: float) -> None:
        """Refuse a vehicle or a control rate that the policy was not trained for."""
        for key, trained in self.airframe:
            given = getattr(airframe, key)
            if key != "drag" and not np.allclose(given, trained, rtol=1e-3, atol=0):
                raise InputError(
                    f"{self.name} was trained for another airframe: its '{key}' is {trained}, and "
                    f"this one's is {given}. Leave the airframe out, or train a policy for it with "
                    "`quad-il train controller --airframe`."
                )
        if not math.isclose(rate, self.rate):
            raise InputError(
                f"{self.name} was trained at {self.rate:g} Hz and cannot run at {rate:g} Hz. "
                "Leave the rate out, or train with that 'rate' in the recipe."
            )

    def save(self, path: str | Path) -> None:
        """To a file, or into a folder that exists. `load_policy` takes the same `path`."""
        description = _Description(
            layout=self.layout,
            expert=self.expert,
            features=LAYOUTS[self.layout].names,
            outputs=OUTPUT_NAMES,
            airframe=self.airframe,
            rate=self.rate,
            seed=self.seed,
        )
        file = Path(path).expanduser()
        file = file / POLICY_FILE if file.is_dir() else file
        file.parent.mkdir(parents=True, exist_ok=True)
        write_weights(file, network_arrays(self.network), description)


def load_policy(name: str | Path) -> Policy:
    """A shipped policy by name, a policy file, or the run folder that holds one."""
    path = locate(name, "policies", ".safetensors")
    if path.is_dir():
        path /= POLICY_FILE
    arrays, description = read_weights(path, _Description)
    features = LAYOUTS[description.layout].names
    if (description.features, description.outputs) != (features, OUTPUT_NAMES):
        raise InputError(
            f"{path}: its feature layout is not the one that this release computes. "
            "Upgrade quad_il, or train the policy again."
        )
    network = network_from_arrays(path, arrays, len(features), len(OUTPUT_NAMES))
    return Policy(
        network,
        description.airframe,
        description.rate,
        description.seed,
        f"'{name}'",
        description.layout,
        description.expert,
    )
