"""The bounds that the safety stage keeps."""

from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from quad_il.flight.references import Array
from quad_il.formats.settings import Settings
from quad_il.safety.plane import Flags

TOUCHDOWN_SPEED = 0.25  # m/s
GROUND_HEIGHT = 0.15  # m; a drone that reads less may be on the floor, which can read 0.1 m
FENCE_MARGIN = 0.1  # m inside the geofence, at which a drone is stopped
MAX_DRONES = 16

_Coordinate = Annotated[float, Field(ge=-500, le=500)]


class Geofence(Settings):
    """A box that stands on the floor, in metres."""

    x: tuple[_Coordinate, _Coordinate] = (-4.0, 4.0)
    y: tuple[_Coordinate, _Coordinate] = (-4.0, 4.0)
    ceiling: float = Field(default=2.5, ge=0.5, le=100)

    @model_validator(mode="after")
    def _has_room(self) -> "Geofence":
        if min(self.x[1] - self.x[0], self.y[1] - self.y[0]) < 1:
            raise ValueError("is under 1 m wide. Give x and y as [lowest, highest].")
        return self

    def holds(self, positions: Array, margin: float = 0.0) -> Flags:
        """Whether each of (..., 3) positions is at least `margin` from the walls, and inside."""
        x, y, z = np.moveaxis(positions, -1, 0)
        to_walls = np.min([x - self.x[0], self.x[1] - x, y - self.y[0], self.y[1] - y], axis=0)
        return (to_walls >= margin) & (z <= self.ceiling - FENCE_MARGIN)

    def __str__(self) -> str:
        return f"x {list(self.x)}, y {list(self.y)}, ceiling {self.ceiling:g} m"


class Limits(Settings):
    spacing: float = Field(
        default=0.3, ge=0.3, le=5, description="m, the least horizontal distance between drones"
    )
    speed_max: float = Field(default=2.0, ge=0.3, le=2, description="m/s, horizontal")
    vertical_speed_max: float = Field(default=1.0, ge=0.3, le=1.5, description="m/s")
    acceleration_max: float = Field(
        default=5.0, ge=2, le=6, description="m/s², of the commanded velocity"
    )
    yaw_rate_max: float = Field(default=2.0, ge=0, le=4, description="rad/s")
    stale_after: float = Field(
        default=0.7, ge=0.15, le=2, description="s, the age at which a position is not trusted"
    )
    geofence: Geofence = Geofence()
