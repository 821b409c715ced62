"""A DAgger run in its folder: checkpoints, history, resuming, and the paper's figures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from quad_il.control.experts import Expert
from quad_il.control.network import network_arrays
from quad_il.control.policy import POLICY_FILE, Policy, load_policy
from quad_il.control.rollout import Flights, fly
from quad_il.evaluation.tracking import tracking_metrics
from quad_il.flight import shapes
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import add_metrics, read_metrics
from quad_il.learning.dagger import Dagger, Validation
from quad_il.learning.demonstrations import Demonstrations


class TrainingRun:
    """Keeps the folder current, so that an interruption loses at most the round in progress.

    `policy.safetensors` is the best policy so far, and `checkpoints/` holds each round's last.
    """

    def __init__(self, dagger: Dagger, folder: Path) -> None:
        self.dagger, self.folder = dagger, folder
        self.history: list[Validation] = []
        self.best: Validation | None = None
        (folder / "checkpoints").mkdir(exist_ok=True)

    @property
    def policy_path(self) -> Path:
        return self.folder / POLICY_FILE

    def checkpoint_path(self, round_index: int) -> Path:
        return self.folder / "checkpoints" / f"round_{round_index:03}.safetensors"

    def resume(self) -> None:
        """Take up the rounds that the folder holds. Their data is flown again, not stored."""
        try:
            record = read_metrics(self.folder).get("training")
            if record is None:
                return
            rounds, self.best = int(record["rounds"]), _validation(record["best"])
            self.history = [_validation(row) for row in record["history"] if row["round"] < rounds]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self.folder}: metrics.json is damaged ({error}). Restore it, or train again."
            ) from None
        for index in range(rounds):
            self.dagger.replay_round(load_policy(self.checkpoint_path(index)))

    def run_round(self, live: Demonstrations | None = None) -> Iterator[Validation]:
        for validation in self.dagger.run_round(live):
            policy = self._finite_policy()
            self.history.append(validation)
            if self.best is None or validation.rank < self.best.rank:
                policy.save(self.policy_path)
                self.best = validation
            self._record()
            yield validation
        policy.save(self.checkpoint_path(validation.round))
        self._record()

    def finish(self) -> Flights:
        """Draw the paper's three figures. Returns the best policy's flight of the square."""
        from quad_il.evaluation import tracking_figures as figures  # matplotlib is slow to import

        assert self.best is not None
        history = [row._asdict() for row in self.history]
        best = min(range(len(history)), key=lambda index: self.history[index].rank)
        figures.draw_learning_curves(self.folder / "learning_curves.png", history, best)

        expert = self.dagger.expert
        flights = {figures.NETWORK: self._fly_square(load_policy(self.policy_path), expert)}
        if self.dagger.batched:  # otherwise the teacher was a node, which cannot be flown here
            flights = {figures.EXPERT: self._fly_square(None, expert), **flights}
            scores = tracking_metrics(flights[figures.EXPERT], self.dagger.airframe)
            add_metrics(self.folder, {"expert_settled_rmse_m": scores["settled_rmse_m"]})
        figures.draw_flights(self.folder / "expert_vs_network.png", flights)

        checkpoints = map(self.checkpoint_path, range(self.dagger.rounds_done))
        # These need no labels, and a user's expert is slow to give them.
        rounds = [self._fly_square(load_policy(path), None, log_every=10) for path in checkpoints]
        teachers = flights.get(figures.EXPERT)
        figures.draw_rounds(self.folder / "flights_by_round.png", rounds, teachers)
        return flights[figures.NETWORK]

    def _fly_square(
        self, policy: Policy | None, expert: Expert | None, log_every: int = 1
    ) -> Flights:
        airframe, rate = self.dagger.airframe, self.dagger.recipe.rate
        square, seconds = shapes.square(), shapes.SQUARE_SECONDS
        return fly(
            airframe,
            square,
            seconds,
            expert=expert,
            privileged=True,
            policy=policy,
            rate=rate,
            log_every=log_every,
        ).drone(0)

    def _finite_policy(self) -> Policy:
        policy = self.dagger.latest
        assert policy is not None
        if not all(np.isfinite(array).all() for array in network_arrays(policy.network).values()):
            raise InputError("training diverged. Lower the recipe's 'learning_rate'.")
        return policy

    def _record(self) -> None:
        assert self.best is not None
        record = {
            "rounds": self.dagger.rounds_done,
            "best": self.best._asdict(),
            "history": [row._asdict() for row in self.history],
        }
        add_metrics(self.folder, {"policy": POLICY_FILE, "training": record})


def _validation(row: dict[str, Any]) -> Validation:
    values: dict[str, Any] = {key: np.nan if value is None else value for key, value in row.items()}
    return Validation(**values)
