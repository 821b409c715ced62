"""A leader's flight, laid out tick by tick."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quad_il.escort.settings import TICK, Phase
from quad_il.flight.references import Array
from quad_il.safety.limits import TOUCHDOWN_SPEED
from quad_il.safety.plane import Codes

MAX_FLIGHT_SECONDS = 3600.0
GROUND_SECONDS = 1.0  # at rest before take-off, in which the followers get their first readings
LEADER_ACCELERATION = 5.0  # m/s²
_FLARE_HEIGHT = 0.4  # m, from which a descent is no faster than the touchdown


class Call(NamedTuple):
    """A gesture, and the hover in which its answers are awaited. Times are ticks of a plan."""

    signal: int
    start: int
    end: int
    stop: int


@dataclass(frozen=True)
class Plan:
    position: Array  # (ticks, 3) m, world frame
    phase: Codes  # (ticks,) the `Phase` of the step that led to each position
    played: bool = False  # a simulator shows it exactly, in place of flying a drone along it
    calls: tuple[Call, ...] = ()

    def most_ticks(self, repeats: int) -> int:
        return len(self.phase) + repeats * sum(call.stop - call.start for call in self.calls)

    @property
    def lands(self) -> bool:
        return bool(self.phase[-1] == Phase.LAND)


class Route:
    """Builds a plan leg by leg, from rest on the ground at `mark`.

    The velocity changes at `acceleration`. What a leg loses in speeding up, the next gains in
    slowing down, so displacements add up as they are given, to a few centimetres a leg.
    """

    def __init__(self, mark: Array, acceleration: float, wait: float = GROUND_SECONDS) -> None:
        self._acceleration = acceleration
        self._positions = [np.array([mark], np.float64)]
        self._phases = [np.array([Phase.LAND])]
        self._velocity = np.zeros(3)
        self.calls: list[Call] = []
        self.floor = float(mark[2])
        self.add(Phase.LAND, still(wait))

    @property
    def position(self) -> Array:
        return self._positions[-1][-1]

    @property
    def seconds(self) -> float:
        return sum(map(len, self._phases)) * TICK

    def preview(self, velocities: Array) -> Array:
        """The positions that a leg of (ticks, 3) velocities would pass."""
        return self.position + np.cumsum(self._ramped(velocities), axis=0) * TICK

    def add(self, phase: Phase, velocities: Array) -> None:
        self._positions.append(self.preview(velocities))
        self._phases.append(np.full(len(velocities), phase))
        self._velocity = self._ramped(velocities)[-1]

    def call(self, signal: int, offsets: Array, wait: float) -> None:
        """Fly a gesture's (ticks + 1, 3) offsets, and then hover for `wait` seconds."""
        start, rest = sum(map(len, self._phases)) - 1, still(wait)
        self.add(Phase.HOVER, np.vstack([np.diff(offsets, axis=0) / TICK, rest]))
        end = start + len(offsets) - 1
        self.calls.append(Call(signal, start, end, end + len(rest)))

    def descent(self, speed: float, height: float = 0.0) -> Array:
        """The velocities down to `height` above the floor, slowed for the last stretch."""
        start = self.position[2] - self.floor
        flare = min(max(height, _FLARE_HEIGHT), start)
        legs = ((start - flare, speed), (flare - height, min(speed, TOUCHDOWN_SPEED)))
        parts = [travel((0, 0, -drop), pace) for drop, pace in legs if drop > 1e-3]
        return np.concatenate(parts or [still(TICK)])

    def plan(self, played: bool = False) -> Plan:
        position = np.concatenate(self._positions)
        position[:, 2] = np.maximum(position[:, 2], self.floor)
        return Plan(position, np.concatenate(self._phases), played, tuple(self.calls))

    def _ramped(self, velocities: Array) -> Array:
        jump = self._velocity - velocities[0]
        ramp_ticks = max(math.hypot(*jump) / self._acceleration / TICK, 1.0)
        left = np.maximum(1 - np.arange(1, len(velocities) + 1) / ramp_ticks, 0)
        return velocities + left[:, None] * jump


def still(seconds: float) -> Array:
    return np.zeros((max(round(seconds / TICK), 1), 3))


def travel(by: tuple[float, float, float], speed: float, turn: float = 0.0) -> Array:
    """The velocities of a straight leg `by` (m), or of one that sets out so and turns (rad)."""
    ticks = max(math.ceil(math.hypot(*by) / speed / TICK - 1e-6), 1)
    swing = np.exp(1j * turn * (np.arange(ticks) + 0.5) / ticks)
    horizontal = complex(by[0], by[1]) * swing
    return np.column_stack([horizontal.real, horizontal.imag, np.full(ticks, by[2])]) / (
        ticks * TICK
    )
