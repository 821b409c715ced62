"""The one record of settings that the leader, the followers and the safety stage share."""

import math
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from quad_il.formats.settings import SettingsFile, parse
from quad_il.safety.limits import Limits
from quad_il.safety.plane import Codes

TICK = 0.05  # s: the thesis's 20 Hz
_LEADER_SPEED_SHARE = 0.75
ORBIT_CLEARANCE = 0.2  # m between the orbit and the spacing
_NEIGHBOUR_CLEARANCE = 0.35  # m between two followers' places, on top of the spacing
MAX_FOLLOWERS = 8


class Word(IntEnum):
    """A number in arrays, and its lower-case name in files and messages."""

    def __str__(self) -> str:
        return self.name.lower()

    @classmethod
    def spell(cls, numbers: Codes) -> NDArray[np.str_]:
        return np.array([str(word) for word in cls])[numbers]


class Phase(Word):
    HOVER = 0
    MOVE = 1
    LAND = 2
    NO_DATA = 3


SIGNALS = (Phase.HOVER, Phase.MOVE, Phase.LAND)


def drone_names(followers: int) -> tuple[str, ...]:
    return ("leader", "follower", *(f"follower{n}" for n in range(2, followers + 1)))


class EscortSettings(SettingsFile, Limits):
    followers: int = Field(default=1, ge=1, le=MAX_FOLLOWERS, description="how many fly")
    formation: Literal["wedge", "line"] = Field(default="wedge", description="on the move")
    gesture_room: float = Field(
        default=0.0, ge=0, le=10, description="m inside the orbit; a vocabulary widens it"
    )
    repeats: int = Field(default=2, ge=0, le=5, description="of a signal that gets no answer")
    orbit_radius: float = Field(
        default=0.5, ge=0.5, le=10, description="m; a wider spacing widens it"
    )
    orbit_speed: float = Field(default=0.4, ge=0, le=1, description="m/s, anticlockwise")
    trail_distance: float = Field(
        default=1.0, ge=0.5, le=10, description="m; never less than the orbit's radius"
    )
    landing_climb: float = Field(default=0.5, ge=0, le=2, description="m")
    face_leader: bool = Field(default=False, description="turn the follower's nose to the leader")

    @model_validator(mode="after")
    def _formation_fits(self) -> "EscortSettings":
        fence = self.geofence
        if min(fence.x[1] - fence.x[0], fence.y[1] - fence.y[0]) < 2 * self.ring:
            raise ValueError(
                f"an orbit of radius {self.ring:g} m does not fit the geofence ({fence}). "
                "Widen 'geofence', or lower 'spacing', 'orbit_radius' or 'followers'."
            )
        return self

    def amended(self, source: str, **changes: Any) -> "EscortSettings":
        """A checked copy. A refusal starts with `source`."""
        return parse(EscortSettings, self.model_dump() | changes, source)

    @property
    def names(self) -> tuple[str, ...]:
        return drone_names(self.followers)

    @property
    def gap(self) -> float:
        """m, between neighbours in a formation."""
        return self.spacing + _NEIGHBOUR_CLEARANCE

    @property
    def ring(self) -> float:
        """m, the radius that is flown."""
        crowded = self.gap / (2 * math.sin(math.pi / self.followers)) if self.followers > 1 else 0
        return max(self.orbit_radius, self.spacing + ORBIT_CLEARANCE + self.gesture_room, crowded)

    @property
    def leader_speed_max(self) -> float:
        """m/s. The rest of the speed limit is the followers', to catch up and go around."""
        return _LEADER_SPEED_SHARE * self.speed_max

    @property
    def trail(self) -> float:
        """m, the distance that is flown."""
        return max(self.trail_distance, self.ring)
