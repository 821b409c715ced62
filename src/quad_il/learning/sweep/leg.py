"""A worker's job: some rounds of one run. Files come and go by value, so no disk is shared."""

import tempfile
import time
from pathlib import Path
from typing import Any

from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import METRICS, add_metrics, read_metrics, write_atomically
from quad_il.learning.recipe import TrainingConfig

Files = dict[str, bytes]  # by their paths in a run's folder

_REPLAY_SHARE = 0.1  # of a leg, at most, goes into flying the earlier rounds' data again


def read_files(folder: Path) -> Files:
    paths = [*folder.rglob("*.safetensors"), *folder.glob(METRICS)]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_files(folder: Path, files: Files) -> None:
    """The metrics come last, so that they never speak of a checkpoint that is missing."""
    for name in sorted(files, key=lambda name: name == METRICS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, files[name])


def train_leg(config: TrainingConfig, files: Files, seconds: float) -> Files:
    """Go on with a run until a round ends after `seconds`. Returns the files that changed.

    When the run is over, its metrics have a `score` or, if it cannot be trained, a `failure`.
    """
    with tempfile.TemporaryDirectory(prefix="quad_il_") as name:
        folder = Path(name)
        write_files(folder, files)
        try:
            _train(config, folder, seconds)
        except InputError as error:
            add_metrics(folder, {"failure": str(error)})
        return {name: new for name, new in read_files(folder).items() if new != files.get(name)}


def _train(config: TrainingConfig, folder: Path, seconds: float) -> None:
    from quad_il.learning.dagger import Dagger  # only workers pay for importing torch
    from quad_il.learning.training_run import TrainingRun

    dagger = Dagger(config.airframe, config.recipe, seed=config.seed)
    dagger.check_expert()
    run, started = TrainingRun(dagger, folder), time.monotonic()
    run.resume()
    resumed = time.monotonic()
    deadline = resumed + max(seconds, (resumed - started) / _REPLAY_SHARE if seconds else 0)
    while dagger.rounds_done < config.recipe.rounds:
        list(run.run_round())
        if time.monotonic() >= deadline:
            break
    earlier = read_metrics(folder).get("training_s", 0.0)
    add_metrics(folder, {"training_s": earlier + time.monotonic() - resumed})
    if dagger.rounds_done == config.recipe.rounds:
        assert run.best is not None
        add_metrics(folder, {"score": _score(config, run.policy_path) | {"f": run.best.f}})


def _score(config: TrainingConfig, policy: Path) -> dict[str, Any]:
    """Every run, and its expert, flies the same flights, on a path that no recipe trains on."""
    from quad_il.control.policy import load_policy
    from quad_il.evaluation.robustness import Case, score

    student, expert = (
        score(config.airframe, Case("usual"), "", controller, count=64, seed=0)
        for controller in (load_policy(policy), config.recipe.expert)
    )
    return {
        "rmse_m": student.rmse_m,
        "expert_rmse_m": expert.rmse_m,
        "crashes": student.crashes,
        "flights": student.flights,
    }
