"""A sweep's YAML file, and the runs that it stands for."""

import hashlib
import itertools
import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, Strict, field_validator

from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.formats.errors import InputError
from quad_il.formats.settings import (
    Seed,
    Settings,
    SettingsFile,
    parse,
    read_settings,
    shipped_names,
)
from quad_il.learning.recipe import Recipe, TrainingConfig, load_recipe

MAX_RUNS = 10_000

_Names = Annotated[tuple[str, ...], Field(min_length=1)]
_Seeds = Annotated[tuple[Annotated[Seed, Strict()], ...], Field(min_length=1)]
_Values = Annotated[tuple[Any, ...], Field(min_length=1)]


class Grid(SettingsFile):
    seeds: _Seeds = Field(description="a list such as [0, 1, 2], or how many")
    airframes: _Names = Field(default=("paper",), description="shipped names or YAML files")
    recipes: _Names = Field(default=("fast",), description="shipped names or YAML files")
    vary: dict[str, _Values] = Field(default={}, description="a list for each key of the recipe")

    @field_validator("seeds", mode="before")
    @classmethod
    def _count(cls, seeds: Any) -> Any:
        if type(seeds) is not int:
            return seeds
        if not 1 <= seeds <= MAX_RUNS:
            raise ValueError(f"is {seeds}. Give a count from 1 to {MAX_RUNS:,}, or a list.")
        return tuple(range(seeds))

    @field_validator("airframes", "recipes", mode="before")
    @classmethod
    def _one_name(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names


class Cell(Settings):
    """A row of the table: what is trained once for each seed."""

    labels: dict[str, str]  # the row's first columns
    airframe: Airframe
    recipe: Recipe

    @property
    def digest(self) -> str:
        """Changes with what is trained, and not with what it is called."""
        content = self.model_dump_json(exclude={"labels"}, exclude_defaults=True)
        return hashlib.sha256(content.encode()).hexdigest()[:10]


class Run(NamedTuple):
    cell: Cell
    seed: int
    folder: Path

    @property
    def config(self) -> TrainingConfig:
        return TrainingConfig(airframe=self.cell.airframe, recipe=self.cell.recipe, seed=self.seed)

    def __str__(self) -> str:
        return ", ".join([*self.cell.labels.values(), f"seed {self.seed}"])


class SweepConfig(SettingsFile):
    """The config.yaml of a sweep: the grid with its files read."""

    run: Literal["sweep"]
    seeds: _Seeds
    cells: tuple[Cell, ...] = Field(min_length=1)

    def runs(self, folder: Path) -> list[Run]:
        """Seed by seed, so that a sweep that is stopped early has something in every row."""
        places = [folder / cell.digest for cell in self.cells]
        return [
            Run(cell, seed, place / f"seed_{seed}")
            for seed in self.seeds
            for cell, place in zip(self.cells, places, strict=True)
        ]


def load_grid(path: Path) -> SweepConfig:
    grid = read_settings(Grid, path)
    axes = {"seeds": grid.seeds, "airframes": grid.airframes, "recipes": grid.recipes, **grid.vary}
    if (total := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(f"{path}: {total:,} runs are over the limit of {MAX_RUNS:,}. Split it.")
    if len(set(grid.seeds)) < len(grid.seeds):
        raise InputError(f"{path}: a seed is listed twice, which would narrow the intervals.")
    try:
        airframes = {name: load_airframe(_find(name, "airframes", path)) for name in grid.airframes}
        recipes = {name: load_recipe(_find(name, "recipes", path)) for name in grid.recipes}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    cells: dict[str, Cell] = {}
    for airframe, recipe, *values in itertools.product(airframes, recipes, *grid.vary.values()):
        changes = dict(zip(grid.vary, values, strict=True))
        source = f"{path}: 'vary' on recipe '{recipe}'"
        changed = parse(Recipe, recipes[recipe].model_dump() | changes, source)
        labels = {"airframe": airframe, "recipe": recipe}
        labels |= {
            key: _label(value) for key, value in changed.model_dump(include={*changes}).items()
        }
        cell = Cell(labels=labels, airframe=airframes[airframe], recipe=changed)
        if twin := cells.get(cell.digest):
            first, second = (", ".join(each.labels.values()) for each in (twin, cell))
            raise InputError(f"{path}: '{first}' and '{second}' train the same. Remove one.")
        cells[cell.digest] = cell
    return SweepConfig(run="sweep", seeds=grid.seeds, cells=tuple(cells.values()))


def _find(name: str, kind: str, grid: Path) -> str | Path:
    """A file is looked for beside the grid, so that the two can be moved together."""
    name = name.strip()
    return name if name.lower() in shipped_names(kind) else grid.parent / Path(name).expanduser()


def _label(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
