"""The firmware's parameter service."""

import errno
import math
import struct
from collections.abc import Callable, Mapping

from quad_il.hardware.emulator.wire import NotModelledError, Table
from quad_il.safety.link import Deck

_BYTE, _FLOAT, _READ_ONLY = 0x08, 0x06, 0x40
_LAYOUTS = {_BYTE: struct.Struct("<B"), _FLOAT: struct.Struct("<f")}
_SET_BY_NAME = 0

# An int is a byte on board. The last three have no effect; Crazyswarm2's stock file sets them.
_DEFAULTS: dict[str, float] = {
    "stabilizer.controller": 1,
    "stabilizer.estimator": 2,
    "stabilizer.stop": 0,
    "kalman.initialX": 0.0,
    "kalman.initialY": 0.0,
    "kalman.initialZ": 0.0,
    "kalman.initialYaw": 0.0,
    "kalman.resetEstimation": 0,
    "commander.enHighLevel": 0,
    "locSrv.extPosStdDev": 0.01,
    "locSrv.extQuatStdDev": 0.0045,
}


class Parameters:
    def __init__(self, decks: Mapping[Deck, bool], on_change: Callable[[], None]) -> None:
        self.values = _DEFAULTS | {deck.value: int(fitted) for deck, fitted in decks.items()}
        self._names = list(self.values)
        self._types = {n: _BYTE if isinstance(v, int) else _FLOAT for n, v in self.values.items()}
        self._on_change = on_change
        self.table = Table(
            (name, code if name in _DEFAULTS else code | _READ_ONLY)
            for name, code in self._types.items()
        )

    def read(self, payload: bytes) -> bytes:
        if (name := self._name(payload)) is None:
            return payload[:2] + bytes([errno.ENOENT])
        return payload[:2] + b"\0" + _LAYOUTS[self._types[name]].pack(self.values[name])

    def write(self, payload: bytes) -> bytes | None:
        if (name := self._name(payload)) is None:
            return payload[:2] + bytes([errno.ENOENT])
        return None if self._store(name, payload[2:]) else payload

    def write_by_name(self, payload: bytes) -> bytes:
        if payload[0] != _SET_BY_NAME:
            raise NotModelledError(f"parameter command {payload[0]}")
        group, member, typed_value = payload[1:].split(b"\0", 2)
        name = f"{group.decode()}.{member.decode()}"
        if name not in self._types:
            result = errno.ENOENT
        elif typed_value[0] != self._types[name]:
            result = errno.EINVAL
        else:
            result = self._store(name, typed_value[1:])
        return payload[: -len(typed_value)] + bytes([result])

    def _name(self, payload: bytes) -> str | None:
        (index,) = struct.unpack_from("<H", payload)
        return self._names[index] if index < len(self._names) else None

    def _store(self, name: str, encoded: bytes) -> int:
        if name not in _DEFAULTS:
            return errno.EACCES
        (value,) = _LAYOUTS[self._types[name]].unpack_from(encoded)
        if not math.isfinite(value):
            raise NotModelledError("parameters that are not finite")
        self.values[name] = value
        self._on_change()
        return 0
