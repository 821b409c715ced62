"""Hands unfinished runs to workers, and keeps what comes back."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from typing import NamedTuple

from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import CONFIG, METRICS, read_metrics
from quad_il.formats.settings import Settings, parse, write_yaml
from quad_il.learning.sweep.grid import Run
from quad_il.learning.sweep.leg import Files, read_files, train_leg, write_files


class Score(Settings):
    rmse_m: float | None  # None if every flight crashed
    expert_rmse_m: float | None
    crashes: int
    flights: int
    f: float | None = None  # the paper's imitation error, on the recipe's validation flights


class Standing(Settings, extra="ignore"):
    """What a run's metrics.json says of its end."""

    score: Score | None = None
    failure: str | None = None
    training_s: float = 0.0

    @property
    def is_over(self) -> bool:
        return bool(self.score or self.failure)


class News(NamedTuple):
    run: Run
    standing: Standing
    mishap: str = ""  # why a worker gave nothing back; unlike a failure, it may not happen again


def read_standing(run: Run) -> Standing:
    try:
        return parse(Standing, read_metrics(run.folder), METRICS)
    except (ValueError, OSError) as error:
        raise InputError(
            f"{run.folder} is damaged ({error}). Delete that folder, to have it trained again."
        ) from None


def dispatch(runs: Sequence[Run], executor: Executor, leg_seconds: float) -> Iterator[News]:
    """Train `runs` from where they stand, and tell of each as it ends."""
    returned: SimpleQueue[Future[Files]] = SimpleQueue()
    pending: dict[Future[Files], Run] = {}

    def hand_out(run: Run) -> None:
        try:
            leg = executor.submit(train_leg, run.config, read_files(run.folder), leg_seconds)
        except RuntimeError as error:  # the workers are gone
            leg = Future()
            leg.set_exception(error)
        pending[leg] = run
        leg.add_done_callback(returned.put)

    def take_back(leg: Future[Files]) -> News:
        """Lets go of `leg`: Dask would train it again if it were held when its worker died."""
        run = pending.pop(leg)
        try:
            files = leg.result()
        except Exception as error:
            cause = str(error) or "the workers are gone"
            return News(run, Standing(), f"{type(error).__name__}: {cause}")
        run.folder.mkdir(parents=True, exist_ok=True)
        write_yaml(run.folder / CONFIG, run.config.model_dump(mode="json"))
        write_files(run.folder, files)
        return News(run, read_standing(run))

    for run in runs:
        hand_out(run)
    while pending:
        news = take_back(returned.get())
        if news.mishap or news.standing.is_over:
            yield news
        else:
            hand_out(news.run)
