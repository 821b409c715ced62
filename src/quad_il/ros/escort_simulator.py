"""The `simulator` node of the escort: Crazyflies under velocity commands, sensed as a tier says."""

import math
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry

from quad_il.compute.records import unflatten
from quad_il.control.velocity_drones import Command, VelocityDrones, heading
from quad_il.escort.leader import Leader
from quad_il.escort.settings import TICK
from quad_il.escort.tiers import DRAG, TIERS
from quad_il.escort.world import DEFAULT_AIRFRAME, Gusts, played_motion
from quad_il.evaluation.escort_diary import EscortDiary
from quad_il.flight.airframe import load_airframe
from quad_il.flight.geometry import Vec3
from quad_il.flight.sensors import Observation
from quad_il.flight.telemetry import Telemetry
from quad_il.formats.run_folder import join_run_folder
from quad_il.ros import messages, qos, topics
from quad_il.ros.drone_port import DronePort
from quad_il.ros.escort_graph import EscortSimulatorSettings
from quad_il.ros.process import run_node
from quad_il.ros.stepping import SteppingNode
from quad_il.safety.orders import Ending, Mode, Status

_ORDERS_LIFETIME = 1.0  # s, outside lock-step
# Outside lock-step, DDS can stall a node while it is still discovering the others.
_STEADY_TICKS, _LONGEST_PREPARATION = 20, 200  # ticks answered in a row; ticks in all
_NOMINAL_BATTERY = 4.0  # V; this simulator drains none


class EscortSimulatorNode(SteppingNode[EscortSimulatorSettings]):
    name, settings_type = "simulator", EscortSimulatorSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings, formation, plan = self.settings, self.settings.read(), self.settings.plan()
        self.folder = join_run_folder(settings.out, "leader.csv", self.name, settings.model_dump())
        self._names = formation.names
        tier, rng = TIERS[settings.tier], np.random.default_rng([settings.seed, 1])
        self._drones = VelocityDrones(load_airframe(DEFAULT_AIRFRAME), settings.mark_array, DRAG)
        self._telemetry = Telemetry(tier.sensing, (len(self._names),), rng)
        self._gusts = Gusts(tier.gusts, 1, rng)
        self._recording = Leader([plan], formation) if plan.played else None
        self._diary = EscortDiary(formation, settings.by_policy, settings.vocabulary())
        self._mission_status = Status.READY if settings.lockstep else Status.PREPARING
        self._mission_ticks = self._steady_ticks = 0
        self._missed_ticks = 0  # those that some node had not answered by the next
        self._ending: Ending | None = None
        self._port = DronePort(self, self._names, settings.lockstep, self.proceed)
        self._truth = {
            drone: (
                self.create_publisher(Odometry, topics.of(drone, topics.TRUTH), qos.RELIABLE),
                messages.new_odometry(drone),
            )
            for drone in self._names
        }
        self._drones.step(
            Command(np.zeros((len(self._names), 3)), 0.0, False), TICK
        )  # loads the kernel
        self._sense(0.0)
        self.start_stepping(1 / TICK)

    def awaited(self) -> str | None:
        return self._port.unanswered(self.stamp)

    def publish_step(self) -> None:
        stamps, positions, _ = self._sensed
        for index, drone in enumerate(self._names):
            truth = unflatten(Observation, self._motion[index].tolist())
            publisher, message = self._truth[drone]
            publisher.publish(messages.write_odometry(message, truth, self.stamp))
            if not math.isnan(stamps[index]):
                sensed = truth._replace(position=Vec3(*positions[index]))
                self._port.publish_odometry(drone, sensed, stamps[index])
            if self.step % round(self.rate) == 0:
                self._port.publish_battery(drone, self.stamp, _NOMINAL_BATTERY)
            played = index == 0 and self._recording is not None
            self._port.publish_tick(drone, self.stamp, self._mission_status, played=played)

    def fly_step(self) -> bool:
        if (self.stamp - self._port.orders_stamp) / messages.NANOSECONDS > _ORDERS_LIFETIME:
            self.finish("the supervisor is silent")
            return False
        orders = self._port.orders
        if self._mission_status is Status.PREPARING:
            self._steady_ticks = (self._steady_ticks + 1) * (self.awaited() is None)
            if self._steady_ticks >= _STEADY_TICKS or self.step >= _LONGEST_PREPARATION:
                self._mission_status = Status.READY
        elif self._mission_status is not Status.READY:
            is_scored = self._mission_status is Status.ACTIVE
            self._diary.add(
                self.step * TICK, self._motion, orders.velocity, self._port.remarks, is_scored
            )
            self._mission_ticks += 1
            self._missed_ticks += self.awaited() is not None
        if orders.ending:
            self._mission_status, self._ending = Status.LANDING, orders.ending
        elif Mode.ARM in orders.modes:
            self._mission_status = Status.ACTIVE
        motors_on = [mode.has_thrust for mode in orders.modes]
        command = Command(orders.velocity, self._port.yaw_rates, motors_on)
        self._drones.step(command, TICK, self._gusts.blow(TICK)[0])
        self._sense((self.step + 1) * TICK)
        return not orders.ending or any(motors_on)

    def save(self) -> dict[str, Any]:
        metrics = self._diary.save(self.folder, self._ending, self._drones.impact)
        return metrics | {"missed_ticks": self._missed_ticks}

    def _sense(self, now: float) -> None:
        self._motion = motion = self._drones.motion
        if self._recording:
            motion[0] = played_motion(self._recording, self._mission_ticks * TICK)[0]
        self._sensed = self._telemetry.measure(now, motion[:, :3], motion[:, 3:6], heading(motion))


NODE = EscortSimulatorNode


def main() -> None:
    run_node(NODE)
