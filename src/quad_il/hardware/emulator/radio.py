"""One direction of an imperfect radio link."""

from collections import deque

import numpy as np

from quad_il.hardware.emulator.faults import FaultSchedule

_MAX_IN_TRANSIT = 10_000  # past it the oldest packets go, so that a flood cannot fill memory
_ROUNDING = 1e-9  # s


class Airwaves:
    """Loses and delays packets, and keeps the rest in order."""

    def __init__(self, faults: FaultSchedule, rng: np.random.Generator) -> None:
        self._faults = faults
        self._rng = rng
        self._in_transit: deque[tuple[float, bytes]] = deque(maxlen=_MAX_IN_TRANSIT)

    def send(self, packet: bytes, now: float) -> None:
        loss = self._faults.size("loss")
        if "silence" not in self._faults and not (loss and self._rng.random() < loss):
            self._in_transit.append((now + self._faults.size("delay"), packet))

    def arrivals(self, now: float) -> list[bytes]:
        arrived = []
        while self._in_transit and self._in_transit[0][0] <= now + _ROUNDING:
            arrived.append(self._in_transit.popleft()[1])
        return arrived
