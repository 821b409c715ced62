"""A batch of drones on the compiled path."""

import numpy as np

from quad_il.compute.compiling import kernel
from quad_il.compute.elementwise import maximum
from quad_il.compute.lanes import LANES, Lanes, blank, load, pack, spread, store, unpack
from quad_il.flight.airframe import Body
from quad_il.flight.dynamics import State, step
from quad_il.flight.geometry import ORIGIN, Vec3
from quad_il.flight.rotors import Wrench, allocate


@kernel
def advance(
    states: Lanes,
    impacts: Lanes,
    commands: Lanes,
    winds: Lanes,
    bodies: Lanes,
    dt: np.float32,
    steps: int | np.int64,
) -> None:
    """Hold the commanded wrenches for `steps` steps. `impacts` keeps the hardest touchdown."""
    for block in range(len(states)):
        for _ in range(steps):
            for lane in range(LANES):
                body = load(Body, bodies, block, lane)
                rotor_command = allocate(load(Wrench, commands, block, lane), body)
                wind = load(Vec3, winds, block, lane)
                state, impact = step(
                    load(State, states, block, lane), rotor_command, wind, body, dt
                )
                store(states, block, lane, state)
                impacts[block, 0, lane] = maximum(impacts[block, 0, lane], impact)


class Drones:
    """`count` drones. Every scalar of `body`, `start` and `wind` is one value, or one per drone."""

    def __init__(
        self, body: Body, start: State, *, count: int = 1, dt: float = 0.005, wind: Vec3 = ORIGIN
    ) -> None:
        self.count = count
        self.dt = np.float32(dt)
        self.bodies = pack(body, count)
        self.states = pack(start, count)
        self.winds = pack(wind, count)
        self.impacts = blank(len(self.states), 1)  # m/s

    @property
    def state(self) -> State:
        """A copy, with arrays of shape (count,) as its scalars."""
        return unpack(State, self.states, self.count)

    def step(self, command: Wrench, steps: int = 1, threads: int | None = None) -> None:
        """Hold `command` for `steps` steps."""
        arrays = (self.states, self.impacts, pack(command, self.count), self.winds, self.bodies)

        def work(first: int, stop: int) -> None:
            states, impacts, commands, winds, bodies = (array[first:stop] for array in arrays)
            advance(states, impacts, commands, winds, bodies, self.dt, steps)

        # Starting threads costs as much as a few hundred steps of one block.
        spread(work, len(self.states), threads if steps * len(self.states) > 1000 else 1)
