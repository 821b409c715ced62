"""Whole escort flights in simulation, and the log that any flight leaves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quad_il.control.network import Network
from quad_il.escort.classifier import PhaseClassifier
from quad_il.escort.follower import FollowerStep, FsmFollower
from quad_il.escort.machine import State
from quad_il.escort.plans import Plan
from quad_il.escort.policy_follower import FollowerPolicy, PolicyFollower
from quad_il.escort.settings import TICK, EscortSettings
from quad_il.escort.tiers import Tier
from quad_il.escort.world import World
from quad_il.flight.airframe import Airframe
from quad_il.flight.references import Array
from quad_il.flight.telemetry import Measurement
from quad_il.safety.plane import Codes
from quad_il.safety.supervisor import LONGEST_ENDING

_TICKS_AT_ONCE = 400_000  # over all flights of a batch; bounds the log's memory

Decide = Callable[[float, Measurement, Measurement], FollowerStep]
"""A follower's tick: the time, the leader's position and its own."""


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
    impact: Array | None = None  # (drones,) m/s; if unknown, it is read from `motion`

    @property
    def names(self) -> list[str]:
        others = (f"follower{number}" for number in range(2, self.motion.shape[1]))
        return ["leader", "follower", *others]


@dataclass(frozen=True)
class Crew:
    """Who flies the follower. With a policy alone it flies and reads the phase by itself."""

    reader: Network | FollowerPolicy  # a classifier, or a policy for its phase head
    policy_flies: bool = False

    def formation(self, settings: EscortSettings) -> EscortSettings:
        """The settings as they will be flown: a policy has its own trail distance."""
        if isinstance(self.reader, Network) or not self.policy_flies:
            return settings
        return self.reader.formation(settings)

    def board(self, settings: EscortSettings, count: int) -> Decide:
        machine = FsmFollower(settings, count)
        if isinstance(self.reader, Network):
            classifier = PhaseClassifier(self.reader, settings, count)
            return lambda now, leader, own: machine.step(
                now, leader, own, classifier.step(now, leader)
            )
        policy = PolicyFollower(self.reader, settings, count)
        if self.policy_flies:
            return policy.step
        return lambda now, leader, own: machine.step(
            now, leader, own, policy.read(now, leader, own)
        )


def fly_escorts(
    plans: Sequence[Plan],
    crew: Crew,
    tier: Tier,
    settings: EscortSettings,
    rng: np.random.Generator,
    airframe: Airframe | None = None,
) -> Iterator[EscortLog]:
    """The log of each plan's flight, in order."""
    at_once = max(_TICKS_AT_ONCE // max(len(plan.phase) for plan in plans), 1)
    for first in range(0, len(plans), at_once):
        batch = plans[first : first + at_once]
        world = World(batch, tier, settings, rng, airframe=airframe)
        yield from _fly_batch(world, batch, crew.board(settings, len(batch)))


def _fly_batch(world: World, plans: Sequence[Plan], decide: Decide) -> Iterator[EscortLog]:
    lands = np.array([plan.lands for plan in plans])
    deadline = np.array([len(plan.phase) for plan in plans]) + round(LONGEST_ENDING / TICK)
    ends = np.zeros(len(plans), int)
    impact = world.impact
    rows = []
    while not ends.all():
        motion, phase_true, finished = world.motion, world.phase, world.leader_finished
        step = decide(world.now, world.sensed.of(0), world.sensed.of(1))
        command, interventions = world.step(step.request)
        phase, confidence = step.reading
        rows.append(
            (
                motion.astype(np.float32),
                phase_true,
                phase[:, None],
                step.state[:, None],
                command.velocity.astype(np.float32),
                interventions,
                confidence[:, None],
            )
        )
        is_over = finished & ((step.state == State.LANDED) | ~lands) | (world.ticks >= deadline)
        if (ending := is_over & (ends == 0)).any():
            ends[ending], impact[ending] = world.ticks, world.impact[ending]

    columns = [np.stack(column, axis=1) for column in zip(*rows, strict=True)]
    for flight, end in enumerate(ends):
        parts = [column[flight, :end].copy() for column in columns]
        yield EscortLog(np.arange(end) * TICK, *parts, impact[flight])  # type: ignore[call-arg]
