"""One simulated drone on plain arrays, for a control loop written in Python."""

import math
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from quad_il.compute.compiling import bound
from quad_il.compute.lanes import blank
from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.flight.conditions import DEFAULT_RATE, Conditions, Rate
from quad_il.flight.drones import Drones, advance
from quad_il.flight.dynamics import hovering
from quad_il.flight.geometry import Vec3
from quad_il.flight.references import Array
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings, parse


class Motion(NamedTuple):
    position: Array  # (3,) m, world frame
    velocity: Array  # (3,) m/s, world frame
    attitude: Array  # (4,) quaternion x, y, z, w
    rates: Array  # (3,) rad/s, body frame


class _Start(Settings):
    position: tuple[float, float, float]
    rate: Rate


class Simulator:
    """Starts in hover at `position`. The other arguments are those of `quad-il fly`."""

    def __init__(
        self,
        airframe: Airframe | str | Path,
        position: ArrayLike = (0.0, 0.0, 1.0),
        *,
        rate: float = DEFAULT_RATE,
        mass_factor: float = 1.0,
        drag: float = 0.0,
        wind: float = 0.0,
    ) -> None:
        airframe = airframe if isinstance(airframe, Airframe) else load_airframe(airframe)
        start = parse(_Start, {"position": position, "rate": rate}, "Simulator")
        world = parse(
            Conditions, {"mass_factor": mass_factor, "drag": drag, "wind": wind}, "Simulator"
        )
        self.dt = 1 / start.rate  # s
        body, commands = world.body(airframe), blank(1, 4)
        drones = Drones(
            body, hovering(body, Vec3(*start.position)), dt=self.dt, wind=world.wind_velocity
        )
        self._command, self._state = commands[0, :, 0], drones.states[0, :13, 0]
        arrays = drones.states, drones.impacts, commands, drones.winds, drones.bodies
        self._advance = bound(advance, *arrays, drones.dt, 1)

    @property
    def motion(self) -> Motion:
        state = self._state.astype(float)
        return Motion(state[:3], state[3:6], state[6:10], state[10:])

    def step(self, thrust: float, torque: ArrayLike) -> Motion:
        """Hold a thrust in N and three body torques in N·m, within the rotors' limits, for `dt`."""
        command = self._command
        try:
            command[0], command[1:] = thrust, torque
            usable = len(torque) == 3 and math.isfinite(sum(command.tolist()))  # type: ignore[arg-type]
        except (TypeError, ValueError):
            usable = False
        if not usable:
            raise InputError(
                f"{thrust!r} and {torque!r} are no command. Give a thrust and three torques, "
                "all finite."
            )
        self._advance()
        return self.motion
