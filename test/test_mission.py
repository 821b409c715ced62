"""Hardware missions over real cflib packets, on the software drones' clock."""

import math

import numpy as np
import pytest

pytest.importorskip("cflib")

from quad_il.formats.errors import InputError
from quad_il.formats.fleet import load_fleet
from quad_il.formats.settings import write_yaml
from quad_il.hardware.emulator.crazyflie import Build
from quad_il.hardware.emulator.faults import parse_fault
from quad_il.hardware.outbox import Order
from quad_il.ros.real_graph import EscortReal
from quad_il.safety.link import SupervisorBits
from quad_il.safety.orders import Status
from quad_il.safety.preflight import load_positioning, unrest
from simulated_mission import EPOCH, NODES, Flight, randomly_faulty

POOR_LINK = "all:loss=0.05", "all:delay=0.05"


def orders(flight, name):
    return [command.order for _, command in flight.links[name].sent]


@pytest.mark.parametrize(
    ("follower", "positioning", "brushless"),
    [("fsm", "flow", False), ("ppo", "lighthouse", True), ("fsm", "mocap", True)],
)
def test_a_mission_on_a_poor_link_completes(follower, positioning, brushless):
    arguments = {"follower": follower, "positioning": positioning}
    build = Build(deck=positioning, brushless=brushless)
    flight = Flight(POOR_LINK, build=build, arguments=arguments).fly()
    assert (flight.reason, flight.violations()) == ("completed", [])
    assert flight.room.least_separation > 0.6
    assert flight.room.drones["leader"].truth.position.x == pytest.approx(2, abs=0.25)


def test_only_velocities_are_streamed_and_a_landed_drone_can_fly_again():
    flight = Flight().fly()
    for name, drone in flight.room.drones.items():
        sent = orders(flight, name)
        assert set(sent) == {Order.VELOCITY, Order.STOP, Order.NOTIFY_STOP}
        assert sent[-1] is Order.NOTIFY_STOP
        assert SupervisorBits.CAN_FLY in drone.supervisor
        times = [time for time, command in flight.links[name].sent if command[0] is Order.VELOCITY]
        assert np.diff(times).max() < 0.06
        assert len(times) / (times[-1] - times[0]) <= 50  # the radio budget


@pytest.mark.parametrize("seed", range(12))
def test_random_faults_cause_no_violation(seed):
    flight, unreachable = randomly_faulty(seed)
    assert flight.fly().violations(unreachable) == []


@pytest.mark.parametrize("node", [*NODES, "supervisor"])
def test_a_dead_node_is_noticed_in_time_and_the_descent_follows_at_once(node):
    flight = Flight(mishaps={f"{node} killed": 5}).fly()
    assert f"the {node} is silent" in flight.reason
    assert flight.ended_at - (flight.armed_at + 5) <= 0.3
    descents = [t for t, (order, v) in flight.links["leader"].sent if v and v[-1] < -0.1]
    assert min(t for t in descents if t >= flight.ended_at) - flight.ended_at <= 0.1
    assert flight.violations() == []


@pytest.mark.parametrize(
    ("kind", "deadline"),
    [("silence", 0.35), ("frozen", 0.35), ("jump", 0.05), ("delay", 0.5), ("low_battery", 1.1)],
)
def test_each_fault_is_noticed_by_its_documented_deadline(kind, deadline):
    flight = Flight([f"follower:{kind},at=7"]).fly(until=lambda flight: flight.ended_at)
    assert flight.reason.startswith("follower: ")
    assert 0 <= flight.ended_at - 7 <= deadline


def test_a_drone_that_is_never_seen_to_land_is_let_go_once_it_must_be_down():
    flight = Flight(["leader:frozen,airborne=4"])
    flight.fly(until=lambda flight: flight.mission.status is Status.LANDING)
    descent = flight.room.drones["leader"].truth.position.z / 0.25
    flight.fly()
    streamed = [t for t, (order, _) in flight.links["leader"].sent if order is Order.VELOCITY]
    assert streamed[-1] - flight.ended_at == pytest.approx(descent + 5, abs=0.5)
    assert flight.violations() == []


def test_a_drone_leaves_the_path_of_a_lost_one():
    flight = Flight(["leader:silence,airborne=7.2"], arguments={"leader": "thesis"})
    flight.fly(until=lambda flight: flight.ended_at)
    watch = flight.mission.crafts[0].watch
    assert math.hypot(*watch.telemetry.velocity[:2]) > 0.3
    flight.fly()
    assert flight.violations(unreachable=["leader"]) == []
    assert flight.room.least_separation > 0.8


def test_a_drone_at_the_ground_does_not_skid_away_from_a_lost_one():
    flight = Flight([*POOR_LINK, "follower:silence,airborne=12.37"], seed=1).fly()
    assert flight.violations(unreachable=["follower"]) == []
    assert max(flight.room.drones["leader"].touchdown_speeds) < 0.35


def test_a_drone_that_is_heard_again_after_a_short_silence_lands():
    flight = Flight(["follower:silence,airborne=4,duration=1"]).fly()
    assert (flight.reason, flight.violations()) == ("follower: it is silent", [])


@pytest.mark.parametrize("time", [0.1, 0.7, 1.5, 7, 13, 17])
def test_an_interruption_at_any_moment_is_safe(time):
    flight = Flight(POOR_LINK, {"interrupt": time}).fly()
    assert (flight.reason, flight.violations()) == ("interrupted", [])


def test_the_flight_time_of_the_positioning_is_kept(tmp_path):
    write_yaml(script := tmp_path / "long.yaml", {"steps": [{"hover": 60}, {"land": {}}]})
    with pytest.raises(InputError, match="this positioning allows 50 s"):
        EscortReal(leader=str(script)).mission()


def test_after_a_long_wait_the_estimators_are_reset_again():
    flight = Flight(["all:jump=0.5,at=10"], start_after=20)
    flight.fly(until=lambda flight: flight.mission.status is Status.ACTIVE)
    for craft in flight.mission.crafts:
        assert craft.watch.position == pytest.approx(craft.robot.mark, abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"faults": ["follower:silence"]}, "follower: no answer"),
        ({"faults": ["follower:silence,at=1"]}, "follower: its telemetry has gaps"),
        ({"faults": ["leader:locked"]}, "leader: it is locked"),
        ({"faults": ["leader:tumble"]}, "leader: it "),
        ({"faults": ["leader:old_firmware"]}, "leader: its firmware is too old"),
        ({"faults": ["follower:low_battery=3.5"]}, "follower: its battery is at 3.50 V"),
        ({"faults": ["follower:dark_floor"]}, "follower: it believes that it moves"),
        ({"build": Build(deck="lighthouse")}, "leader: it has no Flow deck"),
    ],
)
def test_a_fault_before_flight_is_named_within_ten_seconds_and_starts_no_motor(options, message):
    flight = Flight(**options).fly()
    assert flight.reason.startswith(message)
    assert flight.ended_at < 10
    assert not flight.room.metrics()["motors_ran"]


def test_swapped_drones_are_refused_where_they_know_their_place():
    swapped = load_fleet().amended(
        {
            "robots": {
                "leader": {"initial_position": [-1.2, 0.0, 0.0]},
                "follower": {"initial_position": [0.0, 0.0, 0.0]},
            }
        }
    )
    arguments = {"positioning": "lighthouse"}
    flight = Flight(build=Build(deck="lighthouse"), arguments=arguments, standing=swapped).fly()
    assert "leader: it believes that it is at [-1.2" in flight.reason
    assert not flight.room.metrics()["motors_ran"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"spacing": 0.3}, "Real drones need 0.6 m"), ({"face_leader": True}, "keep their heading")],
)
def test_settings_that_suit_only_simulation_are_refused(tmp_path, settings, message):
    write_yaml(tmp_path / "settings.yaml", settings)
    with pytest.raises(InputError, match=message):
        EscortReal(settings=str(tmp_path / "settings.yaml")).mission()


@pytest.mark.parametrize(
    ("given", "fence"),
    [
        ({"x": [-3, 3.2]}, "x [-3.0, 3.2], y [-3.5, 3.5], ceiling 2 m"),
        ({"ceiling": 1.8}, "x [-3.5, 3.5], y [-3.5, 3.5], ceiling 1.8 m"),
    ],
)
def test_setting_one_side_of_the_geofence_does_not_widen_the_others(tmp_path, given, fence):
    write_yaml(tmp_path / "settings.yaml", {"geofence": given})
    mission, _ = EscortReal(settings=str(tmp_path / "settings.yaml")).mission()
    assert str(mission.settings.geofence) == fence


@pytest.mark.parametrize(("floor", "is_refused"), [(-0.7, True), (-0.05, False), (0.7, True)])
def test_a_frame_whose_floor_is_not_at_zero_is_refused(floor, is_refused):
    craft = Flight().fly(until=lambda flight: flight.room.time > 1).mission.crafts[0]
    resting = craft.watch.telemetry
    reading = resting._replace(position=resting.position._replace(z=floor))
    assert bool(unrest(reading, craft.robot, load_positioning("lighthouse"))) == is_refused


def test_an_emergency_stop_names_a_silent_drone_and_reaches_it_when_it_hears_again():
    flight = Flight().fly(until=lambda flight: flight.room.time > 7)
    flight.room.inject(*parse_fault("follower:silence,duration=1.2"))
    flight.fly(until=lambda flight: flight.ended_at)
    assert flight.mission.emergency(EPOCH + flight.room.time) == ["follower"]
    flight.fly(until=lambda flight: flight.room.time > 8.4)
    assert all(SupervisorBits.LOCKED in drone.supervisor for drone in flight.room.drones.values())
