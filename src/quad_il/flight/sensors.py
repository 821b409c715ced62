"""What a controller is told about its drone: the true motion, late and with white noise."""

import math
from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import kernel, law
from quad_il.compute.lanes import LANES, Lanes, blank, load, store
from quad_il.compute.records import field_names, flatten
from quad_il.flight.conditions import Conditions
from quad_il.flight.dynamics import State
from quad_il.flight.geometry import Quat, Vec3, attitude_rate, normalised


class Observation(NamedTuple):
    position: Vec3  # m, world frame
    velocity: Vec3  # m/s, world frame
    attitude: Quat
    rates: Vec3  # rad/s, body frame


class Noise(NamedTuple):
    position: Vec3  # m
    velocity: Vec3  # m/s
    attitude: Vec3  # rad, a small rotation in the body frame
    rates: Vec3  # rad/s


STANDARD_DEVIATION = Noise(*(Vec3(s, s, s) for s in (0.002, 0.01, math.radians(0.2), 0.01)))


@law
def measure(state: State, noise: Noise) -> Observation:
    return Observation(
        state.position + noise.position,
        state.velocity + noise.velocity,
        normalised(state.attitude + attitude_rate(state.attitude, noise.attitude)),
        state.rates + noise.rates,
    )


@kernel
def sense(observations: Lanes, in_transit: Lanes, states: Lanes, noise: Lanes, step: int) -> None:
    """Measure one block at `step`, and deliver the oldest measurement in the ring `in_transit`.

    Until the first measurement has aged enough, it is the one delivered.
    """
    newest, oldest = step % len(in_transit), max(step + 1 - len(in_transit), 0) % len(in_transit)
    for lane in range(LANES):
        measured = measure(load(State, states, 0, lane), load(Noise, noise, 0, lane))
        store(in_transit, newest, lane, measured)
    for lane in range(LANES):
        store(observations, 0, lane, load(Observation, in_transit, oldest, lane))


class Sensors:
    """The sensors of a batch that is stepped at `rate`."""

    def __init__(
        self, blocks: int, conditions: Conditions, rate: float, rng: np.random.Generator
    ) -> None:
        delay_steps = round(conditions.delay * rate)
        self.observations = blank(blocks, len(field_names(Observation)))
        self.in_transit = blank(blocks, delay_steps + 1, len(field_names(Observation)))
        deviation = np.array(flatten(STANDARD_DEVIATION), np.float32)
        self._deviation = conditions.noise * deviation[:, None]
        self._silence = blank(blocks, 1, len(self._deviation))
        self._rng = rng

    def draw_noise(self, steps: int, count: int) -> Lanes:
        """(blocks, steps, fields, 64), or a single step of zeros when there is no noise."""
        if not self._deviation.any():
            return self._silence
        blocks, used = len(self.observations), min(count, LANES)
        noise = blank(blocks, steps, len(self._deviation))
        white = self._rng.standard_normal((steps, blocks, len(self._deviation), used), np.float32)
        noise[..., :used] = white.swapaxes(0, 1) * self._deviation
        return noise
