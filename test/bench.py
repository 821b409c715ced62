"""cflib's own calls, against software Crazyflies on a simulated clock."""

import numpy as np
from cflib.crazyflie import Crazyflie
from cflib.crazyflie.log import LogConfig

from quad_il.hardware.emulator.crazyflie import Build, SoftwareCrazyflie
from quad_il.hardware.emulator.faults import Fault
from quad_il.hardware.emulator.room import Room
from simulated_link import Wire

PERIOD = 0.02  # s


class Bench:
    """One drone under test; `others` are the places of drones that stay on the floor."""

    def __init__(self, place=(0, 0, 0), others=(), seed=0, **build):
        rng = np.random.default_rng(seed)
        drones = [SoftwareCrazyflie(Build(**build), *at, rng=rng) for at in (place, *others)]
        self.room, self.drone = Room(dict(enumerate(drones))), drones[0]
        self.cf = Crazyflie()
        self.commander, self.planner = self.cf.commander, self.cf.high_level_commander
        self._wire = Wire(self.drone, self.cf)
        self._wire.set_up()
        self.set = self._wire.write_parameter

    @property
    def position(self):
        return np.array(self.drone.truth.position)

    @property
    def velocity(self):
        return np.array(self.drone.truth.velocity)

    @property
    def bits(self):
        return self.drone.supervisor

    def inject(self, kind, value=None, **timing):
        self.drone.inject(Fault(kind=kind, value=value, **timing))

    def run(self, seconds, send=None, *arguments):
        """Call `send` at 50 Hz; without one, ping as cflib does."""
        for _ in range(round(seconds / PERIOD)):
            (send or self.cf.link_statistics.latency.ping)(*arguments)
            self.room.advance(PERIOD)
            self._wire.pump()

    def fly(self, seconds, vx=0, vy=0, vz=0, yaw_rate=0):
        self.run(seconds, self.commander.send_velocity_world_setpoint, vx, vy, vz, yaw_rate)

    def take_off(self):
        self.fly(2, vz=0.5)
        self.fly(1)
        return self

    def log(self, *variables, period=20, fetch_as=None):
        """A list that gains a row of values for each block received."""
        block, rows = LogConfig("test", period), []
        for variable in variables:
            block.add_variable(variable, fetch_as)
        block.data_received_cb.add_callback(lambda _, values, __: rows.append([*values.values()]))
        self.cf.log.add_config(block)
        block.start()
        self._wire.pump()
        return rows
