"""The graph `escort_sim`, and the nodes that it shares with `escort_real`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from quad_il.escort.classifier import Classifier, load_classifier
from quad_il.escort.leader import load_plans
from quad_il.escort.mission import FSM, Mission, plan_mission
from quad_il.escort.plans import Plan
from quad_il.escort.policy_follower import FollowerPolicy
from quad_il.escort.settings import MAX_FOLLOWERS, EscortSettings
from quad_il.escort.signals import Vocabulary
from quad_il.escort.simulation import fly_escorts
from quad_il.escort.tiers import TIERS
from quad_il.escort.world import starting_marks
from quad_il.evaluation.escort import slot_errors
from quad_il.flight.references import Array
from quad_il.formats.errors import InputError
from quad_il.formats.settings import Seed, Settings, read_settings, write_yaml
from quad_il.ros import topics
from quad_il.ros.graph import Graph, NodePlan, Observed, Output, Pace, Stepping, node


class Formation(Settings):
    settings: str = Field(default="", description="a YAML file of spacing, limits and geofence")

    def read(self) -> EscortSettings:
        if not self.settings:
            return EscortSettings()
        return read_settings(EscortSettings, Path(self.settings).expanduser())


class Placement(Formation):
    marks: list[float] = Field(
        default=[0.0, 0.0, 0.0, -1.0, 0.0, 0.0],
        description="m: x, y, z of the leader, then of each follower",
    )

    @property
    def mark_array(self) -> Array:
        if len(self.marks) != 3 * (drones := len(self.read().names)):
            raise InputError(f"'marks' has {len(self.marks)} numbers. Give 3 for each of {drones}.")
        return np.reshape(self.marks, (-1, 3))


class Gestures(Settings):
    gestures: str = Field(default="", description="the classifier whose signals are exchanged")

    def gesture_classifier(self) -> Classifier | None:
        return load_classifier(self.gestures) if self.gestures else None

    def vocabulary(self) -> Vocabulary | None:
        return load_classifier(self.gestures).vocabulary if self.gestures else None


class Script(Settings):
    leader: str = Field(
        default="thesis", description="thesis, tour, gestures, random, a YAML script or a CSV track"
    )
    seed: Seed = 0


class Following(Settings):
    follower: str = Field(default=FSM, description="fsm, ppo, or a trained follower's file")
    classifier: str = Field(
        default="", description="reads for the fsm: default, gestures, a file, ppo or ppo:FILE"
    )


class LeaderSettings(Script, Gestures, Placement, Stepping):
    tier: str = Field(default="realistic", pattern=f"^({'|'.join(TIERS)})$", description="the tier")
    simulated: bool = Field(
        default=True, description="false makes a drone fly even a recorded track"
    )

    def plan(self) -> Plan:
        rng, mark = np.random.default_rng(self.seed), self.mark_array[0] * [1, 1, 0]
        tier, vocabulary = TIERS[self.tier], self.vocabulary()
        (plan,) = load_plans(self.leader, self.read(), tier, rng, mark=mark, vocabulary=vocabulary)
        return plan if self.simulated else replace(plan, played=False)


class ClassifierSettings(Formation, Stepping):
    classifier: str = Field(default="default", description="the shipped classifier, or a file")


class Member(Settings):
    drone: str = Field(default=topics.FOLLOWER, description="follower, follower2 and so on")


class FsmSettings(Member, Formation, Gestures, Stepping):
    phase_head: str = Field(
        default="", description="a policy that reads the phase, in place of the topic"
    )


class PolicyFollowerSettings(Member, Formation, Stepping):
    policy: str = Field(default="ppo", description="the shipped follower, or a file")


class Start(Settings):
    autostart: bool = Field(
        default=False, description="take off without waiting for /quad_il/start"
    )


class SupervisorSettings(Start, Placement, Stepping):
    classified: bool = Field(default=True, description="whether a phase_classifier must be running")


class Scoring(Gestures, Output):
    by_policy: bool = Field(default=False, description="score the follower as a policy")


class EscortSimulatorSettings(Scoring, LeaderSettings, Pace):
    pass


def escort_nodes(
    arguments: BaseModel, mission: Mission, folder: Path, marks: Array, **options: Any
) -> tuple[list[NodePlan], dict[str, Any]]:
    """The nodes that are the same in simulation and on hardware, and the parameters they share."""
    write_yaml(folder / "settings.yaml", mission.settings.model_dump(mode="json"))
    chosen = dict(arguments)
    classifier = mission.classifier or chosen["classifier"]
    shared = {
        "settings": str(folder / "settings.yaml"),
        "marks": np.ravel(marks).tolist(),
        "leader": mission.leader,
        "tier": mission.tier_name,
        "by_policy": mission.crew.policy_flies,
        "gestures": classifier if mission.crew.vocabulary else "",
        "out": str(folder),
        **options,
    }
    classified = not isinstance(mission.crew.reader, FollowerPolicy)
    nodes = [
        node("leader", LeaderSettings, arguments, **shared),
        node("supervisor", SupervisorSettings, arguments, classified=classified, **shared),
    ]
    if mission.crew.policy_flies:
        for drone in mission.settings.names[1:]:
            pilot = {"drone": drone, "policy": chosen["follower"], **shared}
            plan = node("policy_follower", PolicyFollowerSettings, arguments, **pilot)
            nodes.append(replace(plan, name=f"policy_{drone}"))
        return nodes, shared
    head = "" if classified else classifier.partition(":")[2] or "ppo"
    if classified:
        reader = {"classifier": classifier or None, **shared}
        nodes.append(node("phase_classifier", ClassifierSettings, arguments, **reader))
    for drone in mission.settings.names[1:]:
        plan = node("fsm_follower", FsmSettings, arguments, drone=drone, phase_head=head, **shared)
        nodes.append(replace(plan, name=f"fsm_{drone}"))
    return nodes, shared


def compile_kernels(mission: Mission) -> None:
    """Fly and score one tick, which fills the cache, so that no node has to compile."""
    plan = mission.plans[0]
    brief = Plan(plan.position[:2], plan.phase[:2] * 0)
    rng = np.random.default_rng(0)
    (log,) = fly_escorts([brief], mission.crew, mission.tier, mission.settings, rng)
    slot_errors(log, mission.settings, mission.crew.policy_flies)


class EscortSim(Observed, Pace, Formation, Following):
    leader: str = Field(
        default="",
        description="thesis, tour, gestures, random (the default with a tier), a script or a track",
    )
    followers: int | None = Field(
        default=None, ge=1, le=MAX_FOLLOWERS, description="how many; by default 1"
    )
    tier: str = Field(default="", description="thesis, realistic (the default) or hard")
    autostart: bool = Field(default=True, description=Start.model_fields["autostart"].description)
    seed: Seed = 0

    def mission(self) -> Mission:
        return plan_mission(
            np.random.default_rng(self.seed),
            follower=self.follower,
            classifier=self.classifier,
            leader=self.leader,
            tier=self.tier,
            followers=self.followers,
            settings_file=Path(self.settings) if self.settings else None,
        )


def _check(arguments: EscortSim) -> dict[str, Any]:
    mission = arguments.mission()
    compile_kernels(mission)
    return mission.resolved()


def _nodes(arguments: EscortSim, folder: Path) -> list[NodePlan]:
    mission = arguments.mission()
    marks = starting_marks(mission.plans[0], mission.settings)
    nodes, shared = escort_nodes(arguments, mission, folder, marks)
    return [node("escort_simulator", EscortSimulatorSettings, arguments, **shared), *nodes]


ESCORT_SIM = Graph(
    "escort_sim",
    "A simulated leader flies, and followers read its motion and respond.",
    EscortSim,
    _check,
    _nodes,
)
