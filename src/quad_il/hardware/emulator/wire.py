"""The parts of CRTP that several services share.

A packet is one header byte, with the port in its top four bits and the channel in its bottom two,
and up to 30 bytes of little-endian payload.
"""

import math
import struct
import zlib
from collections.abc import Iterable

from quad_il.flight.geometry import Quat

MAX_PACKET = 31  # bytes
_TABLE_ENTRY, _TABLE_SIZE = 2, 3
_QUATERNION_STEPS = 511 * math.sqrt(2)  # nine bits span 0 to 1/√2
_SIGN = 512


class NotModelledError(Exception):
    """A real Crazyflie would understand the packet, and this one does not."""


def packet(port: int, channel: int, payload: bytes) -> bytes:
    return bytes([port << 4 | 0x0C | channel]) + payload


def route(packet: bytes) -> tuple[int, int]:
    """The port and the channel."""
    return packet[0] >> 4, packet[0] & 3


class Table:
    """The table of contents that a client downloads, of log variables or of parameters."""

    def __init__(self, entries: Iterable[tuple[str, int]]) -> None:
        """Each entry is a `group.name` and a type code."""
        self._entries = [
            bytes([code]) + name.replace(".", "\0").encode() + b"\0" for name, code in entries
        ]

    def __len__(self) -> int:
        return len(self._entries)

    def answer(self, payload: bytes) -> bytes:
        if payload[0] == _TABLE_SIZE:  # clients cache tables by this checksum alone
            return struct.pack("<BHI", _TABLE_SIZE, len(self), zlib.crc32(b"".join(self._entries)))
        if payload[0] != _TABLE_ENTRY:
            raise NotModelledError(f"table command {payload[0]}")
        (index,) = struct.unpack_from("<H", payload, 1)
        return payload[:3] + self._entries[index] if index < len(self) else payload[:1]


def pack_quaternion(attitude: Quat) -> int:
    """Two bits name the largest component; each of the others takes a sign and nine bits."""
    packed = largest = max(range(4), key=lambda index: abs(attitude[index]))
    for index, value in enumerate(attitude):
        if index != largest:
            sign = _SIGN if value * attitude[largest] < 0 else 0
            packed = packed << 10 | sign | round(abs(value) * _QUATERNION_STEPS)
    return packed


def unpack_quaternion(packed: int) -> Quat:
    fields = (packed >> shift & 1023 for shift in (20, 10, 0))
    values = [(-1 if f & _SIGN else 1) * (f % _SIGN) / _QUATERNION_STEPS for f in fields]
    values.insert(packed >> 30, math.sqrt(max(0.0, 1 - sum(value**2 for value in values))))
    return Quat(*values)
