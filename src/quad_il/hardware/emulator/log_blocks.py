"""The firmware's log service: the variables on offer, and the blocks that clients ask for."""

import errno
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from quad_il.flight.geometry import Vec3, to_body
from quad_il.flight.sensors import Observation
from quad_il.hardware.emulator.estimator import euler_radians
from quad_il.hardware.emulator.wire import NotModelledError, Table, pack_quaternion

MAX_BLOCKS, MAX_VARIABLES, MAX_BLOCK_BYTES = 16, 128, 26
_DELETE, _START, _STOP, _RESET, _CREATE, _APPEND = 2, 3, 4, 5, 6, 7
_U8, _U16, _U32, _I8, _I16, _I32, _FLOAT, _HALF = range(1, 9)
_SIZES = {_U8: 1, _U16: 2, _U32: 4, _I8: 1, _I16: 2, _I32: 4, _FLOAT: 4, _HALF: 2}
_HALF_MAX, _FLOAT_MAX = 65504.0, 3e38
_RSSI = 40  # -dBm


@dataclass
class Readings:
    estimate: Observation
    variance: float  # m²
    supervisor: int
    volts: float
    power_state: int

    @cached_property
    def degrees(self) -> Vec3:
        """The firmware's Euler angles, whose pitch is against the right-hand rule."""
        roll, pitch, yaw = euler_radians(self.estimate.attitude)
        return Vec3(roll, -pitch, yaw) * math.degrees(1)


_Variable = tuple[str, int, Callable[[Readings], float]]


def _each(
    prefix: str, suffixes: str, code: int, read: Callable[[Readings], Any]
) -> list[_Variable]:
    def component(index: int) -> Callable[[Readings], float]:
        return lambda readings: read(readings)[index]

    return [(prefix + suffix, code, component(n)) for n, suffix in enumerate(suffixes.split())]


_VARIABLES: list[_Variable] = [
    *_each("stateEstimate.", "x y z", _FLOAT, lambda r: r.estimate.position),
    *_each("stateEstimate.v", "x y z", _FLOAT, lambda r: r.estimate.velocity),
    *_each("stateEstimate.q", "x y z w", _FLOAT, lambda r: r.estimate.attitude),
    *_each("stabilizer.", "roll pitch yaw", _FLOAT, lambda r: r.degrees),
    *_each("gyro.", "x y z", _FLOAT, lambda r: r.estimate.rates * math.degrees(1)),
    *_each(
        "kalman.stateP",
        "X Y Z",
        _FLOAT,
        lambda r: to_body(r.estimate.attitude, r.estimate.velocity),
    ),
    *_each("kalman.varP", "X Y Z", _FLOAT, lambda r: 3 * [r.variance]),
    *_each("stateEstimateZ.", "x y z", _I16, lambda r: r.estimate.position * 1000),
    *_each("stateEstimateZ.v", "x y z", _I16, lambda r: r.estimate.velocity * 1000),
    ("stateEstimateZ.quat", _U32, lambda r: pack_quaternion(r.estimate.attitude)),
    ("stateEstimateZ.rateRoll", _I16, lambda r: 1000 * r.estimate.rates.x),
    ("stateEstimateZ.ratePitch", _I16, lambda r: -1000 * r.estimate.rates.y),
    ("stateEstimateZ.rateYaw", _I16, lambda r: 1000 * r.estimate.rates.z),
    ("pm.vbat", _FLOAT, lambda r: r.volts),
    ("pm.vbatMV", _U16, lambda r: 1000 * r.volts),
    ("pm.state", _I8, lambda r: r.power_state),
    ("radio.rssi", _U8, lambda r: _RSSI),
    ("supervisor.info", _U16, lambda r: r.supervisor),  # last, for old firmware to leave out
]
TABLE = Table((name, code) for name, code, _ in _VARIABLES)
OLD_TABLE = Table((name, code) for name, code, _ in _VARIABLES[:-1])


def _encode(value: float, code: int) -> bytes:
    if code in (_FLOAT, _HALF):
        layout, most = ("<f", _FLOAT_MAX) if code == _FLOAT else ("<e", _HALF_MAX)
        return struct.pack(layout, max(-most, min(value, most)))
    return (int(value) % 256 ** _SIZES[code]).to_bytes(_SIZES[code], "little")  # wraps, as in C


@dataclass
class _Block:
    members: list[tuple[int, int]] = field(default_factory=list)  # index, and the type wanted
    period: int = 0  # ticks; 0 while it is stopped
    wait: int = 0


class LogBlocks:
    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}

    def erase(self) -> None:
        self._blocks.clear()

    def command(self, payload: bytes) -> bytes:
        if payload[0] == _RESET:
            self.erase()
            return bytes([_RESET, 0, 0])
        return payload[:2] + bytes([self._obey(payload[0], payload[1], payload[2:])])

    def tick(self, milliseconds: int, read: Callable[[], Readings]) -> list[bytes]:
        """The payloads that are due."""
        due, readings = [], None
        for number, block in self._blocks.items():
            block.wait -= 1
            if block.period and block.wait <= 0:
                block.wait, readings = block.period, readings or read()
                values = (_encode(_VARIABLES[n][2](readings), code) for n, code in block.members)
                due.append(struct.pack("<I", number | milliseconds % 2**24 << 8) + b"".join(values))
        return due

    def _obey(self, command: int, number: int, arguments: bytes) -> int:
        if command not in (_CREATE, _APPEND, _START, _STOP, _DELETE):
            raise NotModelledError(f"log command {command}")
        if command == _CREATE:
            if number in self._blocks:
                return errno.EEXIST
            if len(self._blocks) == MAX_BLOCKS:
                return errno.ENOMEM
            self._blocks[number] = _Block()
        if (block := self._blocks.get(number)) is None:
            return errno.ENOENT
        if command in (_CREATE, _APPEND):
            return self._append(block, arguments)
        if command == _DELETE:
            del self._blocks[number]
        block.period = block.wait = arguments[0] if command == _START else 0
        return 0

    def _append(self, block: _Block, triples: bytes) -> int:
        # cflib ends a full packet with the first byte of the next triple.
        for types, index in struct.iter_unpack("<BH", triples[: len(triples) // 3 * 3]):
            wanted = types & 0x0F
            if index >= len(_VARIABLES) or wanted not in _SIZES:
                return errno.ENOENT
            if sum(_SIZES[code] for _, code in block.members) + _SIZES[wanted] > MAX_BLOCK_BYTES:
                return errno.E2BIG
            if sum(len(other.members) for other in self._blocks.values()) == MAX_VARIABLES:
                return errno.ENOMEM
            block.members.append((index, wanted))
        return 0
