"""The tracking graphs `sim_track` and `sim_dagger`, and the parameters of their nodes."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from quad_il.control.experts import PID
from quad_il.control.flight_plan import (
    FlightRequest,
    PathRequest,
    VehicleRequest,
    plan_flight,
    plan_vehicle,
)
from quad_il.control.policy import load_policy
from quad_il.control.rollout import compile_kernels
from quad_il.flight.airframe import load_airframe
from quad_il.flight.conditions import Conditions, Rate
from quad_il.flight.shapes import SQUARE_SECONDS
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Seed, Settings
from quad_il.learning.recipe import Recipe, load_recipe
from quad_il.ros.graph import Graph, NodePlan, Observed, Output, Pace, Stepping, node

SHIPPED_POLICY = "paper"


class ReferenceSettings(PathRequest, Stepping):
    practice: bool = Field(default=False, description="jump about until the solo flight begins")
    jerk_and_snap: bool = Field(default=True, description="add two points ahead, which carry them")


class SimulatorSettings(FlightRequest, Pace, Output):
    trainer: bool = Field(
        default=False, description="wait for the trainer, and count the duration from its solo cue"
    )


class ExpertSettings(VehicleRequest, Stepping):
    pass


class PolicySettings(Stepping):
    policy: str = Field(default="", description="a shipped policy or a file; or await a checkpoint")
    airframe: str = Field(default="", description="if given, other airframes' policies are refused")
    rate: Rate | None = Field(default=None, description="Hz; if given, other rates are refused")


class MuxSettings(Stepping):
    beta: float = Field(
        default=1.0, ge=0, le=1, description="the chance that the expert flies a step"
    )
    backup: bool = Field(default=False, description="let the policy fly when the expert is silent")
    timeout: float = Field(default=0.022, gt=0, le=1, description="s of silence before it does")
    seed: Seed = 0


class Lessons(Settings):
    airframe: str = Field(default="paper", description="a shipped airframe or a YAML file")
    recipe: str = Field(default="fast", description="fast, paper, or a YAML file")
    collect: Literal["both", "topics"] = Field(
        default="both",
        description="both adds batched PID flights; topics uses the live labels alone",
    )
    round_duration: float | None = Field(
        default=None,
        ge=0.5,
        le=600,
        description="s flown live per round; by default 2, or 20 for topics",
    )
    device: str = Field(default="cpu", description="where torch trains")
    seed: Seed = 0


class TrainerSettings(Lessons, Stepping, Output):
    pass


class Teacher(Settings):
    expert: Literal["pid", "external"] = Field(
        default="pid", description="external leaves expert/cmd_wrench to a node of your own"
    )


class SimTrack(Observed, Pace, Teacher, FlightRequest):
    backup: str = Field(
        default="none",
        description="flies if the expert falls silent: none, policy (the shipped one), or a file",
    )

    @property
    def backup_policy(self) -> str:
        return {"none": "", "policy": SHIPPED_POLICY}.get(self.backup.lower(), self.backup)


def _check_track(arguments: SimTrack) -> dict[str, Any]:
    plan = plan_flight(arguments)
    if arguments.backup_policy:
        if plan.policy:
            raise InputError("a backup takes over from the expert. Use it with controller:=pid.")
        load_policy(arguments.backup_policy).check_fits(plan.airframe, plan.rate)
    compile_kernels()
    return plan.resolved()


def _track_nodes(arguments: SimTrack, folder: Path) -> list[NodePlan]:
    expert_flies = plan_vehicle(arguments).policy is None
    policy = arguments.backup_policy if expert_flies else arguments.controller
    backup = bool(arguments.backup_policy)
    jerk_and_snap = arguments.expert == "external" or any(
        plan_vehicle(VehicleRequest(controller=name)).needs_jerk_and_snap
        for name in (arguments.controller, policy)
        if name
    )
    nodes = [
        node("simulator", SimulatorSettings, arguments, out=str(folder)),
        node("reference", ReferenceSettings, arguments, jerk_and_snap=jerk_and_snap),
        node("command_mux", MuxSettings, arguments, beta=float(expert_flies), backup=backup),
    ]
    if arguments.expert == "pid":
        nodes.append(node("pid_expert", ExpertSettings, arguments, expendable=bool(policy)))
    if policy:
        nodes.append(node("nn_controller", PolicySettings, arguments, policy=policy))
    return nodes


class SimDagger(Observed, Pace, Conditions, Teacher, Lessons):
    duration: float = Field(
        default=SQUARE_SECONDS, gt=0, le=3600, description="s for which the network flies alone"
    )
    lockstep: bool = Field(default=True, description=Stepping.model_fields["lockstep"].description)

    @model_validator(mode="after")
    def _one_teacher(self) -> "SimDagger":
        if self.expert == "external" and self.collect != "topics":
            raise ValueError(
                "batched flights would mix the PID's labels with yours. Add collect:=topics."
            )
        return self


def load_live_recipe(name: str) -> Recipe:
    """A recipe whose features a live flight's lessons have."""
    recipe = load_recipe(name)
    if recipe.expert != PID or recipe.layout_for(PID) != "paper":
        raise InputError(
            f"recipe '{name}' cannot be learnt live: this graph teaches the paper's features from "
            f"the PID. Run `quad-il train controller --recipe {name}`, and fly it with sim_track."
        )
    return recipe


def _check_dagger(arguments: SimDagger) -> dict[str, Any]:
    airframe, recipe = load_airframe(arguments.airframe), load_live_recipe(arguments.recipe)
    arguments.body(airframe)
    compile_kernels()
    return {"airframe": airframe.model_dump(mode="json"), "recipe": recipe.model_dump(mode="json")}


def _dagger_nodes(arguments: SimDagger, folder: Path) -> list[NodePlan]:
    rate = load_recipe(arguments.recipe).rate
    nodes = [
        node("dagger_trainer", TrainerSettings, arguments, out=str(folder)),
        node("simulator", SimulatorSettings, arguments, out=str(folder), rate=rate, trainer=True),
        node("reference", ReferenceSettings, arguments, practice=True, jerk_and_snap=False),
        node("nn_controller", PolicySettings, arguments, rate=rate),
        node("command_mux", MuxSettings, arguments),
    ]
    if arguments.expert == "pid":
        nodes.append(node("pid_expert", ExpertSettings, arguments, rate=rate))
    return nodes


SIM_TRACK = Graph(
    "sim_track",
    "One simulated drone follows a reference under the expert or a policy.",
    SimTrack,
    _check_track,
    _track_nodes,
)
SIM_DAGGER = Graph(
    "sim_dagger",
    "A drone flies while a network learns from the expert; then the network flies alone.",
    SimDagger,
    _check_dagger,
    _dagger_nodes,
)
