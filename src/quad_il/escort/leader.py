"""The leader: it flies a plan, knows its own true phase, and repeats what goes unanswered."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quad_il.control.velocity_drones import Command
from quad_il.escort.calls import Roll, random_calls
from quad_il.escort.classifier import Classifier
from quad_il.escort.pilot import Pilot
from quad_il.escort.plans import LEADER_ACCELERATION, Plan
from quad_il.escort.script import load_script
from quad_il.escort.settings import TICK, EscortSettings, Phase
from quad_il.escort.signals import NO_SIGNAL, Vocabulary
from quad_il.escort.tiers import Tier, random_plan
from quad_il.flight.references import Array
from quad_il.flight.telemetry import NO_NEWS, Measurement
from quad_il.formats.settings import is_yaml, locate
from quad_il.safety.limits import GROUND_HEIGHT, TOUCHDOWN_SPEED
from quad_il.safety.plane import Codes
from quad_il.safety.reckoning import VELOCITY_LAG

RANDOM = "random"
_SPIN_UP_TICKS = 6  # before take-off, in which the rotors come up to speed
_IDLING_SINK = 0.05  # m/s asked for meanwhile, which keeps the drone on the floor
_POSITION_GAIN = 1.0  # 1/s
_CORRECTION_MAX = 0.2  # m/s on each axis, so that a leader that was held up does not rush


class LeaderStep(NamedTuple):
    request: Command
    phase: Any  # (leaders,) the `Phase` that this request belongs to
    finished: Any  # (leaders,) the plan is flown and, if it lands, the motors are off
    signal: Any  # (leaders,) the gesture that this request belongs to


def load_plans(
    name: str | Path,
    settings: EscortSettings,
    tier: Tier,
    rng: np.random.Generator,
    count: int = 1,
    mark: Any = (0.0, 0.0, 0.0),
    vocabulary: Vocabulary | None = None,
) -> list[Plan]:
    """Plans from `random`, a shipped script's name, a YAML script or a CSV track.

    A track keeps its own coordinates; the others start from `mark`. With a `vocabulary`, random
    leaders make its gestures.
    """
    if str(name).lower() == RANDOM:
        calls = random_calls(vocabulary, settings) if vocabulary else None
        return [random_plan(tier, settings, mark, rng, calls) for _ in range(count)]
    path = locate(name, "leaders")
    if is_yaml(path):
        return [load_script(path, settings, mark, tier.kinematic, vocabulary)] * count

    from quad_il.escort.recorded import load_recording  # scipy is slow to import

    return [load_recording(path, settings)] * count


class Leader:
    """Flies each of `plans`. Their clock starts at the first step.

    With a `classifier` of gestures, it reads its followers' acknowledgements.
    """

    def __init__(
        self, plans: Sequence[Plan], settings: EscortSettings, classifier: Classifier | None = None
    ) -> None:
        ticks = max(len(plan.phase) for plan in plans) + 1
        rows = [np.minimum(np.arange(ticks), len(plan.phase) - 1) for plan in plans]
        self._position = np.stack([p.position[r] for p, r in zip(plans, rows, strict=True)], 1)
        self._phase = np.stack([p.phase[r] for p, r in zip(plans, rows, strict=True)], 1)
        self._last_tick = np.array([len(plan.phase) - 1 for plan in plans])
        self._first_tick = (self._phase != Phase.LAND).argmax(axis=0) - 1
        self._lands = np.array([plan.lands for plan in plans])
        self._played = np.array([plan.played for plan in plans])
        self._is_down = np.zeros(len(plans), bool)
        self._pilot = Pilot(settings, LEADER_ACCELERATION, len(plans))
        self._start: float | None = None

        self._flights, self._repeated = np.arange(len(plans)), np.zeros(len(plans), int)
        self._signal = np.full(self._phase.shape, NO_SIGNAL)
        self._is_waiting = np.zeros(self._phase.shape, bool)
        for flight, plan in enumerate(plans):
            for signal, start, end, stop in plan.calls:
                self._signal[start:end, flight], self._is_waiting[end:stop, flight] = signal, True
        listens = classifier is not None and any(plan.calls for plan in plans)
        self._roll = Roll(plans, classifier, settings) if classifier and listens else None

    @property
    def tally(self) -> Codes:
        """(leaders, 2): the calls that were acknowledged so far, and those given up."""
        return self._roll.tally.copy() if self._roll else np.zeros((len(self._flights), 2), int)

    def planned(self, elapsed: float) -> tuple[Array, Array]:
        """Where the plans are after `elapsed` seconds, and their velocities from there on."""
        tick, flights = self._tick(elapsed), self._flights
        position = self._position[tick, flights]
        velocity = (self._position[tick + 1, flights] - position) / TICK
        return position + velocity * (elapsed - (tick + self._repeated) * TICK)[:, None], velocity

    def step(self, now: float, own: Measurement, team: Measurement = NO_NEWS) -> LeaderStep:
        """The plan's velocity, and a gentle pull towards its position."""
        elapsed, pilot, flights = self._elapsed(now), self._pilot, self._flights
        pilot.locate(now, own)
        if self._roll:
            tick = self._tick(elapsed)
            is_waiting = self._is_waiting[tick, flights]
            self._repeated += self._roll.step(now, pilot.elapsed, team, tick, is_waiting)
        tick = self._tick(elapsed)
        position, velocity = self.planned(elapsed)
        pull = _POSITION_GAIN * (position - pilot.estimates["stop"])
        velocity += pull.clip(-_CORRECTION_MAX, _CORRECTION_MAX) * pilot.is_located[:, None]

        phase, is_over = self._phase[tick + 1, flights], tick >= self._last_tick
        has_started = tick >= self._first_tick - _SPIN_UP_TICKS
        is_low = position[:, 2] < GROUND_HEIGHT
        settles = (phase == Phase.LAND) & (is_over | is_low) & (tick > self._first_tick)
        velocity[tick < self._first_tick] = (0, 0, -_IDLING_SINK)
        velocity[settles, 2] = -TOUCHDOWN_SPEED  # wherever the floor turns out to be
        self._is_down = settles & (self._is_down | pilot.has_touched_down)
        request = pilot.request(velocity, has_started & ~self._is_down | self._played)
        if self._played.any():
            # What a drone would need to fly the plan exactly runs ahead of it by the drone's lag,
            # and so gives the safety stage the warning that a flown request does.
            ahead = self.planned(elapsed + VELOCITY_LAG)[1]
            request.velocity[self._played] = ahead[self._played]
        finished = is_over & (self._is_down | ~self._lands | self._played)
        return LeaderStep(request, phase, finished, self._signal[tick, flights])

    def _elapsed(self, now: float) -> float:
        self._start = now if self._start is None else self._start
        return max(now - self._start, 0.0)

    def _tick(self, elapsed: float) -> Codes:
        return np.minimum(int(elapsed / TICK + 1e-4) - self._repeated, len(self._phase) - 2)
