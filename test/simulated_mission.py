"""A whole hardware mission on the software drones' own clock, many times faster than real time.

The mission, supervisor, leader, classifier and follower are the product's. Only the topics
between them are replaced, by calls.
"""

from dataclasses import dataclass, field

import numpy as np

from quad_il.escort.leader import Leader
from quad_il.flight.telemetry import Measurement
from quad_il.formats.fleet import load_fleet
from quad_il.hardware.emulator.crazyflie import Build
from quad_il.hardware.emulator.faults import parse_fault
from quad_il.hardware.emulator.room import Room
from quad_il.ros.real_graph import EscortReal
from quad_il.safety.craft import Craft
from quad_il.safety.mission import Mission
from quad_il.safety.orders import INTERRUPTED, Status
from quad_il.safety.preflight import load_positioning
from quad_il.safety.supervisor import Situation, Supervisor
from simulated_link import SimulatedLinks
from software_drones import violations

NAMES = ("leader", "follower")
NODES = ("leader node", "follower node", "phase classifier")
STEP, STEPS_PER_TICK = 0.01, 5
EPOCH = 1.8e9  # s; real stamps are this large, and a float32 beside them rounds by minutes


@dataclass
class Flight:
    """`mishaps` are the ground station's own, by name, with the seconds after arming."""

    faults: tuple = ()
    mishaps: dict = field(default_factory=dict)
    seed: int = 0
    build: Build | None = None
    arguments: dict = field(default_factory=dict)
    start_after: float = 0.0
    standing: object = None  # a fleet with the drones' true places, if those are not their marks

    def __post_init__(self):
        arguments = EscortReal(seed=self.seed, **self.arguments)
        self.plan, robots = arguments.mission()
        self.room = Room.of((self.standing or load_fleet()).robots.values(), self.build, self.seed)
        for fault in self.faults:
            self.room.inject(*parse_fault(fault))
        self.links = SimulatedLinks(self.room, EPOCH)
        crafts = [Craft(robots[name], self.links[name]) for name in NAMES]
        settings, marks = self.plan.settings, [robots[name].mark for name in NAMES]
        self.mission = Mission(crafts, load_positioning(arguments.positioning), settings)
        self.supervisor = Supervisor(settings, NAMES, marks, autostart=False)
        self.leader = Leader(self.plan.plans, settings)
        self.decide = self.plan.crew.board(settings, 1)
        self.heard = dict.fromkeys(NODES)
        self.requests, self.finished = np.zeros((2, 3)), False
        self.armed_at = self.ended_at = None

    def fly(self, until=lambda flight: False):
        for step in range(round(150 / STEP)):
            if self.mission.status is Status.ENDED or until(self):
                break
            self.links.advance(STEP)
            self._step(EPOCH + self.room.time, step % STEPS_PER_TICK == 0)
        if self.mission.status is Status.ENDED:
            self.links.advance(8)  # long enough for a drone that was left alone to lock or fall
        return self

    @property
    def reason(self):
        return self.mission.ending.reason

    def violations(self, unreachable=()):
        unended = ["the mission never ended"] * (self.mission.status is not Status.ENDED)
        return unended + violations(self.room, unreachable)

    def _has(self, mishap):
        began = self.armed_at is not None and mishap in self.mishaps
        return began and self.room.time >= self.armed_at + self.mishaps[mishap]

    def _step(self, now, is_tick):
        mission = self.mission
        for name in NAMES:
            self.links[name].blocked = self._has(f"{name} blocked") and not self._has("unblocked")
        if self._has("interrupt"):
            mission.end(now, INTERRUPTED)
        mission.look()
        mission.step(now)
        if mission.status is Status.ACTIVE and self.armed_at is None:
            self.armed_at = self.room.time
        if is_tick:
            self._tick(now)
        if mission.ending and self.ended_at is None:
            self.ended_at = self.room.time

    def _tick(self, now):
        watches = [craft.watch for craft in self.mission.crafts]
        stamps, positions = (
            np.array([getattr(w, key) for w in watches]) for key in ("stamp", "position")
        )
        news = Measurement(stamps, positions, np.zeros(2))
        self.heard |= {node: now for node in NODES if not self._has(f"{node} killed")}
        if self.mission.status is Status.ACTIVE:
            if not self._has("leader node killed"):
                lead = self.leader.step(now, news.of(0))
                self.requests[0], self.finished = lead.request.velocity[0], lead.finished[0]
            if not self._has("follower node killed"):
                self.requests[1] = self.decide(now, news.of(0), news.of(1)).request.velocity[0]
        for mishap, value in {
            "nan request": np.nan,
            "absurd request": 1e6,
            "wild request": 15,
        }.items():
            if self._has(mishap):
                self.requests[1] = value, 0, 0
        if self.room.time >= self.start_after:
            self.supervisor.start()
        heard = Situation(
            self.mission.status, news, self.requests, np.zeros(2), self.heard, self.finished
        )
        orders = self.supervisor.step(now, heard).orders
        if self._has("nan command"):
            orders = orders._replace(velocity=orders.velocity * np.nan)
        if not self._has("supervisor killed"):
            self.mission.order(now, orders)


RADIO_FAULTS = ("silence", "loss", "delay", "frozen", "jump", "low_battery", "wind")
MISHAPS = (
    "interrupt",
    "supervisor killed",
    *(f"{node} killed" for node in NODES),
    "nan request",
    "absurd request",
    "nan command",
    "leader blocked",
    "follower blocked",
)


def randomly_faulty(seed):
    """A flight on a poor link with one or two random faults, and its unreachable drones."""
    rng = np.random.default_rng(seed)
    faults, mishaps, unreachable = ["all:loss=0.05", "all:delay=0.025"], {}, set()
    for _ in range(rng.integers(1, 3)):
        name, time = rng.choice(NAMES), rng.uniform(0.2, 13)
        kind = rng.choice([*RADIO_FAULTS, "ignore_takeoff", *MISHAPS])
        if kind in MISHAPS:
            mishaps[kind] = time + 1
            unreachable |= {kind.split()[0]} if kind.endswith("blocked") else set()
        elif kind == "ignore_takeoff":
            faults.append(f"{name}:{kind}")
        else:
            faults.append(f"{name}:{kind},airborne={time:.2f},bearing={rng.uniform(-3, 3):.2f}")
            unreachable |= {name} if kind == "silence" else set()
    arguments = {"follower": rng.choice(["fsm", "ppo"])}
    return Flight(faults, mishaps, seed, arguments=arguments), unreachable
