"""One tracking flight as users ask for it, on the command line or in a graph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from quad_il.control.experts import BUILT_IN, GEOMETRIC, PID
from quad_il.control.layouts import LAYOUTS
from quad_il.control.policy import Policy, load_policy
from quad_il.flight.airframe import Airframe, load_airframe
from quad_il.flight.catalogue import SHAPES, load_reference
from quad_il.flight.conditions import DEFAULT_RATE, Conditions, Rate
from quad_il.flight.references import Reference
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Seed, Settings, shipped_names

MAX_STEPS = 7_200_000  # ten hours at 200 Hz; a logged step takes 120 bytes


class VehicleRequest(Settings):
    controller: str = Field(
        default=PID, description=f"{', '.join(BUILT_IN)}, a shipped policy, or a policy file"
    )
    airframe: str = Field(
        default="",
        description="a shipped airframe or a YAML file; by default the policy's, else paper",
    )
    rate: Rate | None = Field(default=None, description="Hz; by default the policy's, else 200")


class PathRequest(VehicleRequest):
    reference: str = Field(
        default="square", description=f"{', '.join(SHAPES)}, or a timed CSV file"
    )
    seed: Seed = 0


class FlightRequest(Conditions, PathRequest):
    duration: float | None = Field(
        default=None, gt=0, description="s; by default the reference's own"
    )


class Vehicle(NamedTuple):
    policy: Policy | None
    airframe: Airframe
    rate: float
    expert: str  # flies, or labels the policy's flight

    @property
    def needs_jerk_and_snap(self) -> bool:
        policy = self.policy
        return self.expert == GEOMETRIC or bool(
            policy and LAYOUTS[policy.layout].needs_jerk_and_snap
        )


@dataclass(frozen=True)
class FlightPlan:
    """A request with its files read, its defaults filled in and its parts known to fit."""

    policy: Policy | None
    airframe: Airframe
    reference: Reference
    duration: float
    rate: float
    expert: str

    def resolved(self) -> dict[str, Any]:
        """What the defaults came to, for the run's config.yaml."""
        airframe = self.airframe.model_dump(mode="json")
        return {"airframe": airframe, "duration": self.duration, "rate": self.rate}


def plan_vehicle(request: VehicleRequest) -> Vehicle:
    if (expert := request.controller.lower()) in BUILT_IN:
        airframe = load_airframe(request.airframe or "paper")
        return Vehicle(None, airframe, request.rate or DEFAULT_RATE, expert)
    if not Path(request.controller).expanduser().exists() and expert not in shipped_names(
        "policies"
    ):
        choices = ", ".join([*BUILT_IN, *shipped_names("policies")])
        raise InputError(f"'{request.controller}' is neither a file nor a controller ({choices}).")
    policy = load_policy(request.controller)
    airframe = load_airframe(request.airframe) if request.airframe else policy.airframe
    policy.check_fits(airframe, request.rate or policy.rate)
    return Vehicle(policy, airframe, policy.rate, policy.labeller)


def plan_flight(request: FlightRequest) -> FlightPlan:
    policy, airframe, rate, expert = plan_vehicle(request)
    request.body(airframe)
    reference, usual_duration = load_reference(request.reference, airframe, request.seed)
    duration = request.duration or usual_duration
    if duration * rate > MAX_STEPS:
        raise InputError(
            f"{duration:g} s at {rate:g} Hz is over the limit of {MAX_STEPS:,} steps. "
            "Give a shorter duration."
        )
    return FlightPlan(policy, airframe, reference, duration, rate, expert)
