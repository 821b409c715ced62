"""What `quad-il evaluate` writes: tables, figures, and a page that shows them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from quad_il.evaluation.assessment import Assessment
from quad_il.evaluation.log_figures import animate_run, draw_comparison, draw_run
from quad_il.evaluation.logs import Series, word_cells
from quad_il.evaluation.page import plain_metrics, write_page
from quad_il.evaluation.summary import csv_table
from quad_il.formats.run_folder import MOTION_COLUMNS, add_metrics, write_table

_MOTION = {
    "position": MOTION_COLUMNS[:3],
    "velocity": MOTION_COLUMNS[3:6],
    "attitude": MOTION_COLUMNS[6:10],
    "rates": MOTION_COLUMNS[10:],
}


def write_report(folder: Path, runs: Sequence[Assessment], animate: bool = False) -> dict[str, Any]:
    """One run fills `folder`, and several get a folder each. Returns what metrics.json holds."""
    figures = []
    for run, name in zip(runs, _file_names([run.name for run in runs]), strict=True):
        own = folder if len(runs) == 1 else folder / name
        own.mkdir(exist_ok=True)
        add_metrics(own, run.metrics)
        _write_flights(own, run)
        figures.append(draw_run(own, run))
        if animate:
            animate_run(own, run)
    _write_metrics(folder / "metrics.csv", runs)
    write_page(
        folder / "report.html", runs, figures, draw_comparison(folder, runs) if runs[1:] else {}
    )
    return add_metrics(
        folder, {"runs": {run.name: run.metrics for run in runs}} if runs[1:] else {}
    )


def _file_names(names: Sequence[str]) -> list[str]:
    """Users' names as harmless and distinct ones, which no file of the report has."""
    plain = [re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")[:60] for name in names]
    if len({"", "metrics", *map(str.lower, plain)}) == len(plain) + 2:
        return plain
    return [f"{number}_{name}" for number, name in enumerate(plain, start=1)]


def _write_metrics(path: Path, runs: Sequence[Assessment]) -> None:
    """A row for each drone of each run."""
    rows: list[Mapping[str, Any]] = [
        {"run": run.name, "drone": drone} | plain_metrics(run.metrics) | own
        for run in runs
        for drone, own in run.metrics["drones"].items()
    ]
    path.write_bytes(csv_table(rows))


def _write_flights(folder: Path, run: Assessment) -> None:
    log = run.log
    for (drone, signals), name in zip(
        log.drones.items(), _file_names(list(log.drones)), strict=True
    ):
        motion = log.motion(drone)
        columns: dict[str, Any] = {"t": (motion.stamp - log.start) / 1e9}
        for part, labels in _MOTION.items():
            if part in motion.columns:
                columns.update(zip(labels, motion[part].T, strict=True))
        if drone in run.references:
            target = Series(signals["reference"].stamp, {"position": run.references[drone].values})
            columns.update(
                zip(
                    ("ref_x", "ref_y", "ref_z"),
                    target.between("position", motion.stamp).T,
                    strict=True,
                )
            )
        for signal in ("phase_true", "phase", "state"):
            if signal in signals:
                columns[signal] = word_cells(signals[signal].said(motion.stamp))
        write_table(folder / f"{name}.csv", columns)
