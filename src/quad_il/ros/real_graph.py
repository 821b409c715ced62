"""The graph `escort_real`: the escort's nodes over a backend, in place of the simulator."""

import importlib.util
import math
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from quad_il.escort.leader import load_plans
from quad_il.escort.mission import Mission, choose_classifier, choose_crew
from quad_il.escort.settings import MAX_FOLLOWERS, TICK, EscortSettings
from quad_il.escort.tiers import TIERS
from quad_il.formats.errors import InputError
from quad_il.formats.fleet import DEFAULT_FLEET, Fleet, Robot, load_fleet
from quad_il.formats.settings import Settings, overlay, parse
from quad_il.hardware.emulator.faults import parse_fault
from quad_il.ros import topics
from quad_il.ros.escort_graph import (
    Following,
    Formation,
    Scoring,
    Script,
    Start,
    compile_kernels,
    escort_nodes,
)
from quad_il.ros.graph import Graph, NodePlan, Observed, node
from quad_il.safety.limits import GROUND_HEIGHT
from quad_il.safety.link import TELEMETRY_RATE, check_radio_budget
from quad_il.safety.preflight import Positioning, check_marks, load_positioning

_LANDING_TIME = 10.0  # s of the flight time that a plan must leave for the follower
_COMMAND_TOPICS = (topics.REQUEST, topics.VELOCITY_COMMAND, topics.MODE)


class Drones(Settings):
    fleet: str = Field(default=DEFAULT_FLEET, description="your Crazyswarm2 crazyflies.yaml")
    leader_name: str = Field(default="leader", description="the robot that leads")
    follower_name: str = Field(
        default="", description="the robots that follow, between spaces; by default follower*"
    )
    followers: int | None = Field(
        default=None, ge=1, le=MAX_FOLLOWERS, description="how many of them fly; by default all"
    )
    positioning: str = Field(default="flow", description="flow, lighthouse, mocap, or a YAML file")
    emulate: bool = Field(
        default=False, description="fly software Crazyflies in place of the fleet"
    )
    faults: str = Field(
        default="", description="for emulate: faults as for `quad-il emulate`, between spaces"
    )

    def robots(self, fleet: Fleet) -> dict[str, Robot]:
        roles = fleet.roles(self.leader_name, self.follower_name.replace(",", " ").split())
        if len(roles) - 1 < (self.followers or 1):
            raise InputError(
                f"{fleet.source}: {len(roles) - 1} of its robots can follow, and followers is "
                f"{self.followers}. Give a larger fleet, such as fleet:=flow_four."
            )
        return dict(list(roles.items())[: self.followers + 1]) if self.followers else roles


class Server(Settings):
    server: Literal["auto", "cpp", "cflib", "join"] = Field(
        default="auto",
        description="the Crazyswarm2 server to start; auto joins one that is running",
    )
    mocap: bool = Field(default=False, description="start Crazyswarm2's motion capture node too")
    mocap_config: str = Field(default="", description="your motion_capture.yaml, which mocap needs")


class BackendSettings(Drones, Server, Formation, Scoring, Script, Start):
    pass


class EscortReal(Observed, Start, Formation, Following, Script, Server, Drones):
    backend: Literal["crazyswarm2", "cflib"] = Field(
        default="crazyswarm2", description="crazyswarm2, or cflib without Crazyswarm2"
    )
    record: bool = Field(default=True, description=Observed.model_fields["record"].description)

    @model_validator(mode="after")
    def _choices_agree(self) -> "EscortReal":
        if self.faults and not self.emulate:
            raise ValueError("faults are for software drones. Add emulate:=true.")
        if self.emulate and (self.server in ("cpp", "join") or self.mocap):
            raise ValueError("emulate needs a cflib server of its own. Leave server and mocap out.")
        if self.mocap and not Path(self.mocap_config).expanduser().is_file():
            raise ValueError(
                "mocap needs your own file, not the stock one. Add mocap_config:=FILE."
            )
        if self.positioning.lower() == "mocap" and self.backend == "cflib" and not self.emulate:
            raise ValueError("only Crazyswarm2 feeds motion capture to a drone. Leave backend out.")
        return self

    def mission(self) -> tuple[Mission, dict[str, Robot]]:
        positioning, robots = (
            load_positioning(self.positioning),
            self.robots(load_fleet(self.fleet)),
        )
        chosen = self.read().model_dump(exclude_unset=True) | {"followers": len(robots) - 1}
        settings = parse(
            EscortSettings, overlay(positioning.settings, chosen), self.settings or self.positioning
        )
        if settings.face_leader:
            raise InputError(
                f"{self.settings}: real drones keep their heading, because Crazyswarm2's servers "
                "disagree on the sign of a yaw rate. Remove 'face_leader'."
            )
        classifier = choose_classifier(self.follower, self.classifier, self.leader)
        crew = choose_crew(self.follower, classifier)
        settings = crew.formation(settings)
        check_marks(robots, settings)
        check_radio_budget(robots.values(), TELEMETRY_RATE + _other_logging(self, robots))
        rng, mark = np.random.default_rng(self.seed), np.multiply(robots["leader"].mark, [1, 1, 0])
        plans = load_plans(
            self.leader, settings, TIERS["realistic"], rng, mark=mark, vocabulary=crew.vocabulary
        )
        mission = Mission(self.leader, "realistic", settings, plans, crew, classifier)
        _check_plan(mission, robots["leader"], positioning)
        return mission, robots


def _other_logging(arguments: EscortReal, robots: dict[str, Robot]) -> float:
    """Packets a second, at most, that a Crazyswarm2 server logs from one drone for the user."""
    if arguments.backend == "cflib":
        return 0.0
    return max(robot.logging_rate for robot in robots.values())


def _check_plan(mission: Mission, leader: Robot, positioning: Positioning) -> None:
    positions = mission.plans[0].position
    if (seconds := len(positions) * TICK) > positioning.flight_time - _LANDING_TIME:
        raise InputError(
            f"'{mission.leader}' lasts {seconds:.0f} s, and this positioning allows "
            f"{positioning.flight_time - _LANDING_TIME:g} s. Shorten it."
        )
    x, y, z = positions[0]
    if math.dist((x, y), leader.mark[:2]) > positioning.mark_tolerance or z > GROUND_HEIGHT:
        raise InputError(
            f"'{mission.leader}' starts at [{x:.2f}, {y:.2f}, {z:.2f}], and {leader.name} stands "
            f"at {list(leader.mark)}. A track must start on the ground, at the leader's mark."
        )


def _check(arguments: EscortReal) -> dict[str, Any]:
    mission, robots = arguments.mission()
    for name, _ in map(parse_fault, arguments.faults.split()):
        if name not in ("all", *(robot.name for robot in robots.values())):
            raise InputError(f"faults: no drone named '{name}' flies. Name one that does, or all.")
    _require_backend(arguments.backend)
    compile_kernels(mission)
    drones = {
        role: {"name": r.name, "uri": r.uri, "mark": list(r.mark)} for role, r in robots.items()
    }
    return mission.resolved() | {"drones": drones}


def _require_backend(backend: str) -> None:
    module, remedy = "cflib", "Install it: pip install '.[crazyflie]'."
    if backend == "crazyswarm2":
        module, remedy = (
            "crazyflie_interfaces",
            "Install and source Crazyswarm2, or add backend:=cflib.",
        )
    if importlib.util.find_spec(module) is None:
        raise InputError(f"{module} was not found. {remedy}")


def _nodes(arguments: EscortReal, folder: Path) -> list[NodePlan]:
    mission, robots = arguments.mission()
    marks = np.array([robot.mark for robot in robots.values()])
    # The backend notices a dead node and lands, so only its own end ends the graph.
    options = {"use_sim_time": False, "simulated": False, "expendable": True}
    nodes, shared = escort_nodes(arguments, mission, folder, marks, **options)
    shared["expendable"] = False
    nodes.append(node(f"{arguments.backend}_backend", BackendSettings, arguments, **shared))
    # No bag and no other graph can know these names, so none can command a drone.
    private = f"{topics.NAMESPACE}/run_{secrets.token_hex(4)}"
    remappings = {
        topics.of(drone, topic): f"{private}/{drone}/{topic}"
        for drone in robots
        for topic in _COMMAND_TOPICS
    }
    return [replace(plan, remappings=remappings) for plan in nodes]


ESCORT_REAL = Graph(
    "escort_real",
    "The escort on real Crazyflies, through Crazyswarm2 or cflib.",
    EscortReal,
    _check,
    _nodes,
)
