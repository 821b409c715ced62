"""A sweep's result: a row for each cell, with means and 95% intervals over its seeds."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from quad_il.evaluation.summary import csv_table, markdown_table
from quad_il.formats.run_folder import write_atomically
from quad_il.learning.sweep.dispatch import Standing
from quad_il.learning.sweep.grid import Run

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    mean: float
    margin: float  # half the width of the interval

    def show(self, form: str, unit: float = 1.0) -> str:
        known = [format(value / unit, form) for value in self if math.isfinite(value)]
        return " ± ".join(known) or "-"


def estimate(values: Sequence[float]) -> Estimate:
    """Student's interval for the mean. One value gives no margin, and none gives no mean."""
    if len(values) < 2:
        return Estimate(values[0] if values else math.nan, math.nan)
    quantile = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)
    error = np.std(values, ddof=1) / math.sqrt(len(values))
    return Estimate(float(np.mean(values)), float(quantile * error))


class Row(NamedTuple):
    labels: dict[str, str]
    folder: str
    seeds: int
    trained: int
    failed: int
    rmse_m: Estimate
    over_expert: Estimate
    test_crashes: int
    test_flights: int
    f: Estimate
    training_s: Estimate

    def flat(self) -> dict[str, Any]:
        """The columns of sweep.csv."""
        columns: dict[str, Any] = dict(self.labels)
        for name, value in zip(self._fields[1:], self[1:], strict=True):
            if isinstance(value, Estimate):
                columns[name], columns[f"{name}_margin"] = value
            else:
                columns[name] = value
        return columns

    def shown(self) -> dict[str, str]:
        failed = f" ({self.failed} failed)" if self.failed else ""
        return self.labels | {
            "seeds": f"{self.trained}/{self.seeds}{failed}",
            "RMSE, mm": self.rmse_m.show(".1f", unit=0.001),
            "over the expert's": self.over_expert.show(".3f"),
            "crashes": f"{self.test_crashes}/{self.test_flights}",
            "F": self.f.show(".2g"),
            "training, s": self.training_s.show(".1f"),
            "folder": self.folder,
        }


def tabulate(runs: Sequence[Run], standings: Sequence[Standing]) -> list[Row]:
    cells: dict[str, tuple[dict[str, str], list[Standing]]] = {}
    for run, standing in zip(runs, standings, strict=True):
        cells.setdefault(run.folder.parent.name, (run.cell.labels, []))[1].append(standing)
    return [_row(labels, folder, seeds) for folder, (labels, seeds) in cells.items()]


def _row(labels: dict[str, str], folder: str, seeds: list[Standing]) -> Row:
    scores = [each.score for each in seeds if each.score]
    return Row(
        labels,
        folder,
        seeds=len(seeds),
        trained=len(scores),
        failed=sum(bool(each.failure) for each in seeds),
        rmse_m=estimate([each.rmse_m for each in scores if each.rmse_m]),
        over_expert=estimate(
            [
                each.rmse_m / each.expert_rmse_m
                for each in scores
                if each.rmse_m and each.expert_rmse_m
            ]
        ),
        test_crashes=sum(each.crashes for each in scores),
        test_flights=sum(each.flights for each in scores),
        f=estimate([each.f for each in scores if each.f is not None]),
        training_s=estimate([each.training_s for each in seeds if each.score]),
    )


def save_table(folder: Path, rows: Sequence[Row]) -> str:
    """Write sweep.csv and sweep.md, and return the latter."""
    write_atomically(folder / "sweep.csv", csv_table([row.flat() for row in rows]))
    table = markdown_table([row.shown() for row in rows])
    write_atomically(folder / "sweep.md", f"{table}\n".encode())
    return table
