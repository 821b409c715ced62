"""Gestures, acknowledgements, eight followers, and four of them as ROS nodes."""

import os
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np

from common import QUAD_IL, run_measured, run_parts, show
from quad_il.escort.classifier import PhaseClassifier, load_classifier
from quad_il.escort.machine import State, signal_belief
from quad_il.escort.mission import plan_mission
from quad_il.escort.settings import TICK
from quad_il.escort.signals import ACKNOWLEDGEMENT, load_vocabulary
from quad_il.escort.simulation import fly_escorts
from quad_il.escort.world import World
from quad_il.evaluation.escort import escort_metrics, score_flight
from quad_il.formats.run_folder import read_metrics
from quad_il.ros.graph import LOCAL_ONLY
from ros_tools import Processes
from strangers import FAMILIES, responses_to

SEED = 2027
SHARE = 0.1 if "--quick" in sys.argv else 1
EXAMPLES = Path(__file__).parents[1] / "examples"
SAFETY = ("min_separation_m", "max_touchdown_speed", "deadlocks", "false_descents")
LANDINGS = ("leader_landings", "descents_in_time")
SIGNALS = ("gestures", "gestures_recognised", "false_gestures")
CALLS = ("calls_acknowledged", "calls_unanswered")


def flown(episodes, **choices):
    rng = np.random.default_rng(SEED)
    mission = plan_mission(rng, episodes=round(episodes * SHARE), **choices)
    logs = fly_escorts(mission.plans, mission.crew, mission.tier, mission.settings, rng)
    return logs, mission.settings


def report(name, keys, logs, settings):
    metrics = escort_metrics([score_flight(log, settings, False) for log in logs], settings)
    print(f"\n{name}: {metrics['aborted'] or metrics['crash'] or 'no flight went wrong'}")
    show("  episodes, hours", [metrics["episodes"], metrics["duration_s"] / 3600], ".4g")
    for key in keys:
        show(f"  {key}", [metrics[key]], ".4g")


def gestures():
    keys = *SIGNALS, *CALLS, "accuracy", "settled_accuracy", *SAFETY
    for tier, followers, episodes in ("realistic", 4, 900), ("hard", 1, 300):
        logs = flown(episodes, tier=tier, followers=followers, classifier="gestures")
        report(f"gestures, {tier}, {followers} following", keys, *logs)


def speeds():
    """No threshold separates ranges that overlap."""
    rng = np.random.default_rng(SEED)
    for name, signal in load_vocabulary("gestures").signals.items():
        steps = [np.diff(signal.offsets(rng), axis=0) for _ in range(300)]
        means = [np.linalg.norm(each, axis=1).mean() / TICK for each in steps]
        show(f"{name}: mean speed (m/s), least and most", [min(means), max(means)])


def false_acknowledgements():
    """The leader's classifier on followers that only orbit, trail and land."""
    rng, reader, flights = np.random.default_rng(SEED), load_classifier("gestures"), 300
    mission = plan_mission(rng, tier="realistic", episodes=flights, followers=4)
    world = World(mission.plans, mission.tier, mission.settings, rng)
    decide = mission.crew.board(mission.settings, flights)
    classifier = PhaseClassifier(reader, mission.settings, 4 * flights)
    belief, heard, hours = signal_belief(len(reader.words), 4 * flights), False, 0.0
    while not world.leader_finished.all():
        step = decide(world.now, world.sensed.of(0), world.team)
        is_on = np.repeat(~world.leader_finished, 4) & (step.state != State.WAIT)
        team = world.team._make(part.reshape(4 * flights, *part.shape[2:]) for part in world.team)
        believed = belief.update(*classifier.read_signals(world.now, team, is_on), TICK)
        heard, hours = heard | (believed == ACKNOWLEDGEMENT), hours + is_on.sum() * TICK / 3600
        world.step(step.request)
    show("followers taken to acknowledge, and their hours aloft", [heard.sum(), hours])


def strangers():
    counts = {family: responses_to(family, round(40 * SHARE), SEED) for family in FAMILIES}
    for family, pair in (counts | {"all": np.sum(list(counts.values()), axis=0)}).items():
        show(f"{family}: made, acted on", pair, "d")


def eight_followers():
    keys = *SAFETY, *LANDINGS, "settled_slot_rmse_m"
    report("eight, realistic", keys, *flown(2500, tier="realistic", followers=8))
    report("eight, hard", keys, *flown(200, tier="hard", followers=8))
    leaving = ["follower3@8", "follower6@14"]
    logs = flown(200, tier="realistic", followers=8, drop_outs=leaving)
    report("eight, of which two drop out", keys, *logs)


def new_signal():
    signals = EXAMPLES / "loop_signal.yaml"
    with tempfile.TemporaryDirectory() as folder:
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        command = [*QUAD_IL, "train", "classifier", "--signals", signals, "--out", folder]
        seconds, memory = run_measured(command)
        used = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        show("training the example: wall s, CPU-s, MB", [seconds, used, memory], ".0f")
        logs = flown(200, leader=str(EXAMPLES / "loop_leader.yaml"), classifier=folder)
        report("the example", (*SIGNALS, *CALLS), *logs)


def four_nodes():
    """On the wall clock, with a process for each node."""
    os.environ.update(LOCAL_ONLY)
    with tempfile.TemporaryDirectory() as root:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        arguments = {"followers": 4, "leader": "gestures"}
        with Processes("escort_sim", Path(root, "run"), arguments) as graph:
            graph.nodes["escort_simulator"].wait()
        after, metrics = resource.getrusage(resource.RUSAGE_CHILDREN), read_metrics(graph.folder)
    print(f"\nfour followers as nodes: {metrics['ending']}")
    show("  CPU-s of all nodes, start-up included", [sum(after[:2]) - sum(before[:2])])
    for key in ("duration_s", "missed_ticks", "real_time_factor", *CALLS):
        show(f"  {key}", [metrics[key]], ".4g")


if __name__ == "__main__":
    parts = gestures, speeds, false_acknowledgements, strangers, eight_followers, new_signal
    run_parts(*parts, four_nodes)
