"""The constants of a quadrotor: as users write them, and as the laws take them."""

import math
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from quad_il.compute.elementwise import Scalar
from quad_il.flight.geometry import Vec3
from quad_il.formats.settings import SettingsFile, locate, read_settings

GRAVITY = np.float32(9.81)  # m/s²
MIN_THRUST_TO_WEIGHT = 1.1  # below this, nothing is left to steer with

Positive = Annotated[float, Field(gt=0, le=1e6)]


class Body(NamedTuple):
    """An airframe for the laws. In a batch, each drone has its own."""

    mass: Scalar  # kg
    inertia: Vec3  # kg·m², the diagonal
    lever: Scalar  # m, from a rotor to the roll axis and to the pitch axis
    thrust_coefficient: Scalar  # N/(rad/s)²
    torque_per_thrust: Scalar  # m
    motor_time_constant: Scalar  # s
    rotor_thrust_min: Scalar  # N, one rotor
    rotor_thrust_max: Scalar  # N, one rotor
    rotor_inertia: Scalar  # kg·m²
    drag: Scalar  # m/s² per m/s of airspeed


class Airframe(SettingsFile):
    """A quadrotor in X layout."""

    mass: Positive = Field(description="kg")
    inertia: tuple[Positive, Positive, Positive] = Field(description="kg·m²: [xx, yy, zz]")
    arm_length: Positive = Field(description="m, centre to motor")
    thrust_coefficient: Positive = Field(description="N/(rad/s)², one rotor")
    torque_coefficient: Positive = Field(description="N·m/(rad/s)², one rotor")
    # A faster motor would be too stiff for the integrator at the longest step, 10 ms.
    motor_time_constant: float = Field(ge=0.005, le=1, description="s")
    rotor_speed_min: float = Field(ge=0, le=1e6, description="rad/s")
    rotor_speed_max: Positive = Field(description="rad/s")
    drag: float = Field(default=0.0, ge=0, le=10, description="m/s² per m/s")
    rotor_inertia: float = Field(default=0.0, ge=0, le=10, description="kg·m², one rotor")

    @model_validator(mode="after")
    def _can_hover(self) -> "Airframe":
        if self.rotor_speed_min >= self.rotor_speed_max:
            raise ValueError(
                "'rotor_speed_min' is not below 'rotor_speed_max'. Swap or correct them."
            )
        if self.thrust_max < MIN_THRUST_TO_WEIGHT * self.weight:
            raise ValueError(
                f"the airframe is too weak to hover under control: its rotors give "
                f"{self.thrust_max:.3g} N against a weight of {self.weight:.3g} N, and it needs "
                f"{MIN_THRUST_TO_WEIGHT} times its weight. Lower 'mass' (kg), or raise "
                "'rotor_speed_max' (rad/s) or 'thrust_coefficient'."
            )
        if self.thrust_min * MIN_THRUST_TO_WEIGHT > self.weight:
            raise ValueError(
                f"the airframe cannot descend: its idling rotors give {self.thrust_min:.3g} N "
                f"against a weight of {self.weight:.3g} N. Lower 'rotor_speed_min' (rad/s, not "
                "rpm), or check 'mass' and 'thrust_coefficient'."
            )
        return self

    @property
    def weight(self) -> float:
        return self.mass * float(GRAVITY)

    @property
    def thrust_min(self) -> float:
        """N, all four rotors."""
        return 4 * self.thrust_coefficient * self.rotor_speed_min**2

    @property
    def thrust_max(self) -> float:
        """N, all four rotors."""
        return 4 * self.thrust_coefficient * self.rotor_speed_max**2

    @property
    def thrust_margin(self) -> float:
        """N by which thrust can both rise and fall from hover."""
        return min(self.thrust_max - self.weight, self.weight - self.thrust_min)

    @property
    def torque_max(self) -> Vec3:
        """N·m about each axis alone, at hover thrust."""
        body = self.body
        return Vec3(body.lever, body.lever, body.torque_per_thrust) * self.thrust_margin

    @property
    def body(self) -> Body:
        return Body(
            mass=self.mass,
            inertia=Vec3(*self.inertia),
            lever=self.arm_length / math.sqrt(2),
            thrust_coefficient=self.thrust_coefficient,
            torque_per_thrust=self.torque_coefficient / self.thrust_coefficient,
            motor_time_constant=self.motor_time_constant,
            rotor_thrust_min=self.thrust_min / 4,
            rotor_thrust_max=self.thrust_max / 4,
            rotor_inertia=self.rotor_inertia,
            drag=self.drag,
        )


def load_airframe(name: str | Path) -> Airframe:
    """A shipped airframe by name, or a YAML file."""
    return read_settings(Airframe, locate(name, "airframes"))
