"""DAgger (Ross, Gordon and Bagnell, 2011), as in algorithm 1 of the paper."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quad_il.compute.records import from_array, to_array
from quad_il.control.policy import Policy
from quad_il.control.rollout import Flights, fly
from quad_il.evaluation.tracking import imitation_error, tracking_metrics
from quad_il.flight import shapes
from quad_il.flight.airframe import Airframe
from quad_il.flight.dynamics import State
from quad_il.flight.starts import hover_start, perturbed_start
from quad_il.learning.demonstrations import Demonstrations, collect, joined
from quad_il.learning.perceptron import open_device
from quad_il.learning.recipe import Recipe
from quad_il.learning.student import Student

VALIDATION_FLIGHTS = 64
_VALIDATION_LOG_EVERY = 10
_HELD_OUT_EVERY = 10


class Validation(NamedTuple):
    """How the network does on its own, after one epoch."""

    round: int
    epoch: int
    beta: float  # of the flights that this round added
    samples: int
    cost: float
    f: float
    rmse_m: float
    crashes: int  # of `VALIDATION_FLIGHTS`

    @property
    def rank(self) -> tuple[int, float]:
        """Lower is better. The paper goes by F alone, which could pick a network that crashes."""
        return self.crashes, self.f if math.isfinite(self.f) else math.inf

    def describe(self, recipe: Recipe) -> str:
        epoch = f" epoch {self.epoch + 1}/{recipe.epochs}" if recipe.epochs > 1 else ""
        return (
            f"round {self.round + 1}/{recipe.rounds}{epoch}  β {self.beta:.2f}  "
            f"samples {self.samples:,}  cost {self.cost:.3g}  F {self.f:.4f}  "
            f"RMSE {self.rmse_m:.3f} m  crashes {self.crashes}/{VALIDATION_FLIGHTS}"
        )


class Dagger:
    """Learns from the PID in batched flights, and from any demonstrations handed to a round.

    With `batched=False` it learns from those alone, and F is taken on a share that is held out.
    Each round draws from its own random stream, so a resumed run equals an unbroken one.
    """

    def __init__(
        self,
        airframe: Airframe,
        recipe: Recipe,
        *,
        seed: int = 0,
        device: str = "cpu",
        batched: bool = True,
    ) -> None:
        self.airframe, self.recipe, self.seed, self.batched = airframe, recipe, seed, batched
        self.rounds_done = 0
        self.latest: Policy | None = None
        self._device = open_device(device)
        self._student: Student | None = None
        self._held_out: list[Demonstrations] = []

    def run_round(self, live: Demonstrations | None = None) -> Iterator[Validation]:
        """Fly, label, aggregate and train. `latest` is the policy of each validation yielded."""
        student = self._aggregate(live)
        index = self.rounds_done
        for epoch, cost in enumerate(student.train_round(index, self._rng(index, 1))):
            self.latest = Policy(student.network, self.airframe, self.recipe.rate, self.seed)
            flights = self.validation_flights(self.latest)
            metrics = tracking_metrics(flights, self.airframe)
            if not self.batched:
                features, labels = joined(self._held_out)
                metrics["f"] = imitation_error(student.predict(features), labels)
            yield Validation(
                round=index,
                epoch=epoch,
                beta=self.recipe.beta(index),
                samples=student.samples,
                cost=cost,
                f=metrics["f"],
                rmse_m=metrics["settled_rmse_m"],
                crashes=int(np.count_nonzero(flights.crash)),
            )
        self.rounds_done += 1

    def replay_round(self, result: Policy) -> None:
        """Fly a finished round again for its data, and take its weights in place of training."""
        self._aggregate(None).restore(result.network)
        self.latest = result
        self.rounds_done += 1

    def validation_flights(self, policy: Policy) -> Flights:
        """The paper's square: the first flight from hover, the others from perturbed starts."""
        body, square = self.airframe.body, shapes.square()
        starts = to_array(perturbed_start(body, square, VALIDATION_FLIGHTS, self._rng(0, 2)))
        starts[0] = to_array(hover_start(body, square))
        return fly(
            self.airframe,
            square,
            shapes.SQUARE_SECONDS,
            policy=policy,
            count=VALIDATION_FLIGHTS,
            start=from_array(State, starts),
            log_every=_VALIDATION_LOG_EVERY,
        )

    def _aggregate(self, live: Demonstrations | None) -> Student:
        parts = [live] if live else []
        if self.batched:
            beta, rng = self.recipe.beta(self.rounds_done), self._rng(self.rounds_done, 0)
            parts.append(collect(self.airframe, self.recipe, self.latest, beta, rng))
        new = joined(parts)
        if not self.batched:
            held = np.arange(len(new.labels)) % _HELD_OUT_EVERY == 0
            self._held_out.append(Demonstrations(new.features[held], new.labels[held]))
            new = Demonstrations(new.features[~held], new.labels[~held])
        if self._student is None:
            self._student = Student(new, self.airframe, self.recipe, self.seed, self._device)
        self._student.aggregate(new)
        return self._student

    def _rng(self, round_index: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, round_index, purpose])
