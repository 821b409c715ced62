"""The graph `replay`: an old flight, played to live nodes whose answers fly nothing."""

import functools
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from quad_il.control.experts import BUILT_IN, PID
from quad_il.control.policy import load_policy
from quad_il.control.rollout import compile_kernels
from quad_il.escort.mission import FSM, PPO, Mission, choose_crew
from quad_il.escort.settings import EscortSettings
from quad_il.evaluation.logs import Log
from quad_il.flight.airframe import Airframe
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Settings, parse, write_yaml
from quad_il.ros import topics
from quad_il.ros.escort_graph import Following, Formation, escort_nodes
from quad_il.ros.graph import Graph, NodePlan, Observed, Output, Pace, node
from quad_il.ros.tracking_graphs import ExpertSettings, PolicySettings

_ANSWERS = (
    topics.PHASE,
    topics.STATE,
    topics.REQUEST,
    topics.EXPERT_COMMAND,
    topics.POLICY_COMMAND,
)


class Source(Settings):
    bag: str = Field(default="", description="a run folder, a bag, or a CSV file with t,x,y,z")
    topics: str = Field(
        default="", description="for others' bags, as in 'leader=/cf1/pose follower=/tf:cf2'"
    )
    columns: str = Field(default="", description="for others' CSV files, as in 'x=east y=north'")
    loop: bool = Field(default=False, description="start again at the end, until Ctrl-C")

    def log(self) -> Log:
        if not self.bag:
            raise InputError("there is nothing to replay. Add bag:=FOLDER.")
        return _read(self.bag, self.topics, self.columns)


@functools.lru_cache(maxsize=1)
def _read(bag: str, topic_words: str, column_words: str) -> Log:
    from quad_il.evaluation.replays import read_for_replay  # no other graph waits for its imports
    from quad_il.evaluation.sources import parse_mapping

    try:
        words = {"topics": shlex.split(topic_words), "columns": shlex.split(column_words)}
    except ValueError as error:
        raise InputError(f"topics or columns: {error}. Check the quotes.") from None
    return read_for_replay(Path(bag).expanduser(), *map(parse_mapping, words, words.values()))


class PlayerSettings(Source, Pace, Output):
    awaited: list[str] = Field(default=["leader/phase"], description="the answers to every step")


class Replay(Observed, Formation, Source):
    rate: float | None = Field(
        default=None,
        ge=0.01,
        le=100,
        description="times real time; by default as fast as the nodes answer, or 1 if watched",
    )
    classifier: str = Field(
        default="",
        description="default, a classifier's file, ppo or ppo:FILE; by default the bag's",
    )
    follower: str = Field(default="", description="fsm, ppo or a file; by default the bag's")
    controller: str = Field(
        default="", description="for a tracking flight: an expert or a policy; by default the bag's"
    )
    player: Literal["own", "external"] = Field(
        default="own", description="external leaves the playing to `ros2 bag play BAG --clock`"
    )

    @model_validator(mode="after")
    def _choices_agree(self) -> "Replay":
        if self.player == "external" and (self.loop or self.rate):
            raise ValueError("give rate and loop to `ros2 bag play`, as --rate and --loop.")
        if self.loop and self.record:
            raise ValueError("a loop would record the same flight over and over. Choose one.")
        return self


def _vehicle(arguments: Replay, log: Log) -> tuple[str, Airframe, float]:
    """The controller, and the airframe and the rate that were flown."""
    if arguments.classifier or arguments.follower or arguments.settings:
        raise InputError(
            f"{arguments.bag} is a tracking flight, which is replayed through controller:=. "
            "To play it as a leader, add topics:=leader=/quad_il/quad/odom."
        )
    airframe = parse(Airframe, log.config.get("airframe"), arguments.bag)
    steps = np.diff(log.drones[topics.QUAD][topics.ODOM].stamp)
    rate = float(log.config.get("rate") or round(1e9 / steps.min(), 3))
    controller = arguments.controller or str(log.config.get("controller", PID))
    if controller.lower() not in BUILT_IN:
        load_policy(controller).check_fits(airframe, rate)
    return controller, airframe, rate


def _escort(arguments: Replay, log: Log) -> tuple[Following, Mission]:
    if arguments.controller:
        raise InputError(
            f"{arguments.bag} is no bag of a tracking flight, which controller:= needs. Record one "
            "with `quad-il run sim_track record:=true`."
        )
    asked = {"follower": arguments.follower, "classifier": arguments.classifier}
    source = asked if any(asked.values()) else log.config
    chosen = Following(**{key: str(source[key]) for key in asked if source.get(key)})
    is_policy = chosen.follower.lower() != FSM or chosen.classifier.lower().split(":")[0] == PPO
    if len(log.drones) == 1 and (is_policy or arguments.follower):
        raise InputError(
            f"{arguments.bag} has no follower, whose positions a follower's node needs. "
            "Replay it through a classifier, or name the follower with topics:=."
        )
    crew = choose_crew(chosen.follower, chosen.classifier)
    flown = parse(EscortSettings, log.config.get("settings") or {}, arguments.bag)
    settings = arguments.read() if arguments.settings else flown
    followers = max(len(log.drones) - 1, 1)
    settings = crew.formation(settings.amended(arguments.bag, followers=followers))
    return chosen, Mission("", "realistic", settings, [], crew)


def _check(arguments: Replay) -> dict[str, Any]:
    log = arguments.log()
    if arguments.player == "external" and not log.is_our_bag:
        raise InputError(
            f"{arguments.bag} was not recorded by quad_il, so `ros2 bag play` would not give the "
            "topics that the nodes need. Leave player out."
        )
    if topics.QUAD in log.drones:
        controller, airframe, _ = _vehicle(arguments, log)
        compile_kernels()
        return {"controller": controller, "airframe": airframe.model_dump(mode="json")}
    chosen, mission = _escort(arguments, log)
    return chosen.model_dump() | {"settings": mission.settings.model_dump(mode="json")}


def _controller_nodes(
    arguments: Replay, log: Log, folder: Path
) -> tuple[list[NodePlan], list[str]]:
    controller, airframe, rate = _vehicle(arguments, log)
    write_yaml(file := folder / "airframe.yaml", airframe.model_dump(mode="json"))
    given: dict[str, Any] = {"airframe": str(file), "rate": rate, "lockstep": True}
    if controller.lower() in BUILT_IN:
        plan = node("pid_expert", ExpertSettings, arguments, controller=controller, **given)
        return [plan], [f"{topics.QUAD}/{topics.EXPERT_COMMAND}"]
    plan = node("nn_controller", PolicySettings, arguments, policy=controller, **given)
    return [plan], [f"{topics.QUAD}/{topics.POLICY_COMMAND}"]


def _reader_nodes(arguments: Replay, log: Log, folder: Path) -> tuple[list[NodePlan], list[str]]:
    """The escort's nodes but the leader and the supervisor, so that none of them gives orders."""
    chosen, mission = _escort(arguments, log)
    marks = np.array([log.motion(drone)["position"][0] for drone in log.drones])
    plans, _ = escort_nodes(chosen, mission, folder, marks, lockstep=True)
    nodes = [plan for plan in plans if plan.executable == "phase_classifier"]
    awaited = [f"{topics.LEADER}/{topics.PHASE}"] * len(nodes)
    if followers := list(log.drones)[1:]:
        nodes += [plan for plan in plans if plan.executable.endswith("_follower")]
    return nodes, awaited + [f"{drone}/{topics.STATE}" for drone in followers]


def _nodes(arguments: Replay, folder: Path) -> list[NodePlan]:
    log = arguments.log()
    make = _controller_nodes if topics.QUAD in log.drones else _reader_nodes
    nodes, awaited = make(arguments, log, folder)
    # The bag holds the old answers under the usual names, so the new ones need others.
    remappings = {
        topics.of(drone, topic): f"{topics.REPLAY}/{drone}/{topic}"
        for drone in log.drones
        for topic in _ANSWERS
    }
    if arguments.player == "own":
        remappings[topics.quad(topics.COMMAND)] = f"{topics.REPLAY}/{topics.QUAD}/flown"
        pace = arguments.rate or (1.0 if arguments.rviz or arguments.markers else None)
        given: dict[str, Any] = {"real_time_factor": pace, "lockstep": True, "awaited": awaited}
        nodes.append(node("player", PlayerSettings, arguments, out=str(folder), **given))
    return [replace(plan, remappings=remappings) for plan in nodes]


REPLAY = Graph(
    "replay",
    "A recorded flight is played through live classifier, follower or controller nodes.",
    Replay,
    _check,
    _nodes,
)
