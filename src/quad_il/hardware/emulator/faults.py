"""What can be made to go wrong with a software Crazyflie, and when."""

import math
from collections import deque
from typing import Literal, NamedTuple

from pydantic import Field, model_validator

from quad_il.flight.geometry import Vec3
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings, parse

Kind = Literal[
    "loss",
    "delay",
    "silence",
    "frozen",
    "jump",
    "low_battery",
    "ignore_takeoff",
    "locked",
    "old_firmware",
    "dark_floor",
    "wind",
    "tumble",
]


class _Size(NamedTuple):
    usual: float
    highest: float
    unit: str


_SIZES: dict[Kind, _Size] = {
    "loss": _Size(0.3, 1.0, "of the packets, each way"),
    "delay": _Size(0.2, 5.0, "s, each way"),
    "jump": _Size(1.0, 50.0, "m"),
    "low_battery": _Size(3.1, 4.2, "V"),
    "dark_floor": _Size(0.3, 10.0, "m/s²"),
    "wind": _Size(3.0, 20.0, "m/s"),
}


class Fault(Settings):
    """It begins when both `at` and `airborne` have passed: by default, at once."""

    kind: Kind
    value: float | None = Field(default=None, ge=0, description="its size")
    at: float = Field(default=0.0, ge=0, description="s after the emulator starts")
    airborne: float | None = Field(default=None, ge=0, description="s after the first lift-off")
    duration: float | None = Field(default=None, gt=0, description="s")
    bearing: float = Field(default=0.0, description="rad, anticlockwise from world x")

    @model_validator(mode="after")
    def _has_a_possible_size(self) -> "Fault":
        size = _SIZES.get(self.kind)
        if self.value is not None and size is None:
            raise ValueError(f"'{self.kind}' takes no value. Remove it.")
        if size and self.size > size.highest:
            raise ValueError(f"'{self.kind}' is at most {size.highest:g} ({size.unit}). Lower it.")
        return self

    @property
    def size(self) -> float:
        return _SIZES[self.kind].usual if self.value is None else self.value


def parse_fault(text: str) -> tuple[str, Fault]:
    """The drone and the fault in `DRONE:KIND[=VALUE][,KEY=NUMBER...]`."""
    drone, colon, rest = text.partition(":")
    if not colon:
        raise InputError(
            f"fault '{text}': write DRONE:KIND[=VALUE][,KEY=NUMBER...], such as "
            "follower:loss=0.3,airborne=5,duration=2."
        )
    (kind, _, value), *options = (part.strip().partition("=") for part in rest.split(","))
    values = {"kind": kind, "value": value or None} | {key: number for key, _, number in options}
    return drone.strip(), parse(Fault, values, f"fault '{text}'")


class FaultSchedule:
    """Of two faults of one kind, the later replaces the earlier."""

    def __init__(self) -> None:
        self._waiting: deque[Fault] = deque()  # other threads append to it
        self._active: dict[Kind, tuple[Fault, float]] = {}  # each with the time of its end

    def add(self, fault: Fault) -> None:
        self._waiting.append(fault)

    def clear(self, kind: Kind) -> None:
        """End a fault that has begun."""
        self._active.pop(kind, None)

    def update(self, now: float, lift_off: float) -> None:
        for _ in range(len(self._waiting)):
            fault = self._waiting.popleft()
            if now >= fault.at and (fault.airborne is None or now >= lift_off + fault.airborne):
                self._active[fault.kind] = fault, now + (fault.duration or math.inf)
            else:
                self._waiting.append(fault)
        for kind, (_, end) in list(self._active.items()):
            if now >= end:
                self.clear(kind)

    def __contains__(self, kind: Kind) -> bool:
        return kind in self._active

    def size(self, kind: Kind) -> float:
        """0 unless the fault is active."""
        active = self._active.get(kind)
        return active[0].size if active else 0.0

    def vector(self, kind: Kind) -> Vec3:
        """The size, along the bearing."""
        if not (active := self._active.get(kind)):
            return _NOTHING
        size, bearing = active[0].size, active[0].bearing
        return Vec3(size * math.cos(bearing), size * math.sin(bearing), 0.0)


_NOTHING = Vec3(0.0, 0.0, 0.0)
