"""Which command goes to a drone next. It holds no thread, and time is an argument."""

import logging
import math
from enum import Enum, auto
from typing import Any, NamedTuple

from quad_il.flight.geometry import Vec3
from quad_il.safety.link import SupervisorBits, Telemetry

MAX_SPEED = 5.0  # m/s; a command beyond it is a fault upstream, not a wish
REPEAT_INTERVAL = 0.02  # s
_REPEAT_FOR = 0.5  # s; by then a drone that heard nothing has begun to level out
_REPEAT_EMERGENCY_FOR = 2.0  # s; by then it has cut its motors for want of a setpoint
_PARTING_NOTICES = 5
_PARTING_SPEED = 0.25  # m/s
_PARTING_MARGIN = 1.5  # s more, so that a low drone too is down before its motors stop
_PARTING_HEIGHT = -0.1  # m; below the floor, since the drone trails its plan
_LEAST_LANDING_TIME = 1.0  # s; a shorter plan could be over while it is still being repeated


class Order(Enum):
    EMERGENCY_STOP = auto()
    STOP = auto()
    ARM = auto()
    NOTIFY_STOP = auto()
    LAND = auto()
    VELOCITY = auto()


class Command(NamedTuple):
    order: Order
    arguments: tuple[Any, ...] = ()


class Outbox:
    """Holds the newest command of each kind, so that a stalled link builds no backlog."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._waiting: dict[Order, Command] = {}
        self._latest_motion: Order | None = None
        self._insisted: Command | None = None  # a landing or an emergency stop, which is repeated
        self._next_repeat = -math.inf
        self._give_up = math.inf
        self._notices_left = 0
        self._parting = False
        self._warned = False

    @property
    def idle(self) -> bool:
        return not (self._waiting or self._insisted or self._notices_left)

    def put(self, command: Command, now: float) -> None:
        order = command.order
        if order is not Order.EMERGENCY_STOP and (
            self._parting or self._latest_motion is Order.EMERGENCY_STOP
        ):
            return
        if order is Order.NOTIFY_STOP and self._latest_motion is Order.LAND:
            return  # the landing carries its own; alone, a notice stops the motors
        if order is not Order.ARM:
            self._supersede(order)
        if order is Order.EMERGENCY_STOP:
            self._insist(command, now + _REPEAT_EMERGENCY_FOR)
        elif order is Order.LAND:
            height, duration = command.arguments
            landing = Command(order, (height, max(duration, _LEAST_LANDING_TIME)))
            self._insist(landing, now + _REPEAT_FOR)
        else:
            self._waiting[order] = self._checked(command) if order is Order.VELOCITY else command

    def part(self, telemetry: Telemetry | None, now: float) -> None:
        """Take no more commands, and leave the drone in a state that needs no ground station."""
        if self._latest_motion is Order.VELOCITY:
            height = telemetry.position.z if telemetry else 0.0
            drop = max(height, 0.0) - _PARTING_HEIGHT if math.isfinite(height) else 1.0
            duration = drop / _PARTING_SPEED + _PARTING_MARGIN
            self.put(Command(Order.LAND, (_PARTING_HEIGHT, duration)), now)
        elif self._latest_motion in (Order.STOP, Order.NOTIFY_STOP) and not self._parting:
            self._notices_left = _PARTING_NOTICES  # without one it locks, even on the ground
        self._parting = True

    def take(self, telemetry: Telemetry | None, now: float) -> Command | None:
        if Order.STOP in self._waiting:
            return self._waiting.pop(Order.STOP)
        if self._insisted and now >= self._next_repeat:
            command, first = self._insisted, self._next_repeat == -math.inf
            self._next_repeat = now + REPEAT_INTERVAL
            # Telemetry cannot confirm a landing: its plan is active even if the notice was lost.
            locked = telemetry is not None and SupervisorBits.LOCKED in telemetry.supervisor
            if first or not (locked or now > self._give_up):
                return command
            self._insisted = None
        for order in (Order.ARM, Order.NOTIFY_STOP, Order.VELOCITY):
            if order in self._waiting:
                return self._waiting.pop(order)
        if self._notices_left:
            self._notices_left -= 1
            return Command(Order.NOTIFY_STOP)
        return None

    def _supersede(self, order: Order) -> None:
        """Drop what `order` overrules. One late setpoint would cancel a landing."""
        self._latest_motion, self._insisted = order, None
        self._waiting.pop(Order.VELOCITY, None)
        if order in (Order.VELOCITY, Order.LAND):
            self._waiting.pop(Order.NOTIFY_STOP, None)
        if order is Order.EMERGENCY_STOP:
            self._waiting.clear()

    def _insist(self, command: Command, until: float) -> None:
        self._insisted, self._next_repeat, self._give_up = command, -math.inf, until

    def _checked(self, command: Command) -> Command:
        """cflib sends a NaN as it is."""
        if math.hypot(*command.arguments) <= MAX_SPEED:
            return command
        if not self._warned:
            self._warned = True
            logging.getLogger(__name__).error(
                "%s: hovering, in place of the velocity %s m/s.", self._name, command.arguments
            )
        return Command(Order.VELOCITY, (0.0, 0.0, 0.0))


class Commands:
    """The commands of a `Link`, for a transport that drains an `Outbox`."""

    def arm(self, armed: bool) -> None:
        self._put(Command(Order.ARM, (armed,)))

    def set_velocity(self, velocity: Vec3) -> None:
        self._put(Command(Order.VELOCITY, tuple(map(float, velocity))))

    def stop(self) -> None:
        self._put(Command(Order.STOP))

    def notify_stop(self) -> None:
        self._put(Command(Order.NOTIFY_STOP))

    def land(self, height: float, duration: float) -> None:
        if not (abs(height) < 100 and 0 < duration < 1000):
            raise ValueError(f"cannot land at {height} m in {duration} s")
        self._put(Command(Order.LAND, (height, duration)))

    def emergency_stop(self) -> None:
        self._put(Command(Order.EMERGENCY_STOP))

    def _put(self, command: Command) -> None:
        raise NotImplementedError
