"""Recording and replaying, with real nodes over real DDS."""

import csv
import signal

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock

from quad_il.evaluation.assessment import assess
from quad_il.evaluation.sources import read_log
from quad_il.formats.bags import BagReader
from quad_il.formats.run_folder import read_metrics
from quad_il.ros import messages, qos
from ros_tools import Processes, probe

pytestmark = pytest.mark.usefixtures("ros_domain")

OF_THE_PROCESS = {
    "folder",
    "format_version",
    "real_time_factor",
    "missed_ticks",
    "steps",
    "late_commands",
    "last_pilot",
}


def assert_scores_as_live(folder):
    live, again = read_metrics(folder), assess("run", read_log(folder / "bag", {}, {})).metrics
    for key in live.keys() - OF_THE_PROCESS:
        wanted = pytest.approx(live[key], abs=1e-6) if isinstance(live[key], float) else live[key]
        assert again.get(key) == wanted, key
    assert again["notes"] == []


def write_hover(path, seconds=4):
    path.write_text(
        "t,x,y,z\n" + "".join(f"{1.7e9 + n / 100},0,0,1\n" for n in range(100 * seconds))
    )
    return path


def test_an_escort_bag_scores_as_the_run_did_and_replays_identically(quad_il, tmp_path):
    quad_il("run", "escort_sim", "lockstep:=true", "record:=true", "out:=run")
    assert_scores_as_live(tmp_path / "run")
    replayed = quad_il("run", "replay", "bag:=run", "out:=again", "--json")
    assert (replayed["phase_agreement"], replayed["state_agreement"]) == (1, 1)
    with (tmp_path / "again" / "replay.csv").open() as file:
        phases = [row["leader_phase"] for row in csv.DictReader(file)]
    recorded = read_log(tmp_path / "run", {}, {}).drones["leader"]["phase"]["word"]
    assert phases == recorded.astype(str).tolist()
    assert {"hover", "move", "land"} <= set(phases)

    # As under `ros2 bag play --clock`: every topic, the old answers too.
    arguments = {"bag": tmp_path / "run", "player": "external"}
    with probe() as player, Processes("replay", tmp_path / "external", arguments):
        heard = player.listen(DiagnosticArray, "/quad_il/replay/leader/phase")
        play(player, tmp_path / "run" / "bag", heard)
    assert [messages.read_word(message).text for message in heard] == phases


def play(player, bag, answers):
    kinds = {
        "nav_msgs/msg/Odometry": Odometry,
        "diagnostic_msgs/msg/DiagnosticArray": DiagnosticArray,
    }
    records = list(BagReader(bag).records(lambda topic: topic.type in kinds))
    topics = {topic for topic, _, _ in records}
    outputs = {
        t.name: player.node.create_publisher(kinds[t.type], t.name, qos.RELIABLE) for t in topics
    }
    clock, tick = player.node.create_publisher(Clock, "/clock", 10), Clock()
    inputs = [outputs[f"/quad_il/leader/{name}"] for name in ("odom", "status")]
    player.until(lambda: all(each.get_subscription_count() >= 2 for each in inputs))
    player.until(lambda: player.node.count_subscribers("/quad_il/replay/leader/phase") >= 2)
    player.until(lambda: player.node.count_publishers("/quad_il/replay/leader/phase"))
    ticks = 0
    for topic, time, data in sorted(records, key=lambda record: record[1]):
        if time > messages.read_stamp(tick.clock):
            # In place of real time, which a busy machine lacks.
            player.until(lambda ticks=ticks: len(answers) >= ticks)
            messages.write_stamp(tick.clock, time)
            clock.publish(tick)
        outputs[topic.name].publish(data)
        ticks += outputs[topic.name] is inputs[1]
    player.until(lambda: len(answers) >= ticks)


def test_a_tracking_bag_scores_as_the_run_did_and_replays_its_commands(quad_il, tmp_path):
    flight = "lockstep:=true", "duration:=3", "controller:=paper", "reference:=circle", "noise:=1"
    quad_il("run", "sim_track", *flight, "record:=true", "storage:=mcap", "out:=a: #1 ü")
    assert_scores_as_live(tmp_path / "a: #1 ü")
    replayed = quad_il("run", "replay", "bag:=a: #1 ü", "controller:=pid", "--json")
    assert replayed["steps"] == 600
    assert replayed["f_against_expert"] == 0 < replayed["f_against_flown"]


def test_a_killed_recorder_leaves_its_bag_and_the_flight_goes_on(tmp_path):
    arguments = {"lockstep": True, "real_time_factor": 1, "duration": 600, "record": True}
    with probe() as watcher, Processes("sim_track", tmp_path / "run", arguments) as graph:
        states = watcher.listen(Odometry, "/quad_il/quad/odom")
        watcher.until(lambda: states and states[-1].header.stamp.sec >= 2)
        killed_at = messages.read_time(states[-1].header.stamp)
        graph.nodes["recorder"].kill()
        watcher.until(lambda: messages.read_time(states[-1].header.stamp) > killed_at + 0.5)
    metrics = assess("run", read_log(tmp_path / "run", {}, {})).metrics
    assert metrics["duration_s"] > killed_at - 1
    flown = np.genfromtxt(tmp_path / "run" / "quad.csv", delimiter=",", names=True)
    error = np.linalg.norm([flown[axis] - flown[f"ref_{axis}"] for axis in "xyz"], axis=0)
    recorded = error[: round(metrics["duration_s"] * 200)]
    assert metrics["rmse_m"] == pytest.approx(np.sqrt(np.mean(recorded**2)), abs=1e-3)
    assert "ends before the run did" in metrics["notes"][0]


def test_a_real_flight_ignores_a_frozen_recorder_whose_bag_then_holds_the_landing(tmp_path):
    pytest.importorskip("cflib")
    from real_flight import real_flight
    from software_drones import until

    with real_flight(tmp_path, record="") as flight:  # the default
        flight.until_aloft()
        recorder, follower = flight.graph.nodes["recorder"], flight.room.drones["follower"]
        until(lambda: (tmp_path / "run" / "bag" / "metadata.yaml").exists())
        recorder.send_signal(signal.SIGSTOP)
        try:
            until(lambda: abs(follower.truth.position.y) > 0.5 or flight.metrics)  # it orbits
        finally:
            recorder.send_signal(signal.SIGCONT)
        flight.graph.signal_all(signal.SIGINT)
        assert flight.ending() == "interrupted"
        assert recorder.wait(60) == 0
    log = read_log(tmp_path / "run", {}, {})
    assert log.outcome["ending"] == "interrupted"
    for drone, signals in log.drones.items():
        heights = signals["odom"]["position"][:, 2]
        assert heights[-1] < 0.1 < 0.3 < heights.max(), drone
        assert np.abs(signals["cmd_vel"]["velocity"]).max() > 0.1
    bag = BagReader(tmp_path / "run" / "bag")
    assert not any("run_" in topic.name for topic, _, _ in bag.records(lambda topic: True))


def test_a_real_flight_scores_as_its_bag_does(tmp_path):
    pytest.importorskip("cflib")
    from real_flight import HOP, real_flight

    metadata = tmp_path / "run" / "bag" / "metadata.yaml"
    needed = "leader/status", "leader/odom", "leader/phase_true", "follower/odom", "follower/state"

    def is_recording():
        return metadata.exists() and all(topic in metadata.read_text() for topic in needed)

    with real_flight(tmp_path, steps=HOP, record=True, autostart=False) as flight:
        with probe() as watcher:
            watcher.until(lambda: is_recording() and watcher.call("/quad_il/start").success)
        assert flight.ending() == "completed"
    log = read_log(tmp_path / "run", {}, {})
    live, again = flight.metrics, assess("run", log).metrics
    for key in "duration_s", "min_separation_m", "max_touchdown_speed":
        assert again[key] == pytest.approx(live[key], abs=1e-3), key
    status = log.drones["leader"]["status"]
    ticks = status.stamp[status["word"] == b"active"]
    for column in "phase", "state":
        recorded = log.drones["follower"][column].said(ticks).astype(str)
        with (tmp_path / "run" / "follower.csv").open() as file:
            logged = np.array([row[column] for row in csv.DictReader(file)])[: len(ticks)]
        # A log that lags misses every change. A busy machine may make one answer late.
        changes = np.flatnonzero(recorded[1:] != recorded[:-1]) + 1
        assert np.mean(logged[changes] == recorded[changes]) >= 0.5, column


def test_a_replay_loops_gives_no_orders_and_gives_way_to_a_drone(tmp_path):
    arguments = {"bag": write_hover(tmp_path / "hover.csv"), "loop": True, "rate": 10}
    with probe() as watcher, Processes("replay", tmp_path / "run", arguments) as graph:
        heard = watcher.listen(DiagnosticArray, "/quad_il/replay/leader/phase")

        def laps():
            stamps = [messages.read_stamp(message.header.stamp) for message in heard]
            return np.count_nonzero(np.diff(stamps) < 0)

        watcher.until(lambda: laps() >= 2)
        names = [name for name, _ in watcher.node.get_topic_names_and_types()]
        assert not [name for name in names if name.endswith(("cmd_vel", "mode"))]
        watcher.node.create_publisher(Odometry, "/quad_il/leader/odom", 1)
        watcher.until(lambda: graph.nodes["player"].poll() is not None)
    metrics = read_metrics(graph.folder)
    assert "something else publishes /quad_il/leader/odom" in metrics["aborted"]
    assert metrics["hover_steps"] > 0.7 * metrics["steps"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "bag:="),
        (["bag:=hover.csv", "controller:=pid"], "no bag of a tracking flight"),
        (["bag:=hover.csv", "follower:=ppo"], "has no follower"),
    ],
)
def test_a_replay_that_cannot_work_starts_nothing(quad_il, tmp_path, words, message):
    write_hover(tmp_path / "hover.csv")
    assert message in quad_il("run", "replay", *words, status=2).stderr
    assert not (tmp_path / "runs").exists()
