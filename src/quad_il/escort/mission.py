"""From a user's choices to a checked escort mission, for the command and for the nodes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from quad_il.escort.classifier import load_classifier
from quad_il.escort.leader import RANDOM, load_plans
from quad_il.escort.plans import Plan
from quad_il.escort.policy_follower import load_follower
from quad_il.escort.settings import TICK, EscortSettings
from quad_il.escort.simulation import Crew
from quad_il.escort.tiers import HALL, TIERS, Tier
from quad_il.formats.errors import InputError
from quad_il.formats.settings import read_settings

MAX_SIMULATED_HOURS = 250.0
FSM, PPO = "fsm", "ppo"


@dataclass(frozen=True)
class Mission:
    leader: str
    tier_name: str
    settings: EscortSettings
    plans: list[Plan]
    crew: Crew

    @property
    def tier(self) -> Tier:
        return TIERS[self.tier_name]

    def resolved(self) -> dict[str, Any]:
        settings = self.settings.model_dump(mode="json")
        return {"leader": self.leader, "tier": self.tier_name, "settings": settings}


def plan_mission(
    rng: np.random.Generator,
    *,
    follower: str = FSM,
    classifier: str = "",
    leader: str = "",
    tier: str = "",
    settings_file: Path | None = None,
    episodes: int = 1,
) -> Mission:
    """Load and check everything. Naming a tier and no leader asks for the tier's random ones."""
    leader, tier = leader or (RANDOM if tier else "thesis"), tier.lower() or "realistic"
    if tier not in TIERS:
        raise InputError(f"there is no tier '{tier}'. The tiers are {', '.join(TIERS)}.")
    settings = EscortSettings(geofence=HALL) if leader.lower() == RANDOM else EscortSettings()
    if settings_file:
        settings = read_settings(EscortSettings, settings_file.expanduser())
    crew = choose_crew(follower, classifier)
    settings = crew.formation(settings)
    plans = load_plans(leader, settings, TIERS[tier], rng, episodes)
    hours = sum(len(plan.phase) for plan in plans) * TICK / 3600
    if hours > MAX_SIMULATED_HOURS:
        raise InputError(
            f"{episodes} episodes make {hours:.0f} hours of flight, over the limit of "
            f"{MAX_SIMULATED_HOURS:g}. Fly fewer."
        )
    return Mission(leader, tier, settings, plans, crew)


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
        return Crew(load_follower(policy or PPO))
    return Crew(load_classifier(classifier or "default"))
