"""The escort as real rclpy nodes over real DDS, in one process and in one process each."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray

from escort_tools import columns, story, written
from quad_il.escort.settings import drone_names
from quad_il.formats.run_folder import read_metrics
from quad_il.ros import messages
from ros_tools import Processes, probe

pytestmark = pytest.mark.usefixtures("ros_domain")


def states(folder, drone="follower"):
    return story(columns(folder / f"{drone}.csv")["state"])


def assert_all_landed_softly(folder):
    metrics = read_metrics(folder)
    assert metrics["min_separation_m"] >= 0.3
    assert metrics["max_touchdown_speed"] < 0.5
    for drone in folder.glob("*.csv"):
        assert float(columns(drone)["z"][-1]) < 0.01


def hear_states(watcher, drone="follower"):
    """A test of whether the follower is in a state."""
    heard = watcher.listen(DiagnosticArray, f"/quad_il/{drone}/state")
    return lambda state: bool(heard) and messages.read_word(heard[-1]).text == state


@pytest.mark.parametrize(
    ("choice", "landing"),
    [("follower:=fsm", "climb"), ("follower:=ppo", "sink"), ("classifier:=ppo", "climb")],
)
def test_each_follower_takes_off_orbits_trails_and_lands(quad_il, tmp_path, choice, landing):
    metrics = quad_il("run", "escort_sim", choice, "lockstep:=true", "out:=run", "--json")
    flown = iter(states(tmp_path / "run"))
    assert all(state in flown for state in ("take_off", "orbit", "trail", landing, "landed"))
    assert metrics["ending"] == "completed"
    assert metrics["settled_accuracy"] > 0.95
    assert_all_landed_softly(tmp_path / "run")


def inputs_of(watcher, *nodes):
    """The topics that nodes subscribe to, once discovery has shown them whole."""

    def heard_by(node):
        topics = watcher.node.get_subscriber_names_and_types_by_node(node, "/quad_il")
        return {topic.rsplit("/", 1)[1] for topic, _ in topics}

    watcher.until(lambda: set(nodes) <= set(watcher.node.get_node_names()))
    watcher.until(lambda: all({"odom", "status", "clock"} <= heard_by(node) for node in nodes))
    watcher.until(lambda: "phase" in heard_by(nodes[0]))
    return set().union(*map(heard_by, nodes))


def test_lockstep_repeats_across_processes(quad_il, tmp_path):
    with Processes("escort_sim", tmp_path / "apart", {"lockstep": True}) as graph:
        assert graph.nodes["escort_simulator"].wait(120) == 0
    quad_il("run", "escort_sim", "lockstep:=true", "out:=together")
    for name in ("leader.csv", "follower.csv"):
        assert (graph.folder / name).read_bytes() == (tmp_path / "together" / name).read_bytes()


def test_it_waits_for_the_start_tells_no_follower_the_truth_and_lands_on_request(tmp_path):
    arguments = {"lockstep": True, "autostart": False, "real_time_factor": 4}
    arguments["leader"] = written(tmp_path, "long.yaml", "steps: [hover: 600]")
    with probe() as watcher, Processes("escort_sim", tmp_path / "run", arguments) as graph:
        is_in = hear_states(watcher)
        clock = watcher.heard["/quad_il/follower/state"]
        watcher.until(lambda: clock and clock[-1].header.stamp.sec >= 4)
        assert is_in("wait")
        inputs = inputs_of(watcher, "fsm_follower", "phase_classifier")
        assert inputs == {"odom", "status", "phase", "clock"}
        assert watcher.call("/quad_il/start").success
        watcher.until(lambda: is_in("orbit"))
        assert watcher.call("/quad_il/land").success
        assert graph.nodes["escort_simulator"].wait(120) == 0
    assert read_metrics(graph.folder)["ending"] == "landed on request"
    assert_all_landed_softly(graph.folder)


def test_three_followers_acknowledge_a_gesture_and_the_bag_scores_the_same(quad_il, tmp_path):
    written(tmp_path, "call.yaml", "steps: [signal: wiggle, hover: 1, land: 0.6]")
    words = ["followers:=3", "leader:=call.yaml", "lockstep:=true", "record:=true", "out:=run"]
    live = quad_il("run", "escort_sim", *words, "--json")
    assert (live["gestures_recognised"], live["calls_acknowledged"]) == (1, 1)
    assert all("acknowledge" in states(tmp_path / "run", name) for name in drone_names(3)[1:])
    assert_all_landed_softly(tmp_path / "run")
    from_bag = quad_il("evaluate", "run/bag", "--json")
    for key in ("accuracy", "slot_rmse_m", "gestures_recognised", "calls_acknowledged"):
        assert from_bag[key] == pytest.approx(live[key], rel=1e-4)


def test_a_follower_that_is_told_to_drop_out_lands_and_the_others_close_up(tmp_path):
    arguments = {"lockstep": True, "followers": 3}
    arguments["leader"] = written(tmp_path, "long.yaml", "steps: [hover: 600]")
    with probe() as watcher, Processes("escort_sim", tmp_path / "run", arguments) as graph:
        is_in = hear_states(watcher, "follower2")
        watcher.until(lambda: is_in("orbit"))
        assert watcher.call("/quad_il/follower2/drop_out").success
        watcher.until(lambda: is_in("landed"))
        heard = watcher.heard["/quad_il/follower2/state"]
        landed = heard[-1].header.stamp.sec
        watcher.until(lambda: heard[-1].header.stamp.sec > landed + 3)
        assert watcher.call("/quad_il/land").success
        assert graph.nodes["escort_simulator"].wait(120) == 0
    logs = [columns(graph.folder / f"{name}.csv") for name in ("leader", "follower", "follower3")]
    centre, *pair = (log["x"].astype(float) + 1j * log["y"].astype(float) for log in logs)
    row = 20 * (landed + 3)
    assert abs(np.angle((pair[0] - centre) / (pair[1] - centre))[row]) > 2.5  # three are 2.1 apart
    assert_all_landed_softly(graph.folder)


@pytest.mark.parametrize(
    ("word", "message"),
    [("leader:=bad.yaml", "step 2: unknown step 'loop'"), ("follower:=pid", "neither fsm, ppo")],
)
def test_bad_arguments_start_nothing(quad_il, tmp_path, word, message):
    written(tmp_path, "bad.yaml", "steps: [hover: 1, loop]")
    assert message in quad_il("run", "escort_sim", word, status=2).stderr
    assert not (tmp_path / "runs").exists()
