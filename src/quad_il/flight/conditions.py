"""What a flight adds to the ideal model."""

from typing import Annotated

from pydantic import Field

from quad_il.flight.airframe import Airframe, Body
from quad_il.flight.geometry import Vec3
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings

DEFAULT_RATE = 200.0  # Hz: the paper's 5 ms step
Rate = Annotated[float, Field(ge=100, le=2000, description="Hz, control steps per second")]


class Conditions(Settings):
    """By default there is no wind, noise or delay, and the airframe has its own drag."""

    mass_factor: float = Field(
        default=1.0, ge=0.25, le=4, description="the true mass over the airframe's"
    )
    drag: float = Field(
        default=0.0, ge=0, le=10, description="m/s² per m/s, added to the airframe's"
    )
    wind: float = Field(default=0.0, ge=-50, le=50, description="m/s, steady, along world x")
    noise: float = Field(
        default=0.0, ge=0, le=100, description="sensor noise; 1 is 2 mm, 0.01 m/s, 0.2°, 0.01 rad/s"
    )
    delay: float = Field(default=0.0, ge=0, le=1, description="s, the age of the sensed state")

    def body(self, airframe: Airframe) -> Body:
        body = airframe.body._replace(
            mass=airframe.mass * self.mass_factor, drag=airframe.drag + self.drag
        )
        if self.wind and not body.drag:
            raise InputError(
                "wind acts through drag, and this airframe has none. "
                "Set drag as well; 0.1 to 0.4 is usual."
            )
        return body

    @property
    def wind_velocity(self) -> Vec3:
        return Vec3(self.wind, 0.0, 0.0)
