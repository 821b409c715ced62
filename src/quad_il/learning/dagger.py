"""DAgger (Ross, Gordon and Bagnell, 2011), as in algorithm 1 of the paper."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quad_il.control.experts import Expert, expert_name
from quad_il.control.policy import Policy
from quad_il.control.rollout import Flights
from quad_il.evaluation.tracking import imitation_error, tracking_metrics
from quad_il.flight.airframe import Airframe
from quad_il.formats.errors import InputError
from quad_il.learning.demonstrations import Demonstrations, collect, joined
from quad_il.learning.perceptron import open_device
from quad_il.learning.recipe import Recipe
from quad_il.learning.student import Student
from quad_il.learning.syllabus import VALIDATION_FLIGHTS, examination

_EXPERT_CRASHES_ALLOWED = VALIDATION_FLIGHTS // 8
_EXPERT_RMSE_ALLOWED = 1.0  # m
_VALIDATION_LOG_EVERY = 10
_VALIDATION_SECONDS_IN_PYTHON = 12.0  # a user's expert costs a Python call in every step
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
    """Learns from an expert in batched flights, and from any demonstrations handed to a round.

    With `batched=False` it learns from those alone, and F is taken on a share that is held out.
    Each round draws from its own random stream, so a resumed run equals an unbroken one.
    """

    def __init__(
        self,
        airframe: Airframe,
        recipe: Recipe,
        *,
        expert: Expert | None = None,
        seed: int = 0,
        device: str = "cpu",
        batched: bool = True,
    ) -> None:
        self.airframe, self.recipe, self.seed, self.batched = airframe, recipe, seed, batched
        self.expert = expert or recipe.expert
        self.rounds_done = 0
        self.latest: Policy | None = None
        self._device = open_device(device)
        self._student: Student | None = None
        self._held_out: list[Demonstrations] = []

    def check_expert(self) -> None:
        """Fly the expert alone, and refuse to learn from one that cannot fly."""
        flights = self.validation_flights(None)
        metrics, crashes = tracking_metrics(flights, self.airframe), np.count_nonzero(flights.crash)
        if crashes > _EXPERT_CRASHES_ALLOWED:
            first = np.flatnonzero(flights.crash)[0]
            fault = (
                f"it crashed in {crashes} of {VALIDATION_FLIGHTS} flights (the first: "
                f"{metrics['crash']}, after {flights.end_time[first]:.2f} s)"
            )
        elif not metrics["settled_rmse_m"] <= _EXPERT_RMSE_ALLOWED:
            fault = f"it stays {metrics['settled_rmse_m']:.2f} m (RMS) from the reference"
        else:
            return
        remedy = (
            "Check the airframe's constants and their units."
            if isinstance(self.expert, str)
            else "Check its signs, its gains and its units: thrust in N, body torques in N·m, z up."
        )
        raise InputError(
            f"expert '{expert_name(self.expert)}' cannot fly this airframe: {fault}. {remedy}"
        )

    def run_round(self, live: Demonstrations | None = None) -> Iterator[Validation]:
        """Fly, label, aggregate and train. `latest` is the policy of each validation yielded."""
        student = self._aggregate(live)
        index = self.rounds_done
        for epoch, cost in enumerate(student.train_round(index, self._rng(index, 1))):
            self.latest = Policy(
                student.network,
                self.airframe,
                self.recipe.rate,
                self.seed,
                layout=self.recipe.layout_for(self.expert),
                expert=expert_name(self.expert),
            )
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

    def validation_flights(self, policy: Policy | None) -> Flights:
        """The same flights every time, by `policy` or else by the expert."""
        rng = self._rng(0, 2)
        exercise = examination(self.airframe, self.recipe, rng)
        if not isinstance(self.expert, str):
            exercise = exercise._replace(seconds=_VALIDATION_SECONDS_IN_PYTHON)
        return exercise.fly(
            self.airframe,
            expert=self.expert,
            policy=policy,
            rate=self.recipe.rate,
            rng=rng,
            log_every=_VALIDATION_LOG_EVERY,
        )

    def _aggregate(self, live: Demonstrations | None) -> Student:
        parts = [live] if live else []
        if self.batched:
            beta, rng = self.recipe.beta(self.rounds_done), self._rng(self.rounds_done, 0)
            parts.append(collect(self.airframe, self.recipe, self.latest, beta, rng, self.expert))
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
