"""The velocities that bring everyone down where they are, clear of any drone that is lost."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quad_il.flight.references import Array
from quad_il.safety.limits import GROUND_HEIGHT

SINK_SPEED = 0.4  # m/s; even with a wrong height, touchdown stays under 0.5 m/s
SETTLING_SECONDS = 1.0  # of sinking below `GROUND_HEIGHT`, after which a drone is down
COASTING_SECONDS = 2.5  # an unreachable drone's motors stop after 2 s, and then it falls

_ESCAPE_SPEED = 0.8  # m/s
_CLEARANCE = 0.2  # m from a lost drone's path, on top of the spacing
_FLARE_HEIGHT = 2 * GROUND_HEIGHT
_SKID_SPEED = 0.25  # m/s; a drone that moves faster than this waits above the ground
_LONGEST_DETOUR = 6.0  # s; after it, a drone comes down wherever it is


class Drift(NamedTuple):
    """The line along which a lost drone may coast, as x + iy."""

    start: complex
    end: complex

    @classmethod
    def of(cls, position: Sequence[float], velocity: Sequence[float]) -> "Drift":
        start = complex(*position[:2])
        return cls(start, start + complex(*velocity[:2]) * COASTING_SECONDS)

    def escape(self, place: complex, clearance: float) -> complex:
        """The direction that leads off the line, or 0 from a place that is clear of it."""
        path = self.end - self.start
        share = ((place - self.start) * path.conjugate()).real / max(abs(path) ** 2, 1e-9)
        away = place - self.start - path * min(max(share, 0.0), 1.0)
        if abs(away) >= clearance:
            return 0j
        away = away if abs(away) > 0.01 else 1j * path or 1 + 0j
        return away / abs(away)


def landing_velocities(
    estimates: Any, elapsed: float, spacing: float, drifts: Sequence[Drift] = ()
) -> Array:
    """(drones, 3) m/s for the safety stage, from its `estimates`, `elapsed` s into the landing."""
    velocities = np.tile([0.0, 0.0, -SINK_SPEED], (len(estimates), 1))
    if elapsed > _LONGEST_DETOUR:
        return velocities
    for velocity, drone in zip(velocities, estimates, strict=True):
        height = drone["position"][2]
        if height < GROUND_HEIGHT:
            continue
        place = complex(*drone["stop"][:2])
        escape = _ESCAPE_SPEED * sum(drift.escape(place, spacing + _CLEARANCE) for drift in drifts)
        velocity[:2] = escape.real, escape.imag
        skids = bool(escape) or np.hypot(*drone["velocity"][:2]) > _SKID_SPEED
        if skids and drone["stop"][2] < _FLARE_HEIGHT:
            velocity[2] = 0.0
    return velocities
