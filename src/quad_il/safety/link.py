"""What a mission may ask of the link to one Crazyflie, whichever transport carries it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from enum import Enum, IntFlag
from typing import NamedTuple, Protocol

from quad_il.flight.geometry import Quat, Vec3
from quad_il.formats.errors import InputError
from quad_il.formats.fleet import Robot

TELEMETRY_RATE = 50  # Hz
ONBOARD_CLOCK_WRAP = 2**24 / 1000  # s
# One exchange carries a packet each way. Bitcraze quotes 400 to 500 a second; this leaves room.
DONGLE_EXCHANGES = 350  # per second
_HOUSEKEEPING_EXCHANGES = 10  # per second and drone: pings


class SupervisorBits(IntFlag):
    """The firmware's log variable `supervisor.info`."""

    CAN_ARM = 1 << 0
    ARMED = 1 << 1
    AUTO_ARM = 1 << 2
    CAN_FLY = 1 << 3
    FLYING = 1 << 4  # from the first thrust until 2 s after the last, on the ground too
    TUMBLED = 1 << 5
    LOCKED = 1 << 6  # only a restart clears it
    CRASHED = 1 << 7
    PLAN_ACTIVE = 1 << 8  # of the high-level commander, as are the next two
    PLAN_FINISHED = 1 << 9
    PLANNER_DISABLED = 1 << 10
    DECK_FAULT = 1 << 11


class Deck(Enum):
    """A positioning deck, and the firmware parameter that is 1 when it is fitted."""

    FLOW = "deck.bcFlow2"
    LIGHTHOUSE = "deck.bcLighthouse4"


class Telemetry(NamedTuple):
    """What a drone believes about itself."""

    received: float  # s, on the clock that the link was given
    onboard: float  # s since the drone started, modulo ONBOARD_CLOCK_WRAP
    position: Vec3  # m, in the drone's estimate of the world frame
    velocity: Vec3  # m/s, same frame
    attitude: Quat
    supervisor: SupervisorBits
    battery: float  # V


class LinkState(Enum):
    CONNECTING = "connecting"
    UP = "up"  # a drone that has fallen silent stays UP: watch the age of its telemetry
    FAILED = "failed"  # for good
    CLOSED = "closed"


class LinkError(RuntimeError):
    """The message names the drone and the remedy."""


class Link(Protocol):
    """No member blocks. A command can be lost: repeat it until telemetry shows its effect."""

    @property
    def state(self) -> LinkState: ...

    @property
    def problem(self) -> str:
        """Why the link FAILED, with the drone's name and the remedy."""

    @property
    def telemetry(self) -> Telemetry | None:
        """The latest, however old. There is some once the link is UP."""

    @property
    def blocked_for(self) -> float:
        """s for which a send has been stuck; 0 if none is, or the transport cannot tell."""

    @property
    def decks(self) -> frozenset[Deck] | None:
        """None while unknown, and where the transport cannot tell."""

    def write_parameters(self, values: Mapping[str, float]) -> Future[None]:
        """Write in this order, on the ground. The future ends by a deadline, or in `LinkError`."""

    def arm(self, armed: bool) -> None: ...

    def set_velocity(self, velocity: Vec3) -> None:
        """m/s in the world frame, keeping the heading. Stream it: the firmware waits 0.5 s."""

    def stop(self) -> None:
        """Motors off, without locking. Follow it with `notify_stop`, or the drone locks."""

    def notify_stop(self) -> None:
        """End the stream. With no plan to follow, the firmware then turns the motors off."""

    def land(self, height: float, duration: float) -> None:
        """End the stream and let the drone fly to `height` (m) in `duration` (s) by itself.

        Its motors stop when the time is up, and a call after that would start them again. A later
        `set_velocity` cancels the landing. PLAN_ACTIVE does not confirm it; a falling height does.
        """

    def emergency_stop(self) -> None:
        """Motors off, and locked until the drone is restarted."""

    def close(self) -> None:
        """Start to let go, without dropping a flying drone. `state` then becomes CLOSED."""


def check_radio_budget(robots: Iterable[Robot], rate: float = TELEMETRY_RATE) -> None:
    """Refuse more drones on a dongle than it can exchange `rate` packets a second with."""
    most = int(DONGLE_EXCHANGES // (rate + _HOUSEKEEPING_EXCHANGES))
    sharing = defaultdict(list)
    for robot in robots:
        if robot.address.dongle is not None:
            sharing[robot.address.dongle].append(robot.name)
    for dongle, names in sharing.items():
        if len(names) > most:
            raise InputError(
                f"{', '.join(names)} share Crazyradio {dongle}, which can serve {most} drones at "
                f"{rate:g} Hz. Move some to another dongle and channel in their 'uri'."
            )
