"""What both backends share: a `Mission` behind the same topics as the simulator."""

import signal
import sys
import time
from abc import abstractmethod
from typing import Any

import numpy as np
from std_srvs.srv import Trigger

from quad_il.compute.records import flatten
from quad_il.escort.settings import TICK
from quad_il.evaluation.escort_diary import EscortDiary
from quad_il.evaluation.summary import failed
from quad_il.flight.geometry import ORIGIN
from quad_il.flight.references import Array
from quad_il.flight.sensors import Observation
from quad_il.formats.fleet import Fleet, Robot, load_fleet
from quad_il.formats.run_folder import add_metrics, join_run_folder
from quad_il.formats.settings import write_yaml
from quad_il.hardware.companion import Companion
from quad_il.hardware.emulator.server import on_free_ports
from quad_il.ros import messages, topics
from quad_il.ros.discovery import DISCOVERY_TIME, find_rival
from quad_il.ros.drone_port import DronePort
from quad_il.ros.node import ERROR, OK, Node
from quad_il.ros.real_graph import BackendSettings
from quad_il.safety.craft import Craft
from quad_il.safety.link import Deck, Link, LinkError
from quad_il.safety.mission import Mission
from quad_il.safety.orders import EMERGENCY, HEARTBEAT_TIMEOUT, INTERRUPTED, Ending, Status
from quad_il.safety.preflight import check_marks, load_positioning

_POLL_PERIOD = 0.004  # s
_TICK_SLACK = 0.025  # s for which a tick waits for the next state, so that it carries a fresh one
_DECKS = {Deck.FLOW: "flow", Deck.LIGHTHOUSE: "lighthouse", None: "mocap"}


class BackendNode(Node[BackendSettings]):
    """After a signal it keeps spinning until everyone is down, and only then lets go."""

    settings_type = BackendSettings
    # Ctrl-Z would freeze the stream, and the drones would fall two seconds later.
    ending_signals = (*Node.ending_signals, signal.SIGQUIT, signal.SIGTSTP)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings = self.settings
        self.positioning, self._limits = load_positioning(settings.positioning), settings.read()
        fleet = load_fleet(settings.fleet)
        flying = {robot.name for robot in settings.robots(fleet).values()}
        fleet = fleet.amended(
            {"robots": {name: {"enabled": name in flying} for name in fleet.robots}}
        )
        self.fleet = on_free_ports(fleet) if settings.emulate else fleet
        self.robots = settings.robots(self.fleet)
        self._names = tuple(self.robots)
        check_marks(self.robots, self._limits)
        self.folder = join_run_folder(settings.out, "leader.csv", self.name, settings.model_dump())
        self.companions: list[Companion] = []
        self._mission: Mission | None = None
        self._diary = EscortDiary(self._limits, settings.by_policy, settings.vocabulary())
        self._latencies: list[tuple[float, float]] = []
        self._tick_states: dict[int, tuple[float, float]] = {}  # when its newest and oldest came
        self._unlogged: tuple[float, Array, bool] | None = None  # time, motion, whether scored
        self._ordered = -1
        self._has_started = False
        self._reported: Status | None = None
        # Stamps look like ROS time, and never jump as the system clock may.
        self._epoch = time.time() - time.monotonic()
        self._began = self._next_tick = self.now()

        self._port = DronePort(self, self._names, False, self._on_answer, self._is_current)
        self.create_service(Trigger, topics.EMERGENCY, self._on_emergency)
        self.create_wall_timer(_POLL_PERIOD, self._poll)
        self.create_wall_timer(0.5, self._look_around)
        if settings.emulate:
            self._start_emulator(self.fleet)
        addresses = ", ".join(f"{robot.name} at {robot.uri}" for robot in self.robots.values())
        self.report(OK, f"Looking for {addresses}.")

    def now(self) -> float:
        return self._epoch + time.monotonic()

    @abstractmethod
    def open_links(self, robots: list[Robot]) -> list[Link]:
        """Begin to connect, without blocking. May raise `LinkError`."""

    def has_seen_enough(self, waited: float) -> bool:
        """Whether DDS has had the time to show who else is there."""
        return waited >= DISCOVERY_TIME

    def release(self) -> None:
        """Block until the links have let go. The drones are down, or nothing more can be done."""

    def interrupt(self) -> None:
        self._end(INTERRUPTED)

    def destroy_node(self) -> None:
        self._let_go()
        super().destroy_node()

    def _start_emulator(self, fleet: Fleet) -> None:
        write_yaml(path := self.folder / "emulated_fleet.yaml", fleet.raw)
        command = [
            sys.executable,
            "-m",
            "quad_il",
            "emulate",
            "--fleet",
            str(path),
            "--out",
            "emulator",
        ]
        command += ["--deck", _DECKS[self.positioning.deck], "--seed", str(self.settings.seed)]
        command += [f"--fault={fault}" for fault in self.settings.faults.split()]
        self.companions.append(Companion(command, self.folder / "emulator.log"))

    def _connect_when_clear(self) -> None:
        if not self.has_seen_enough(self.now() - self._began):
            return
        if self.settings.emulate and "is listening on" not in self.companions[0].output:
            if self.companions[0].has_ended:
                self._end(Ending(f"the emulator did not start. See {self.companions[0].log}."))
            return
        self._look_around()
        if self.exit_status is not None:
            return
        robots = list(self.robots.values())
        try:
            crafts = [Craft(*pair) for pair in zip(robots, self.open_links(robots), strict=True)]
        except LinkError as error:
            self._end(Ending(str(error)))
        else:
            self._mission = Mission(crafts, self.positioning, self._limits)

    def _poll(self) -> None:
        if self.exit_status is not None:
            return
        if (mission := self._mission) is None:
            self._connect_when_clear()
            return
        now = self.now()
        fresh = mission.look()
        mission.step(now)
        self._has_started |= mission.status is Status.ACTIVE
        for index in fresh:
            watch = mission.crafts[index].watch
            self._port.publish_odometry(
                self._names[index], _motion(mission.crafts[index]), watch.stamp
            )
        if now >= self._next_tick + (0.0 if fresh else _TICK_SLACK):
            self._next_tick = max(self._next_tick + TICK, now + TICK / 2)
            self._tick(now, mission)
        if mission.status is not self._reported:
            self._reported = mission.status
            self._announce(mission)

    def _tick(self, now: float, mission: Mission) -> None:
        self._log_tick(mission)
        stamp = round(now * messages.NANOSECONDS)
        for drone in self._names:
            self._port.publish_tick(drone, stamp, mission.status)
        states = [craft.watch.telemetry for craft in mission.crafts]
        if mission.status in (Status.ACTIVE, Status.LANDING) and self._has_started:
            received = [state.received for state in states if state]
            self._tick_states = {stamp: (max(received), min(received))}
            motion = np.array([flatten(_motion(craft)) for craft in mission.crafts])
            self._unlogged = now, motion, mission.status is Status.ACTIVE

    def _log_tick(self, mission: Mission) -> None:
        """A tick is logged when it is over, with the nodes' answers to it."""
        if self._unlogged:
            (then, motion, is_scored), self._unlogged = self._unlogged, None
            self._diary.add(then, motion, mission.command, self._port.remarks, is_scored)

    def _announce(self, mission: Mission) -> None:
        if mission.status is Status.READY and self.settings.autostart:
            self.report(OK, "Ready. Stand clear: the drones take off by themselves.")
        elif mission.status is Status.READY:
            self.report(OK, f"Ready. Take off with `quad-il call start`, or call {topics.START}.")
        elif mission.status is Status.ACTIVE:
            self.report(OK, "Armed. Ctrl-C lands everyone.")
        elif mission.status is Status.LANDING and self._has_started and mission.ending:
            if (ending := mission.ending) is not EMERGENCY:
                self.report(ERROR if ending.aborted else OK, f"Landing: {ending.reason}.")
        elif mission.status is Status.ENDED and mission.ending:
            self._log_tick(mission)
            self._finish(mission.ending)

    def _is_current(self, stamp: int) -> bool:
        return abs(self.now() - stamp / messages.NANOSECONDS) < HEARTBEAT_TIMEOUT

    def _on_answer(self) -> None:
        if self._mission is None or self._port.orders_stamp <= self._ordered:
            return
        self._ordered = self._port.orders_stamp
        self._mission.order(self.now(), self._port.orders)
        if self._mission.status is Status.ACTIVE and self._ordered in self._tick_states:
            newest, oldest = self._tick_states[self._ordered]
            self._latencies.append((self.now() - newest, self.now() - oldest))

    def _on_emergency(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        cut_off = self._mission.emergency(self.now()) if self._mission else []
        self._end(EMERGENCY)
        doubt = f", but it may not reach {', '.join(cut_off)}" if cut_off else ""
        reply.success, reply.message = not cut_off, f"motors off{doubt}; restart each drone"
        self.report(ERROR, f"Emergency stop: {reply.message}.")
        return reply

    def _look_around(self) -> None:
        """Publish the batteries, and give way to anything else that claims to be these drones."""
        if rival := find_rival(self, self._names):
            self._end(Ending(rival))
        for index, drone in enumerate(self._names):
            if self._mission and (state := self._mission.crafts[index].watch.telemetry):
                self._port.publish_battery(
                    drone, round(self.now() * messages.NANOSECONDS), state.battery
                )

    def _end(self, ending: Ending) -> None:
        if self._mission:
            self._mission.end(self.now(), ending)
        elif self.exit_status is None:
            self._finish(ending)

    def _finish(self, ending: Ending) -> None:
        if not self._has_started and ending.aborted:
            self.report(ERROR, f"No flight: {ending.reason}")
        self._let_go()
        metrics = self._diary.save(self.folder, ending)
        if self._latencies:
            newest, oldest = np.percentile(self._latencies, 99, axis=0).tolist()
            metrics |= {"latency_p99_s": newest, "oldest_state_p99_s": oldest}
        self.exit_status = int(failed(add_metrics(self.folder, metrics)))
        self.results = self.folder

    def _let_go(self) -> None:
        for craft in self._mission.crafts if self._mission else ():
            craft.link.close()
        self.release()
        while self.companions:
            self.companions.pop().stop()


def _motion(craft: Craft) -> Observation:
    """The drones do not report their rates, for which the one log packet has no room."""
    assert craft.watch.telemetry is not None
    state = craft.watch.telemetry
    return Observation(craft.watch.position, state.velocity, state.attitude, ORIGIN)
