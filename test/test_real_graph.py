"""Faults before and in flight, over real cflib and real DDS. test_mission.py has many more."""

import json
import os
import signal
import subprocess
import sys
import termios

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("cflib")

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry

from quad_il.formats.fleet import load_fleet
from quad_il.formats.settings import write_yaml
from quad_il.hardware.emulator.crazyflie import Build
from quad_il.hardware.emulator.faults import parse_fault
from quad_il.ros import messages, topics
from real_flight import BLOCKS_FOLLOWER, HOP, RAISES, SENDS_ABSURD, SENDS_NAN, real_flight
from ros_tools import probe
from software_drones import until

pytestmark = pytest.mark.usefixtures("ros_domain")


def until_ready(watcher):
    heard = watcher.listen(DiagnosticArray, topics.of("leader", topics.STATUS))
    watcher.until(lambda: heard and messages.read_word(heard[-1]).text == "ready")


def test_it_waits_for_the_start_and_flies_a_mission_on_a_poor_link(tmp_path):
    faults = "all:loss=0.05", "all:delay=0.025", "all:loss=0.3,airborne=1"
    with (
        real_flight(tmp_path, *faults, steps=HOP, autostart=False, alone=None) as flight,
        probe() as watcher,
    ):
        until_ready(watcher)
        assert not flight.room.metrics()["motors_ran"]
        watcher.until(lambda: watcher.call(topics.START).success)
        assert flight.ending() == "completed"
    # The shared frame: each Flow deck was told its mark, so the log agrees with the truth.
    for name, drone in flight.room.drones.items():
        log = np.genfromtxt(tmp_path / "run" / f"{name}.csv", delimiter=",", names=True)
        assert (log["x"][-1], log["y"][-1]) == pytest.approx(drone.truth.position[:2], abs=0.15)
        assert log["z"].max() > 0.45
    assert flight.room.drones["leader"].truth.position.x == pytest.approx(0.6, abs=0.15)


def test_three_followers_acknowledge_a_gesture_and_land(tmp_path):
    steps = [{"signal": "bob"}, *HOP[1:]]
    with real_flight(tmp_path, steps=steps, fleet="flow_four", height=0.7) as flight:
        assert flight.ending() == "completed"
    assert (flight.metrics["gestures_recognised"], flight.metrics["calls_acknowledged"]) == (1, 1)
    assert flight.room.metrics()["least_separation_m"] > 0.6
    assert all(drone["took_off"] for drone in flight.room.metrics()["drones"].values())


def test_brushless_drones_are_armed_flown_by_the_policy_and_landed_on_request(tmp_path):
    with real_flight(tmp_path, build=Build(brushless=True), follower="ppo") as flight:
        flight.until_aloft()
        with probe() as watcher:
            assert watcher.call(topics.LAND).success
        assert flight.ending() == "landed on request"
        assert not any(drone.firmware.supervisor.armed for drone in flight.room.drones.values())


@pytest.mark.parametrize(
    "signals", [[signal.SIGINT], [signal.SIGINT] * 2, [signal.SIGTERM]], ids=str
)
def test_a_signal_to_every_process_lands_everyone(tmp_path, signals):
    with real_flight(tmp_path) as flight:
        flight.until_aloft()
        for number in signals:
            flight.graph.signal_all(number)
            until(lambda: "Landing" in flight.graph.log("cflib_backend"))
        assert flight.ending() == "interrupted"
        assert 0.15 < flight.metrics["max_touchdown_speed"] < 0.5
        assert "quad-il call start" not in flight.graph.log("cflib_backend")  # it has autostart


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("leader", "the leader node is silent"),
        ("phase_classifier", "the phase classifier is silent"),
        ("fsm_follower", "the follower node is silent"),
        ("supervisor", "the supervisor is silent"),
    ],
)
def test_a_killed_node_lands_everyone(tmp_path, node, reason):
    with real_flight(tmp_path, alone=[node]) as flight:
        flight.until_aloft()
        flight.graph.nodes[node].kill()
        assert reason in flight.ending()


@pytest.mark.parametrize(
    ("node", "prelude", "reason"),
    [
        ("fsm_follower", SENDS_ABSURD, "follower: its requests are NaN or absurd"),
        ("supervisor", SENDS_NAN, "its commands are NaN or absurd"),
    ],
    ids=["absurd request", "nan command"],
)
def test_a_command_that_cannot_be_flown_lands_everyone(tmp_path, node, prelude, reason):
    with real_flight(tmp_path, preludes={node: prelude}) as flight:
        flight.until_aloft()
        flight.sabotage()
        assert reason in flight.ending()


def test_a_blocked_send_does_not_keep_the_other_drone_from_landing(tmp_path):
    with real_flight(tmp_path, preludes={"cflib_backend": BLOCKS_FOLLOWER}) as flight:
        flight.until_aloft()
        flight.sabotage()
        assert flight.ending(unreachable=["follower"]) == "follower: a send to it is blocked"
        assert "Warning" not in flight.graph.log("cflib_backend")  # though cflib turned them on


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("follower:silence", "follower: it is silent"),
        ("all:delay=0.2", "its telemetry is late"),
        ("leader:frozen", "leader: its estimate is frozen"),
        ("follower:jump=1", "follower: its position jumped"),
        ("leader:low_battery", "leader: its battery is at 3.10 V"),
    ],
)
def test_a_fault_in_a_drone_lands_all_that_can_be_reached(tmp_path, fault, reason):
    with real_flight(tmp_path) as flight:
        flight.until_aloft()
        flight.room.inject(*parse_fault(fault))
        assert reason in flight.ending(unreachable=["follower"] * ("silence" in fault))


def test_a_drone_that_is_blown_out_of_the_geofence_lands(tmp_path):
    write_yaml(tmp_path / "fence.yaml", {"geofence": {"x": [-1.31, 3]}})
    gust = "follower:wind=10,bearing=3.14,airborne=0,duration=0.4"
    with real_flight(tmp_path, gust, settings=tmp_path / "fence.yaml") as flight:
        assert flight.ending() == "follower: it has left the geofence"


def test_when_one_drone_ignores_take_off_the_other_lands(tmp_path):
    with real_flight(tmp_path, "follower:ignore_takeoff") as flight:
        assert flight.ending() == "follower: it ignores take-off"
        assert flight.room.metrics()["drones"]["leader"]["took_off"]


def test_the_emergency_stop_waits_for_enter_and_needs_no_other_node(tmp_path):
    command = [sys.executable, "-m", "quad_il", "call", "emergency", "--on-enter"]
    with real_flight(tmp_path, autostart=False, alone=["supervisor"]) as flight, probe() as watcher:
        until_ready(watcher)
        button = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert button.stdout.read(9) == b"Connected"
        watcher.until(lambda: watcher.call(topics.START).success)
        flight.until_aloft()
        flight.graph.nodes["supervisor"].kill()
        assert b"motors off" in button.communicate(b"\n")[0]
        assert flight.ending(unreachable=flight.room.drones) == "emergency stop"
        assert all(drone["locked"] for drone in flight.room.metrics()["drones"].values())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("follower:silence", "follower: no answer at udp://"),
        ("leader:locked", "leader: it is locked, after an emergency stop or a lost link. Restart"),
        ("follower:old_firmware", "follower: its firmware is too old"),
        ("leader:dark_floor", "a Flow deck needs a lit floor"),
    ],
)
def test_a_fault_before_flight_starts_no_motor(tmp_path, fault, message):
    with real_flight(tmp_path, fault) as flight:
        assert message in flight.refusal()
        assert message in flight.graph.log("cflib_backend")


@pytest.mark.parametrize(
    ("follower", "message"),
    [
        ({"initial_position": [0.0, 0.0, 0.0]}, "'leader' and 'follower'"),
        ({"initial_position": [-0.5, 0.0, 0.0]}, "leader and follower stand 0.50 m apart"),
        ({"uri": "radio://0/80/2M/e7e7e7e701"}, "'leader' and 'follower'"),
    ],
)
def test_a_bad_fleet_starts_no_node(quad_il, tmp_path, follower, message):
    raw = load_fleet().raw
    raw["robots"]["follower"] |= follower
    write_yaml(tmp_path / "fleet.yaml", raw)
    words = "backend:=cflib", "emulate:=true", "fleet:=fleet.yaml"
    assert message in quad_il("run", "escort_real", *words, status=2).stderr
    assert not (tmp_path / "runs").exists()


def test_a_simulation_in_the_same_domain_commands_nothing_and_is_noticed(tmp_path):
    with real_flight(tmp_path, autostart=False) as flight, probe() as watcher:
        until_ready(watcher)
        for drone in flight.room.drones:
            for topic in topics.REQUEST, topics.VELOCITY_COMMAND, topics.MODE:
                assert watcher.node.count_subscribers(topics.of(drone, topic)) == 0
        watcher.node.create_publisher(Odometry, topics.of("leader", topics.ODOM), 1)
        assert "something else publishes /quad_il/leader/odom" in flight.refusal()


def test_in_one_process_a_node_that_raises_still_lets_the_backend_land(tmp_path):
    words = ["run", "escort_real", "backend:=cflib", "emulate:=true", "autostart:=true", "out:=run"]
    prelude = RAISES.replace("sabotaged()", "velocity[2] > 0.45")
    program = f"{prelude}\nfrom quad_il.cli.main import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, *words], cwd=tmp_path, capture_output=True
    )
    assert result.returncode == 1
    assert b"ZeroDivisionError" in result.stderr
    truth = json.loads((tmp_path / "run" / "emulator" / "metrics.json").read_text())
    assert truth["motors_ran"]
    assert not any(truth[key] for key in ("airborne", "locked", "crashed"))


def test_a_terminal_that_is_paused_with_ctrl_s_does_not_hold_up_the_landing(tmp_path):
    master, terminal = os.openpty()
    prelude = f"import os; os.dup2(os.open({os.ttyname(terminal)!r}, os.O_WRONLY | os.O_NOCTTY), 2)"
    with (
        os.fdopen(master),
        os.fdopen(terminal),
        real_flight(tmp_path, preludes={"cflib_backend": prelude}, alone=["supervisor"]) as flight,
    ):
        flight.until_aloft()
        termios.tcflow(terminal, termios.TCOOFF)
        flight.graph.nodes["supervisor"].kill()
        try:
            until(
                lambda: not any(d.firmware.supervisor.flying for d in flight.room.drones.values())
            )
        finally:
            termios.tcflow(terminal, termios.TCOON)
        assert "the supervisor is silent" in flight.ending()
