"""Whole escort flights in simulation, and the log that any flight leaves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from quad_il.escort.classifier import Classifier, PhaseClassifier
from quad_il.escort.follower import FollowerStep, FsmFollower
from quad_il.escort.machine import State
from quad_il.escort.plans import Plan
from quad_il.escort.policy_follower import FollowerPolicy, PolicyFollower
from quad_il.escort.settings import TICK, EscortSettings, drone_names
from quad_il.escort.signals import Vocabulary
from quad_il.escort.tiers import Tier
from quad_il.escort.world import World
from quad_il.flight.airframe import Airframe
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement
from quad_il.safety.plane import Codes
from quad_il.safety.supervisor import LONGEST_ENDING

_TICKS_AT_ONCE = 800_000  # over all drones of a batch; bounds the log's memory

Decide = Callable[[float, Measurement, Measurement], FollowerStep]
"""The followers' tick: the time, the leader's position and their own."""


@dataclass(frozen=True)
class EscortLog:
    """One flight, a row for each tick. Drone 0 is the leader."""

    time: Array  # (rows,) s, rising, on any clock
    motion: Array  # (rows, drones, 13), as `MOTION_COLUMNS`
    phase_true: Codes  # (rows,) the `Phase` commanded over the step that led to the row
    phase: Codes  # (rows, followers) the `Phase` that each read
    state: Codes  # (rows, followers) each one's `State`
    command: Array  # (rows, drones, 3) m/s, from the safety stage
    interventions: Codes  # (rows, drones) `Intervention` flags
    confidence: Array | None = None  # (rows, followers)
    signal_true: Codes | None = None  # (rows,) the gesture being made over that step
    signal: Codes | None = None  # (rows, followers) the one that each read
    tally: Codes | None = None  # (rows, 2) the calls acknowledged so far, and those given up
    words: tuple[str, ...] = ()  # the signals' names; none without a vocabulary
    impact: Array | None = None  # (drones,) m/s; if unknown, it is read from `motion`

    def first(self, rows: int) -> "EscortLog":
        columns = {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        columns.pop("impact", None)
        cut: dict[str, Any] = {name: column[:rows] for name, column in columns.items()}
        return replace(self, **cut)

    @property
    def names(self) -> list[str]:
        return list(drone_names(self.motion.shape[1] - 1))


@dataclass(frozen=True)
class Crew:
    """Who flies the followers. With a policy alone it flies and reads the phase by itself."""

    reader: Classifier | FollowerPolicy  # a classifier, or a policy for its phase head
    policy_flies: bool = False
    drop_outs: tuple[float, ...] = ()  # s, at which each follower of the fsm leaves; inf for never

    @property
    def classifier(self) -> Classifier | None:
        return self.reader if isinstance(self.reader, Classifier) else None

    @property
    def vocabulary(self) -> Vocabulary | None:
        return self.classifier.vocabulary if self.classifier else None

    def formation(self, settings: EscortSettings) -> EscortSettings:
        """The settings as flown: a policy has its own trail, and gestures need room."""
        if isinstance(self.reader, FollowerPolicy):
            formation = self.reader.formation(settings)
            return formation if self.policy_flies else settings
        if self.vocabulary is None:
            return settings
        room = max(settings.gesture_room, round(self.vocabulary.reach, 3))
        return settings.amended("with room for gestures", gesture_room=room)

    def board(self, settings: EscortSettings, count: int) -> Decide:
        if isinstance(self.reader, FollowerPolicy):
            policy = PolicyFollower(self.reader, settings, count)
            if self.policy_flies:
                return policy.step
        else:
            classifier = PhaseClassifier(self.reader, settings, count)
        machine = FsmFollower(settings, count, self.vocabulary)

        def decide(now: float, leader: Measurement, team: Measurement) -> FollowerStep:
            if self.drop_outs:
                machine.dismiss(now >= np.array(self.drop_outs))
            if self.classifier:
                return machine.step(now, leader, team, classifier.step(now, leader))
            return machine.step(now, leader, team, policy.read(now, leader, team))

        return decide


def fly_escorts(
    plans: Sequence[Plan],
    crew: Crew,
    tier: Tier,
    settings: EscortSettings,
    rng: np.random.Generator,
    airframe: Airframe | None = None,
) -> Iterator[EscortLog]:
    """The log of each plan's flight, in order."""
    longest = max(len(plan.phase) for plan in plans)
    at_once = max(_TICKS_AT_ONCE // (longest * len(settings.names)), 1)
    for first in range(0, len(plans), at_once):
        batch = plans[first : first + at_once]
        world = World(batch, tier, settings, rng, classifier=crew.classifier, airframe=airframe)
        yield from _fly_batch(world, batch, crew, settings)


def _fly_batch(
    world: World, plans: Sequence[Plan], crew: Crew, settings: EscortSettings
) -> Iterator[EscortLog]:
    decide, shape = crew.board(settings, len(plans)), (len(plans), settings.followers)
    lands = np.array([plan.lands for plan in plans])
    deadline = np.array([plan.most_ticks(settings.repeats) for plan in plans])
    deadline += round(LONGEST_ENDING / TICK)
    ends = np.zeros(len(plans), int)
    impact = world.impact
    rows = []
    while not ends.all():
        motion, phase_true, signal_true = world.motion, world.phase, world.signal
        finished = world.leader_finished
        step = decide(world.now, world.sensed.of(0), world.team)
        command, interventions = world.step(step.request)
        state, reading = step.state.reshape(shape), step.reading
        rows.append(
            [
                motion.astype(np.float32),
                phase_true,
                reading.phase.reshape(shape),
                state,
                command.velocity.astype(np.float32),
                interventions,
                reading.confidence.reshape(shape),
            ]
        )
        if crew.vocabulary:
            rows[-1] += signal_true, reading.signal.reshape(shape), world.tally
        are_down = (state == State.LANDED).all(axis=1)
        is_over = finished & (are_down | ~lands) | (world.ticks >= deadline)
        if (ending := is_over & (ends == 0)).any():
            ends[ending], impact[ending] = world.ticks, world.impact[ending]

    words = crew.vocabulary.words if crew.vocabulary else ()
    columns = [np.stack(column, axis=1) for column in zip(*rows, strict=True)]
    for flight, end in enumerate(ends):
        parts: list[Any] = [column[flight, :end].copy() for column in columns]
        yield replace(EscortLog(np.arange(end) * TICK, *parts), words=words, impact=impact[flight])
