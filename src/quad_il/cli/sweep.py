"""`quad-il sweep`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from quad_il.cli.common import Json, Out, check_resumes_in_place, conclude, progress_bar
from quad_il.formats.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from quad_il.learning.sweep.grid import Run, SweepConfig


def sweep(
    grid: Annotated[
        Path, Argument(help="A YAML file of seeds, airframes and recipes.", show_default=False)
    ],
    resume: Annotated[
        Path | None, Option(help="An earlier sweep's folder. Only what it lacks is trained.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, max=1024, help="Local processes.", show_default="one a core")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="A Dask scheduler's address, to train on its cluster.")
    ] = None,
    save_every: Annotated[
        float, Option(min=0, help="Seconds of a run's training between saves; 0 for every round.")
    ] = 30.0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train controllers for a grid of seeds, airframes and recipes, and compare them."""
    from quad_il.compute.lanes import CORES
    from quad_il.formats.run_folder import add_metrics, create_run_folder
    from quad_il.learning.sweep.dispatch import read_standing
    from quad_il.learning.sweep.grid import load_grid
    from quad_il.learning.sweep.table import save_table, tabulate
    from quad_il.learning.sweep.workers import cluster_workers, local_workers

    if scheduler is not None and workers:
        raise InputError("a cluster has its own workers. Leave --workers or --scheduler out.")
    check_resumes_in_place(resume, out)
    config, interrupted = load_grid(grid), False
    count = workers or CORES
    with local_workers(count) if scheduler is None else cluster_workers(scheduler) as executor:
        settings = config.model_dump(mode="json")
        folder = _reopen(resume, config) if resume else create_run_folder(out, "sweep", settings)
        runs = config.runs(folder)
        due = [run for run in runs if not read_standing(run).is_over]
        print(f"{len(due)} of {len(runs)} runs to train, in {folder}", file=sys.stderr)
        try:
            _train(due, executor, save_every)
        except KeyboardInterrupt:
            interrupted = True

    standings = [read_standing(run) for run in runs]
    rows = tabulate(runs, standings)
    table = save_table(folder, rows)
    failed = sum(row.failed for row in rows)
    if unfinished := sum(not standing.is_over for standing in standings):
        print(f"{unfinished} runs are unfinished. To go on, add --resume {folder}", file=sys.stderr)
    if not as_json:
        print(f"{table}\n")
    counts = {"runs": len(runs), "failed": failed, "unfinished": unfinished}
    metrics = add_metrics(folder, counts | {"table": [row.flat() for row in rows]})
    conclude(metrics, folder, as_json, 130 if interrupted else int(failed + unfinished > 0))


def _reopen(folder: Path, config: "SweepConfig") -> Path:
    """The grid may have changed since. Runs that it no longer lists stay on the disk."""
    from quad_il.formats.run_folder import CONFIG
    from quad_il.formats.settings import read_yaml, write_yaml

    if not (folder / CONFIG).exists() or dict(read_yaml(folder / CONFIG)).get("run") != "sweep":
        raise InputError(f"{folder} holds no sweep. Give the folder that the sweep printed.")
    write_yaml(folder / CONFIG, config.model_dump(mode="json"))
    return folder.resolve()


def _train(runs: list["Run"], executor: "Executor", save_every: float) -> None:
    from quad_il.learning.sweep.dispatch import dispatch

    with progress_bar() as progress:
        news = dispatch(runs, executor, save_every)
        for run, standing, mishap in progress.track(news, len(runs), description="Training"):
            progress.print(f"{run}: {mishap or standing.failure or 'trained'}")
