"""Several software Crazyflies on one floor and one simulated clock."""

import itertools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from quad_il.formats.errors import InputError
from quad_il.formats.fleet import Robot
from quad_il.formats.run_folder import add_metrics, write_table
from quad_il.hardware.emulator.body import TICK
from quad_il.hardware.emulator.crazyflie import Build, SoftwareCrazyflie
from quad_il.hardware.emulator.faults import Fault

EVERYONE = "all"
MAX_MARK_HEIGHT = 0.1  # m; the markers of a resting drone can be this high
_SEEN_BELOW_WITHIN = 0.12  # m horizontally, by a Flow deck's range sensor
_DRONE_HEIGHT = 0.03  # m


class Room:
    def __init__(self, drones: Mapping[str, SoftwareCrazyflie]) -> None:
        self.drones = dict(drones)
        self.time = 0.0  # s; the drones follow it in whole ticks
        self.least_separation = math.inf  # m, horizontal
        self._ticks = 0

    @classmethod
    def of(cls, robots: Iterable[Robot], build: Build | None = None, seed: int = 0) -> "Room":
        """A drone on each robot's mark, facing +x."""
        rng = np.random.default_rng(seed)
        drones = {}
        for robot in robots:
            x, y, z = robot.mark
            if abs(z) > MAX_MARK_HEIGHT:
                raise InputError(
                    f"'{robot.name}' starts at a height of {z:g} m, but software Crazyflies rest "
                    "on a flat floor. Set the z of its 'initial_position' to 0."
                )
            drones[robot.name] = SoftwareCrazyflie(build or Build(), x, y, rng=rng)
        return cls(drones)

    @property
    def busy(self) -> bool:
        """Whether a drone is in the air, or its firmware still counts it as flying."""
        return any(d.airborne or d.firmware.supervisor.flying for d in self.drones.values())

    def inject(self, name: str, fault: Fault) -> None:
        """Give a fault to one drone, or to `all`. Safe from any thread."""
        if name != EVERYONE and name not in self.drones:
            raise InputError(
                f"no software Crazyflie is named '{name}'. Give the fault to one of "
                f"{', '.join(self.drones)}, or to {EVERYONE}."
            )
        for drone in self.drones.values() if name == EVERYONE else [self.drones[name]]:
            drone.inject(fault)

    def advance(self, dt: float) -> None:
        self.time += dt
        while self._ticks + 1 <= self.time / TICK + 1e-6:
            self._ticks += 1
            for drone, ground in zip(self.drones.values(), self._survey(), strict=True):
                drone.tick(ground)

    def metrics(self) -> dict[str, Any]:
        drones = {name: drone.metrics() for name, drone in self.drones.items()}
        touchdowns = [speed for drone in drones.values() for speed in drone["touchdown_speeds_m_s"]]
        return {
            "duration_s": self._ticks * TICK,
            **{
                key: any(drone[key] for drone in drones.values())
                for key in ("motors_ran", "airborne", "locked", "crashed")
            },
            "hardest_touchdown_m_s": max(touchdowns, default=None),
            "least_separation_m": self.least_separation if len(drones) > 1 else None,
            "drones": drones,
        }

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the metrics and each true flight into a run folder, and return its metrics."""
        metrics = add_metrics(folder, self.metrics())
        for name, drone in self.drones.items():
            write_table(folder / f"{name}.csv", drone.track())
        return metrics

    def _survey(self) -> list[float]:
        """Note the separation, and return the height of what lies below each drone."""
        places = [drone.truth.position for drone in self.drones.values()]
        grounds = [0.0] * len(places)
        for first, second in itertools.combinations(range(len(places)), 2):
            apart = math.dist(places[first][:2], places[second][:2])
            self.least_separation = min(self.least_separation, apart)
            if apart < _SEEN_BELOW_WITHIN:
                lower, upper = sorted((first, second), key=lambda index: places[index].z)
                top = min(places[lower].z + _DRONE_HEIGHT, places[upper].z)
                grounds[upper] = max(grounds[upper], top)
        return grounds
