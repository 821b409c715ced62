"""What the supervisor and the drones' side, a simulator or a backend, tell each other."""

from enum import Enum
from typing import NamedTuple

from quad_il.flight.references import Array

# Orders come every 50 ms. A node whose latest is older than this is taken for dead.
HEARTBEAT_TIMEOUT = 0.18  # s
GROUNDED_HEARTBEAT_TIMEOUT = 3.0  # s; nothing is at stake before take-off
ROLL_CALL_TIMEOUT = 60.0  # s for a node to be heard for the first time


class Status(Enum):
    """Where the mission stands on the drones' side."""

    PREPARING = "preparing"
    READY = "ready"
    ACTIVE = "active"
    LANDING = "landing"
    ENDED = "ended"


class Mode(Enum):
    """What the supervisor wants of one drone."""

    STOP = "stop"  # motors off
    ARM = "arm"  # ready to fly, on the ground
    FLY = "fly"
    LAND = "land"

    @property
    def has_thrust(self) -> bool:
        return self in (Mode.FLY, Mode.LAND)


class Ending(NamedTuple):
    reason: str
    aborted: bool = True


COMPLETED = Ending("completed", aborted=False)
INTERRUPTED = Ending("interrupted")
EMERGENCY = Ending("emergency stop")


class Orders(NamedTuple):
    modes: list[Mode]
    velocity: Array  # (drones, 3) m/s, world frame
    ending: Ending | None = None  # once set, everyone lands


def heartbeat_timeout(was_heard: bool, is_flying: bool) -> float:
    if not was_heard:
        return ROLL_CALL_TIMEOUT
    return HEARTBEAT_TIMEOUT if is_flying else GROUNDED_HEARTBEAT_TIMEOUT
