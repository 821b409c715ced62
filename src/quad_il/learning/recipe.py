"""The settings of a DAgger run. This module does not import torch, so it can check them at once."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from quad_il.control.experts import Expert, ExpertName, usual_layout
from quad_il.control.layouts import LayoutName
from quad_il.flight.airframe import Airframe
from quad_il.flight.conditions import DEFAULT_RATE, Rate
from quad_il.flight.variation import Variation
from quad_il.formats.settings import Seed, SettingsFile, locate, read_settings

MAX_SAMPLES = 20_000_000  # 184 bytes each

Width = Annotated[int, Field(ge=1, le=1024)]


class Recipe(SettingsFile):
    rounds: int = Field(ge=1, le=1000, description="rounds of flying, labelling and training")
    beta_decay: float = Field(ge=0, le=1, description="β is this to the power of the round")
    expert: ExpertName = "pid"
    features: LayoutName | None = Field(
        default=None, description="by default paper for the PID, and agile for any other expert"
    )
    paths: Literal["random", "agile", "square"] = Field(
        description="gentle or agile random paths from perturbed starts, or the square from hover"
    )
    variation: Variation | None = Field(
        default=None,
        description="how the drones differ from the airframe",
    )
    flights: int = Field(ge=1, le=100_000, description="flights per round")
    flight_seconds: float = Field(ge=0.1, le=600, description="s per flight")
    sample_from: float = Field(default=0.0, ge=0, description="s; earlier steps are not kept")
    sample_every: int = Field(default=1, ge=1, le=1000, description="keep one step in this many")
    optimiser: Literal["soap", "adam"]
    loss: Literal["huber", "mse"]
    learning_rate: float = Field(gt=0, le=1)
    final_learning_rate: float | None = Field(
        default=None, gt=0, le=1, description="where the rate has decayed to, by the last update"
    )
    batch_size: int = Field(ge=1, le=100_000)
    epochs: int = Field(default=1, ge=1, le=1000, description="per round; each ends in validation")
    updates: int | None = Field(
        default=None, ge=1, le=10**7, description="per epoch; by default one pass over the data"
    )
    hidden: tuple[Width, ...] = Field(default=(64, 32, 16, 8), min_length=1, max_length=16)
    rate: Rate = DEFAULT_RATE

    @model_validator(mode="after")
    def _keeps_a_sensible_number_of_samples(self) -> "Recipe":
        per_flight = self.rate / self.sample_every
        if (self.flight_seconds - self.sample_from) * per_flight < 2:
            raise ValueError(
                "a flight would give fewer than two samples. Lower 'sample_from' or "
                "'sample_every', or raise 'flight_seconds'."
            )
        total = self.rounds * self.flights * self.flight_seconds * per_flight
        if total > MAX_SAMPLES:
            raise ValueError(
                f"the recipe would gather {total:.3g} samples, over the limit of "
                f"{MAX_SAMPLES:.3g}. Raise 'sample_every', or lower 'rounds' or 'flights'."
            )
        return self

    def layout_for(self, expert: Expert) -> LayoutName:
        return self.features or usual_layout(expert)

    def beta(self, round_index: int) -> float:
        """The probability that the expert flies a step."""
        return self.beta_decay**round_index

    def learning_rate_at(self, progress: float) -> float:
        """A cosine decay, as `progress` runs from 0 to 1 over all rounds."""
        final = self.final_learning_rate or self.learning_rate
        return final + (self.learning_rate - final) * (1 + math.cos(math.pi * progress)) / 2


def load_recipe(name: str | Path) -> Recipe:
    """A shipped recipe by name, or a YAML file."""
    return read_settings(Recipe, locate(name, "recipes"))


class TrainingConfig(SettingsFile):
    """The config.yaml of a training run: all that it takes to go on with it."""

    run: Literal["train_controller"] = "train_controller"
    airframe: Airframe
    recipe: Recipe
    expert: str | None = Field(default=None, description="in place of the recipe's")
    seed: Seed
