"""Drones that differ from their airframe and from each other, for training and for trials."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field

from quad_il.compute.elementwise import Scalar
from quad_il.flight.airframe import Airframe, Body
from quad_il.flight.conditions import Conditions
from quad_il.flight.geometry import ORIGIN, Vec3, times
from quad_il.formats.settings import Settings

_LEAST_THRUST_TO_WEIGHT = 1.25  # a drone is never loaded beyond this


class Circumstances(NamedTuple):
    """The truth about a batch. Each scalar is one value, or one per drone."""

    body: Body
    wind: Vec3 = ORIGIN  # m/s, world frame
    trim: Vec3 = ORIGIN  # N·m that unequal motors add to every command
    noise: Scalar = 0.0  # as in `Conditions`
    delay: Scalar = 0.0  # s


def _in_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("must be [least, most]. Swap the two values.")
    return bounds


Share = Annotated[float, Field(ge=0, le=0.5)]
_Bound = Annotated[float, Field(ge=0, le=10)]
_Seconds = Annotated[float, Field(ge=0, le=0.1)]


class Variation(Settings):
    """The ranges from which each drone's circumstances are drawn, uniformly."""

    mass: Share = Field(default=0.0, description="± this share")
    inertia: Share = Field(default=0.0, description="± this share")
    motor_lag: Share = Field(default=0.0, description="± this share")
    trim: Share = Field(default=0.0, description="± this share of the greatest torque")
    drag: Annotated[tuple[_Bound, _Bound], AfterValidator(_in_order)] = Field(
        default=(0.0, 0.0), description="m/s² per m/s, added to the airframe's"
    )
    wind: float = Field(default=0.0, ge=0, le=50, description="m/s at most, level, any bearing")
    noise: Annotated[tuple[_Bound, _Bound], AfterValidator(_in_order)] = (0.0, 0.0)
    delay: Annotated[tuple[_Seconds, _Seconds], AfterValidator(_in_order)] = (0.0, 0.0)

    def draw(self, airframe: Airframe, count: int, rng: np.random.Generator) -> Circumstances:
        def about_one(share: float) -> Scalar:
            return rng.uniform(1 - share, 1 + share, count)

        heaviest = max(airframe.thrust_max / airframe.weight / _LEAST_THRUST_TO_WEIGHT, 1.0)
        lightest = min(airframe.thrust_min / airframe.weight * _LEAST_THRUST_TO_WEIGHT, 1.0)
        load = rng.uniform(max(1 - self.mass, lightest), min(1 + self.mass, heaviest), count)
        nominal = airframe.body
        body = nominal._replace(
            mass=nominal.mass * load,
            inertia=times(nominal.inertia, Vec3(*(about_one(self.inertia) for _ in "xyz"))),
            motor_time_constant=nominal.motor_time_constant * about_one(self.motor_lag),
            drag=nominal.drag + rng.uniform(*self.drag, count),
        )
        bearing = rng.uniform(-math.pi, math.pi, count)
        wind = Vec3(np.cos(bearing), np.sin(bearing), 0.0) * rng.uniform(0, self.wind, count)
        trim = times(airframe.torque_max, Vec3(*rng.uniform(-self.trim, self.trim, (3, count))))
        return Circumstances(
            body, wind, trim, rng.uniform(*self.noise, count), rng.uniform(*self.delay, count)
        )


def alike(airframe: Airframe, conditions: Conditions) -> Circumstances:
    """Every drone under the same conditions."""
    body, wind = conditions.body(airframe), conditions.wind_velocity
    return Circumstances(body, wind, ORIGIN, conditions.noise, conditions.delay)
