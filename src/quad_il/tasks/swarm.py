"""The tasks of CrazyRL (Felten et al., 2024), with its rewards, flown by rigid bodies.

There, an action moves a point by up to 0.2 m at once. Here it is a velocity for the on-board
controller, so a drone is also shown its own velocity. Arrays are (3, agents, flights): NumPy is
fast along the last axis.
"""

import itertools
import math
from abc import ABC, abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from quad_il.control.network import Floats
from quad_il.control.velocity_drones import Command, VelocityDrones
from quad_il.escort.settings import TICK
from quad_il.escort.tiers import DRAG
from quad_il.escort.world import DEFAULT_AIRFRAME
from quad_il.flight.airframe import load_airframe
from quad_il.formats.settings import Settings
from quad_il.safety.limits import MAX_DRONES
from quad_il.safety.plane import Flags
from quad_il.tasks.task import Outcome

TOO_CLOSE = 0.2  # m, to another drone, to the target or to the ground
COLLISION_REWARD = -10.0
CEILING = 3.0  # m
CIRCLE_RADIUS = 0.5  # m
_WALL_GAIN = 2.0  # m/s towards a wall, for each metre of room

Point = tuple[float, float, Annotated[float, Field(ge=TOO_CLOSE, le=CEILING)]]


class SwarmOptions(Settings):
    starts: tuple[Point, ...] = Field(min_length=1, max_length=MAX_DRONES, description="m")
    size: float = Field(default=2.0, gt=0, le=100, description="m from the centre to each wall")
    speed: float = Field(default=1.0, gt=0, le=2, description="m/s for an action of 1")
    seconds: float = Field(default=10.0, ge=TICK, le=3600, description="s an episode")
    airframe: str = DEFAULT_AIRFRAME

    @model_validator(mode="after")
    def _starts_are_inside_and_apart(self) -> "SwarmOptions":
        if np.abs(self.starts)[:, :2].max() > self.size:
            raise ValueError("a start lies outside the walls. Move it, or raise 'size'.")
        if any(math.dist(*pair) < TOO_CLOSE for pair in itertools.combinations(self.starts, 2)):
            raise ValueError(f"two 'starts' are under {TOO_CLOSE} m apart. Move one.")
        return self


class CircleOptions(SwarmOptions):
    starts: tuple[Point, ...] = Field(((0, 0, 1), (1, 1, 1)), min_length=1, max_length=MAX_DRONES)
    period: float = Field(default=5.0, ge=1, description="s a lap")


class SurroundOptions(SwarmOptions):
    starts: tuple[Point, ...] = Field(
        ((0, 0, 1), (1, 1, 1), (0, 1, 1), (2, 2, 1)), min_length=2, max_length=MAX_DRONES
    )
    target: Point = (1, 1, 2.5)
    destination: Point | None = Field(default=None, description="m, where the target goes")
    travel_seconds: float = Field(default=7.5, gt=0)
    spread_weight: float = Field(default=0.005, ge=0, le=1)

    @model_validator(mode="after")
    def _target_is_clear(self) -> "SurroundOptions":
        if any(math.dist(start, self.target) < TOO_CLOSE for start in self.starts):
            raise ValueError(f"a start is under {TOO_CLOSE} m from 'target'. Move one.")
        return self


class MovingSurroundOptions(SurroundOptions):
    """CrazyRL calls this Escort."""

    destination: Point | None = (-2, -2, 3)
    spread_weight: float = Field(default=0.0005, ge=0, le=1)


def _length(vectors: Floats) -> Floats:
    return np.sqrt(np.square(vectors).sum(axis=0))


class _Swarm(ABC):
    """Drones that begin in hover, and are rewarded for each metre that they gain on a target."""

    action_size = 3
    observation_size: int

    def __init__(self, options: SwarmOptions, flights: int) -> None:
        self.flights, self.episode_steps = flights, round(options.seconds / TICK)
        self.agents = tuple(f"agent_{index}" for index in range(len(options.starts)))
        self._speed = options.speed
        self._starts = np.array(options.starts, np.float32).T[..., None]
        self._lowest = np.array([-options.size, -options.size, 0], np.float32)[:, None, None]
        self._highest = np.array([options.size, options.size, CEILING], np.float32)[:, None, None]
        marks = np.repeat(np.array(options.starts)[:, None], flights, axis=1)
        self._drones = VelocityDrones(load_airframe(options.airframe), marks, DRAG)
        self._ticks = np.zeros(flights, np.float32)

    @abstractmethod
    def _targets(self, seconds: Floats) -> Floats:
        """Where they are, after each flight's `seconds`."""

    @abstractmethod
    def _judge(self, progress: Floats) -> tuple[Floats, Flags, list[Floats]]:
        """The rewards, which drones have collided, and what each sees of the others."""

    def reset(self, rng: np.random.Generator) -> Outcome:
        self._begin(np.ones(self.flights, bool))
        return self._outcome(np.zeros_like(self._position[0]))

    def step(self, actions: Floats, restart: Flags) -> Outcome:
        position, target = self._position, self._target
        room = _WALL_GAIN * (self._lowest - position), _WALL_GAIN * (self._highest - position)
        velocity = (self._speed * actions.T).clip(*room)
        self._drones.step(Command(velocity.transpose(1, 2, 0)), TICK)
        self._ticks += 1
        self._begin(restart)
        return self._outcome(_length(position - target) - _length(self._position - target))

    def _begin(self, restart: Flags) -> None:
        """Begin the flights to `restart`, and look at them all."""
        if restart.any():
            self._drones.hover_on_marks(restart)
            self._ticks[restart] = 0
        motion = self._drones.motion[..., :6].transpose(2, 0, 1).astype(np.float32, order="C")
        self._position, self._velocity = motion[:3], motion[3:]
        self._target = np.zeros_like(self._position) + self._targets(self._ticks * TICK)

    def _outcome(self, progress: Floats) -> Outcome:
        rewards, collided, others = self._judge(progress)
        seen = np.concatenate([self._position, self._target, *others, self._velocity])
        extras = {"distance": _length(self._position - self._target).T}
        return Outcome(seen.T.copy(), rewards.T, np.logical_or.reduce(collided), extras)


class Circle(_Swarm):
    """Each drone chases a point of its own around its start. Drones pass through each other."""

    observation_size = 9

    def __init__(self, options: CircleOptions, flights: int) -> None:
        super().__init__(options, flights)
        self._rate = 2 * math.pi / options.period

    def _targets(self, seconds: Floats) -> Floats:
        turn = self._rate * seconds
        around = np.array([-np.cos(turn), np.sin(turn), 0 * turn])
        return self._starts + CIRCLE_RADIUS * around[:, None]

    def _judge(self, progress: Floats) -> tuple[Floats, Flags, list[Floats]]:
        return progress, np.zeros(progress.shape, bool), []


class Surround(_Swarm):
    """The drones close in on one target, and keep away from each other."""

    def __init__(self, options: SurroundOptions, flights: int) -> None:
        super().__init__(options, flights)
        self._options, drones = options, range(len(self.agents))
        self._others = np.array([[other for other in drones if other != own] for own in drones]).T
        self.observation_size = 3 * len(drones) + 6
        ends = np.array([options.target, options.destination or options.target], np.float32)
        self._first, self._way = ends[0, :, None, None], (ends[1] - ends[0])[:, None, None]

    def _targets(self, seconds: Floats) -> Floats:
        return self._first + self._way * np.minimum(seconds / self._options.travel_seconds, 1)

    def _judge(self, progress: Floats) -> tuple[Floats, Flags, list[Floats]]:
        position, weight = self._position, self._options.spread_weight
        others = position.take(self._others, axis=1)  # (3, others, agents, flights)
        gaps = _length(others - position[:, None])
        clearances = gaps.min(axis=0), _length(self._target - position), position[2]
        collided = np.minimum.reduce(clearances) < TOO_CLOSE
        rewards = (1 - weight) * progress + weight * gaps.sum(axis=0) / len(gaps)
        rewards[collided] = COLLISION_REWARD
        return rewards, collided, list(others.swapaxes(0, 1))
