"""From a user's choices to a checked escort mission, for the command and for the nodes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from quad_il.escort.classifier import load_classifier
from quad_il.escort.leader import RANDOM, load_plans
from quad_il.escort.plans import Plan
from quad_il.escort.policy_follower import load_follower
from quad_il.escort.script import makes_signals
from quad_il.escort.settings import TICK, EscortSettings
from quad_il.escort.signals import SHIPPED_VOCABULARY
from quad_il.escort.simulation import Crew
from quad_il.escort.tiers import HALL, TIERS, Tier
from quad_il.escort.world import starting_marks
from quad_il.formats.errors import InputError
from quad_il.formats.settings import is_yaml, locate, read_settings

MAX_SIMULATED_HOURS = 250.0
FSM, PPO = "fsm", "ppo"


@dataclass(frozen=True)
class Mission:
    leader: str
    tier_name: str
    settings: EscortSettings
    plans: list[Plan]
    crew: Crew
    classifier: str = ""  # as it was named, or as the script chose it

    @property
    def tier(self) -> Tier:
        return TIERS[self.tier_name]

    def resolved(self) -> dict[str, Any]:
        settings = self.settings.model_dump(mode="json")
        reader = {"classifier": self.classifier} if self.classifier else {}
        return {"leader": self.leader, "tier": self.tier_name, **reader, "settings": settings}


def plan_mission(
    rng: np.random.Generator,
    *,
    follower: str = FSM,
    classifier: str = "",
    leader: str = "",
    tier: str = "",
    settings_file: Path | None = None,
    episodes: int = 1,
    followers: int | None = None,
    drop_outs: Sequence[str] = (),
) -> Mission:
    """Load and check everything. Naming a tier and no leader asks for the tier's random ones."""
    leader, tier = leader or (RANDOM if tier else "thesis"), tier.lower() or "realistic"
    if tier not in TIERS:
        raise InputError(f"there is no tier '{tier}'. The tiers are {', '.join(TIERS)}.")
    settings = EscortSettings(geofence=HALL) if leader.lower() == RANDOM else EscortSettings()
    if settings_file:
        settings = read_settings(EscortSettings, settings_file.expanduser())
    if followers is not None:
        settings = settings.amended("escort", followers=followers)
    classifier = choose_classifier(follower, classifier, leader)
    crew = choose_crew(follower, classifier)
    settings = crew.formation(settings)
    if drop_outs:
        crew = replace(crew, drop_outs=_leaving_times(drop_outs, settings, crew))
    plans = load_plans(leader, settings, TIERS[tier], rng, episodes, vocabulary=crew.vocabulary)
    starting_marks(plans[0], settings)
    hours = sum(len(plan.phase) for plan in plans) * TICK / 3600
    if hours > MAX_SIMULATED_HOURS:
        raise InputError(
            f"{episodes} episodes make {hours:.0f} hours of flight, over the limit of "
            f"{MAX_SIMULATED_HOURS:g}. Fly fewer."
        )
    return Mission(leader, tier, settings, plans, crew, classifier)


def choose_classifier(follower: str, classifier: str, leader: str) -> str:
    """The one that is named, or else the shipped gestures for a script that signals."""
    if classifier or follower.lower() != FSM or leader.lower() == RANDOM:
        return classifier
    path = locate(leader, "leaders")
    return SHIPPED_VOCABULARY if is_yaml(path) and makes_signals(path) else ""


def choose_crew(follower: str, classifier: str) -> Crew:
    if follower.lower() != FSM:
        if follower.lower() != PPO and not Path(follower).expanduser().exists():
            raise InputError(f"the follower '{follower}' is neither fsm, ppo nor a file.")
        if classifier:
            raise InputError(
                "a policy reads the phase by itself. Leave the classifier out, or fly the fsm."
            )
        return Crew(load_follower(follower), policy_flies=True)
    name, _, policy = classifier.partition(":")
    if name.lower() == PPO:
        if (head := load_follower(policy or PPO)).followers > 1:
            raise InputError(f"'{policy}' is a team's policy, whose phase head cannot be lent.")
        return Crew(head)
    return Crew(load_classifier(classifier or "default"))


def _leaving_times(
    drop_outs: Sequence[str], settings: EscortSettings, crew: Crew
) -> tuple[float, ...]:
    if crew.policy_flies:
        raise InputError("a policy cannot drop out. Fly the fsm.")
    times = dict.fromkeys(settings.names[1:], math.inf)
    for written in drop_outs:
        match = re.fullmatch(r"(\w+)@(\d+\.?\d*)", written.strip().lower())
        if not match or match[1] not in times:
            raise InputError(
                f"the drop-out '{written}' is not NAME@SECONDS, as in follower@12. "
                f"The names are {', '.join(times)}."
            )
        times[match[1]] = min(float(match[2]), times[match[1]])
    return tuple(times.values())
