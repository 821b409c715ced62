"""Escort flights of every tier under each follower, the real flights, and the cost of a tick."""

import sys
import time
from dataclasses import replace

import numpy as np

from common import run_parts, show
from escort_tools import NANOBENCH, fly, nanobench_stages, scripted_track
from quad_il.escort.classifier import PhaseClassifier, classify_track, load_classifier
from quad_il.escort.mission import plan_mission
from quad_il.escort.settings import TICK, EscortSettings, Phase
from quad_il.escort.sightings import HALL_SETTINGS, watch_leaders
from quad_il.escort.simulation import fly_escorts
from quad_il.escort.tiers import TIERS
from quad_il.evaluation.escort import escort_metrics, score_flight
from quad_il.evaluation.phases import phase_metrics, score_phases
from quad_il.flight.telemetry import Measurement, Sensing
from quad_il.formats.tracks import read_track

EPISODES = 300 if "--quick" in sys.argv else 3400  # a tier
CREWS = {
    "fsm": ({}, EPISODES),
    "ppo": ({"follower": "ppo"}, EPISODES),
    "fsm on the policy's phase head": ({"classifier": "ppo"}, 300),
}
SEED = 2027


def flights():
    for crew, (choices, episodes) in CREWS.items():
        for tier in TIERS:
            rng = np.random.default_rng(SEED)
            mission = plan_mission(rng, tier=tier, episodes=episodes, **choices)
            logs = fly_escorts(mission.plans, mission.crew, mission.tier, mission.settings, rng)
            scores = [score_flight(log, mission.settings, crew == "ppo") for log in logs]
            metrics = escort_metrics(scores, mission.settings)
            print(f"\n{crew}, {tier}: {metrics['aborted'] or 'no flight went wrong'}")
            for key, value in metrics.items():
                if isinstance(value, int | float):
                    show(f"  {key}", [value, *metrics.get(f"{key}_interval", [])], ".4g")


def delay_by_cause():
    """The realistic tier's detection delay, with the faults of its sensing taken away in turn."""
    tier = TIERS["realistic"]
    for name, sensing in {
        "as it is": tier.sensing,
        "without delay or loss": Sensing(noise=tier.sensing.noise),
        "with 1 mm of noise": replace(tier.sensing, noise=(0.001, 0.001)),
        "with 1 mm of noise alone": Sensing(noise=(0.001, 0.001)),
    }.items():
        classifier = PhaseClassifier(load_classifier(), HALL_SETTINGS, 300)
        sightings = watch_leaders(replace(tier, sensing=sensing), 300, np.random.default_rng(SEED))
        rows = [(true, classifier.step(now, seen).phase) for now, seen, true, *_ in sightings]
        ticks = np.arange(len(rows)) * TICK
        scores = [score_phases(ticks, *flight) for flight in np.transpose(rows, (2, 1, 0))]
        show(f"median delay {name} (s)", [phase_metrics(scores)["detection_delay_s"]])

    strays = []
    for log in fly(SEED, tier="realistic", episodes=300)[0]:
        position, velocity = log.motion[:, 0, :3], log.motion[:, 0, 3:6]
        for row in np.flatnonzero(np.diff(log.phase_true[:-4])):
            strays.append(position[row + 4] - position[row] - velocity[row] * 4 * TICK)
    name = "the leader's true departure 0.2 s after a switch (mm), median"
    show(name, [1000 * np.median(np.linalg.norm(strays, axis=1))])


def real_flights():
    for path in NANOBENCH:
        cruise, descent = nanobench_stages(path)
        lands = classify_track(load_classifier(), read_track(path)).phase == Phase.LAND
        show(f"{path.stem}: cruise rows, as land", [cruise.sum(), lands[cruise].sum()], "d")
        show(f"{path.stem}: descent rows, as land", [descent.sum(), lands[descent].sum()], "d")
        (log,), settings = fly(leader=str(path))
        show("  escorted: least separation (m)", [score_flight(log, settings, False).separation])


def tick_cost():
    track = scripted_track(1 / TICK, 0.003)
    for follower in ("fsm", "ppo"):
        crew, costs = plan_mission(np.random.default_rng(0), follower=follower).crew, []
        for _ in range(5):
            decide = crew.board(EscortSettings(), 1)
            for now, position in zip(track.time, track.position, strict=True):
                leader, own = Measurement(now, position), Measurement(now, position + 0.4)
                started = time.thread_time()
                decide(now, leader, own)
                costs.append(1000 * (time.thread_time() - started))
        name = f"{follower} with its reading, a tick (ms): median, 99%"
        show(name, np.percentile(costs[len(track.time) :], [50, 99]))


if __name__ == "__main__":
    run_parts(flights, delay_by_cause, real_flights, tick_cost)
