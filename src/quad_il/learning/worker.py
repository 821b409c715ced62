"""DAgger rounds in a process of their own, so that training never holds up a control loop."""

import multiprocessing
import signal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from quad_il.formats.errors import InputError
from quad_il.learning.demonstrations import Demonstrations
from quad_il.learning.recipe import TrainingConfig


class Report(NamedTuple):
    """The worker is idle. Its first report comes before any round, and has no checkpoint."""

    rounds_done: int
    checkpoint: str  # the latest round's policy or, after the last round, the best one
    progress: str


class TrainingWorker:
    def __init__(self, config: TrainingConfig, folder: Path, device: str, batched: bool) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy DDS's threads' locks
        self._pipe, far_end = context.Pipe()
        arguments = (far_end, config, folder, device, batched)
        self._process = context.Process(target=_work, args=arguments, daemon=True)
        self._process.start()
        far_end.close()
        self._report: Report | None = None

    def poll(self) -> Report | None:
        """The latest report, or None while the worker is busy. Never blocks."""
        if self._report is None and self._pipe.poll():
            try:
                answer = self._pipe.recv()
            except (EOFError, ConnectionError):
                raise ChildProcessError("the training process has died") from None
            if isinstance(answer, InputError):
                raise answer
            self._report = answer
        return self._report

    def start_round(self, live: Demonstrations) -> None:
        self._report = None
        self._pipe.send(live)

    def close(self) -> None:
        self._process.terminate()
        self._process.join()


def _work(
    pipe: Connection, config: TrainingConfig, folder: Path, device: str, batched: bool
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the node decides when this process ends
    from quad_il.learning.dagger import Dagger  # only this process pays for importing torch
    from quad_il.learning.training_run import TrainingRun

    try:
        dagger = Dagger(
            config.airframe, config.recipe, seed=config.seed, device=device, batched=batched
        )
        run = TrainingRun(dagger, folder)
        pipe.send(Report(0, "", "waiting for the first demonstrations"))
        for index in range(config.recipe.rounds):
            *_, last = run.run_round(pipe.recv())
            checkpoint = run.checkpoint_path(index)
            if dagger.rounds_done == config.recipe.rounds:
                run.finish()
                checkpoint = run.policy_path
            pipe.send(Report(dagger.rounds_done, str(checkpoint), last.describe(config.recipe)))
    except InputError as error:
        pipe.send(error)
    except (EOFError, ConnectionError):
        pass  # the node has gone
