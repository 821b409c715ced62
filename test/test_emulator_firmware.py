"""The firmware's rules, as cflib meets them."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.spatial.transform import Rotation

pytest.importorskip("cflib")

from cflib.utils.encoding import decompress_quaternion

from bench import Bench
from quad_il.safety.link import SupervisorBits as Bits

LEVEL = [0, 0, 0, 1]


@pytest.fixture
def bench():
    return Bench(deck="lighthouse")


@pytest.fixture
def hovering(bench):
    return bench.take_off()


def yaw_degrees(bench):
    return Rotation.from_quat(bench.drone.truth.attitude).as_euler("xyz", degrees=True)[2]


def test_world_velocity_ignores_the_heading_and_hover_follows_it(hovering):
    hovering.fly(1, yaw_rate=90)
    hovering.fly(2, vx=0.4, vy=-0.2)
    assert yaw_degrees(hovering) == approx(90, abs=3)
    assert hovering.velocity == approx([0.4, -0.2, 0], abs=0.04)
    hovering.run(3, hovering.commander.send_hover_setpoint, 0.4, 0, 0, 0.5)
    assert hovering.velocity == approx([0, 0.4, 0], abs=0.04)
    assert hovering.position[2] == approx(0.5, abs=0.02)


def test_a_position_setpoint_is_reached(bench):
    bench.run(6, bench.commander.send_position_setpoint, 1, -0.5, 0.8, -40)
    assert bench.position == approx([1, -0.5, 0.8], abs=0.02)
    assert yaw_degrees(bench) == approx(-40, abs=1)


def test_mellinger_ignores_velocity_commands_and_heads_for_the_floor(hovering):
    hovering.set("stabilizer.controller", 2)
    hovering.fly(3, vx=0.5)
    assert hovering.position == approx([0, 0, 0], abs=0.05)


@pytest.mark.parametrize(("controller", "lag"), [(1, 0.26), (2, 0.01)])
def test_only_mellinger_feeds_a_full_state_forward(hovering, controller, lag):
    hovering.set("stabilizer.controller", controller)
    start, send = hovering.room.time, hovering.commander.send_full_state_setpoint

    def cruise():
        send([0.5 * (hovering.room.time - start), 0, 1], [0.5, 0, 0], [0, 0, 0], LEVEL, 0, 0, 0)

    hovering.run(4, cruise)
    assert 2 - hovering.position[0] == approx(lag, abs=0.03)


def test_after_half_a_second_it_levels_out_keeps_climbing_and_can_recover(hovering):
    hovering.fly(2, vx=0.5, vz=0.3)
    hovering.run(0.48)
    assert hovering.velocity[0] == approx(0.47, abs=0.02)
    hovering.run(1.4)
    assert 0.2 < hovering.velocity[0] < 0.4  # coasting against drag
    assert hovering.velocity[2] == approx(0.3, abs=0.03)
    hovering.fly(2)
    assert hovering.velocity == approx([0, 0, 0], abs=0.03)
    assert Bits.FLYING in hovering.bits


def test_after_two_seconds_it_falls_and_locks_for_good(hovering):
    hovering.run(1.96)
    assert Bits.LOCKED not in hovering.bits
    hovering.run(0.06)
    assert Bits.LOCKED in hovering.bits
    hovering.cf.supervisor.send_arming_request(True)
    hovering.fly(2, vz=0.5)
    assert hovering.position[2] == 0
    assert hovering.drone.metrics()["crashed"]


@pytest.mark.parametrize("ending", ["stop", "notify", "streamed stops"])
def test_a_landing_that_ends_in_a_lone_stop_locks(hovering, ending):
    hovering.fly(4, vz=-0.3)
    hovering.commander.send_stop_setpoint()
    if ending == "notify":
        hovering.commander.send_notify_setpoint_stop()
    hovering.run(1.9, hovering.commander.send_stop_setpoint if "stops" in ending else None)
    assert Bits.FLYING in hovering.bits
    hovering.run(0.2)
    assert Bits.FLYING not in hovering.bits
    assert (Bits.LOCKED in hovering.bits) == (ending == "stop")
    assert hovering.drone.touchdown_speeds == approx([0.29], abs=0.02)


def test_the_planner_takes_off_moves_hovers_without_a_link_and_lands(bench):
    bench.planner.takeoff(1, 2)
    bench.run(1)
    bench.planner.takeoff(3, 2)  # refused: a plan is active
    assert bench.bits & (Bits.PLAN_ACTIVE | Bits.PLAN_FINISHED) == Bits.PLAN_ACTIVE
    bench.run(2)
    bench.planner.go_to(1, 0.5, 0, math.radians(60), 2, relative=True)
    bench.room.advance(20)
    assert bench.position == approx([1, 0.5, 1], abs=0.02)
    assert yaw_degrees(bench) == approx(60, abs=1)
    bench.planner.land(-0.05, 4)
    bench.run(7)
    assert yaw_degrees(bench) == approx(0, abs=3)
    assert max(bench.drone.touchdown_speeds) < 0.5
    assert not bench.bits & (Bits.FLYING | Bits.LOCKED | Bits.PLAN_ACTIVE)


def test_a_go_to_during_another_swings_far_past_its_goal(bench):
    bench.planner.takeoff(1, 2)
    bench.run(3)
    bench.planner.go_to(1, 0, 1, 0, 1)
    bench.run(0.4)
    bench.planner.go_to(1, 0, 1, 0, 10)
    bench.run(12)
    assert bench.drone.track()["x"].max() > 4


def test_a_stream_outranks_the_planner_until_notified(hovering):
    hovering.planner.land(0, 1)
    hovering.run(1.5)
    assert hovering.position[2] > 0.8


def test_a_notice_without_a_plan_drops_the_drone(hovering):
    hovering.commander.send_notify_setpoint_stop()
    hovering.run(1)
    assert hovering.drone.touchdown_speeds[0] > 3


def test_one_late_setpoint_cancels_a_landing(hovering):
    hovering.commander.send_notify_setpoint_stop()
    hovering.planner.land(0, 4)
    hovering.fly(0.02)
    hovering.run(2.1)
    assert Bits.LOCKED in hovering.bits


@pytest.mark.parametrize(
    "send",
    [
        lambda commander: commander.send_setpoint(0, 0, 0, 0),  # as `close_link` does
        lambda commander: commander.send_velocity_world_setpoint(math.nan, 0, 0, 0),
    ],
)
def test_zero_thrust_and_nan_drop_the_drone(hovering, send):
    hovering.run(1, send, hovering.commander)
    assert hovering.drone.metrics()["crashed"]


@pytest.mark.filterwarnings("ignore:The supervisor subsystem", "ignore:Using legacy")
@pytest.mark.parametrize("old", [False, True])
def test_an_emergency_stop_locks_at_once(hovering, old):
    if old:
        hovering.inject("old_firmware")
        hovering.fly(0.02)
        hovering.cf.platform.fetch_platform_informations(lambda: None)
        hovering.fly(0.02)
    assert (hovering.cf.platform.get_protocol_version() < 12) == old
    hovering.cf.supervisor.send_emergency_stop()
    hovering.fly(0.02)
    assert Bits.LOCKED in hovering.bits


def test_the_watchdog_once_fed_locks_even_a_drone_on_the_ground(bench):
    bench.run(3)
    bench.run(3, bench.cf.supervisor.send_emergency_stop_watchdog)
    bench.run(0.9)
    assert Bits.LOCKED not in bench.bits
    bench.run(0.2)
    assert Bits.LOCKED in bench.bits


def test_a_brushless_drone_needs_arming_and_disarms_when_idle():
    bench = Bench(brushless=True)
    bench.planner.takeoff(1, 2)
    bench.fly(1, vz=0.5)
    assert bench.bits == Bits.CAN_ARM | Bits.PLAN_FINISHED
    assert not bench.drone.motors_ran
    bench.commander.send_stop_setpoint()
    bench.cf.supervisor.send_arming_request(True)
    bench.run(29.9)
    assert Bits.CAN_FLY in bench.bits
    bench.run(0.2)
    assert Bits.ARMED not in bench.bits

    bench.cf.supervisor.send_arming_request(True)
    assert bench.take_off().position[2] > 0.8
    bench.fly(4, vz=-0.3)
    bench.commander.send_notify_setpoint_stop()
    bench.run(4.9)  # 2 s of counting as flying, then 3 s as landed
    assert Bits.ARMED in bench.bits
    bench.run(0.2)
    assert Bits.ARMED not in bench.bits


def test_a_tumble_is_a_crash_that_clears_once_upright(hovering):
    hovering.inject("tumble", duration=1)
    hovering.fly(0.2)
    hovering.cf.supervisor.send_crash_recovery_request()
    hovering.run(2, hovering.commander.send_stop_setpoint)
    assert hovering.bits & (Bits.CRASHED | Bits.CAN_FLY) == Bits.CRASHED
    hovering.cf.supervisor.send_crash_recovery_request()
    hovering.run(0.1, hovering.commander.send_stop_setpoint)
    assert hovering.bits & (Bits.CRASHED | Bits.CAN_FLY) == Bits.CAN_FLY


def test_a_low_battery_only_sets_a_flag_after_five_seconds(hovering):
    rows = hovering.log("pm.vbatMV", "pm.state")
    hovering.inject("low_battery", 3.1)
    hovering.fly(4.9)
    assert rows[-1] == [3100, 0]
    hovering.fly(0.2)
    assert rows[-1] == [3100, 3]
    assert hovering.position[2] > 0.8


def test_a_drone_left_hovering_falls_when_its_battery_gives_out(bench):
    bench.planner.takeoff(1, 2)
    bench.room.advance(360)
    assert bench.drone.airborne
    assert 3.1 < bench.drone.battery.volts < 3.3
    bench.room.advance(120)
    assert bench.drone.metrics()["crashed"]


def test_logged_attitudes_and_rates_have_the_firmwares_signs(hovering):
    hovering.fly(1, yaw_rate=50)
    angles = hovering.log("stabilizer.roll", "stabilizer.pitch", "stabilizer.yaw", "gyro.y")
    body = hovering.log(*(f"kalman.stateP{axis}" for axis in "XYZ"), fetch_as="FP16")
    packed = hovering.log(  # 26 bytes in twelve variables, which cflib asks for in two packets
        *(f"stateEstimateZ.{name}" for name in ("x", "y", "z", "vx", "vy", "vz", "quat")),
        *(f"stateEstimateZ.rate{axis}" for axis in ("Roll", "Pitch", "Yaw")),
        *("supervisor.info", "pm.vbatMV"),
    )
    hovering.fly(0.3, vx=1, vy=-0.3)
    position, velocity, attitude, rates = map(np.array, hovering.drone.truth)
    rotation = Rotation.from_quat(attitude)
    roll, pitch, yaw = rotation.as_euler("xyz", degrees=True)
    assert min(abs(roll), abs(pitch)) > 2
    assert angles[-1] == approx([roll, -pitch, yaw, math.degrees(rates[1])], abs=0.01)
    assert body[-1] == approx(rotation.inv().apply(velocity), abs=0.04)
    assert packed[-1][:6] == approx([*1000 * position, *1000 * velocity], abs=40)
    assert decompress_quaternion(packed[-1][6]) == approx(attitude, abs=0.002)
    assert packed[-1][7:11] == approx([*rates * [1000, -1000, 1000], int(hovering.bits)], abs=1)


def test_log_periods_round_down_and_a_silent_second_erases_the_blocks(bench):
    rows = bench.log("pm.vbat", period=33)
    bench.run(3)
    assert len(rows) == 100
    bench.room.advance(1.1)
    bench.run(0.02)
    rows.clear()
    bench.run(1)
    assert rows == []


def test_what_is_not_modelled_is_reported(bench, caplog):
    bench.run(0.1, bench.commander.send_setpoint, 0, 0, 0, 40000)
    assert bench.drone.metrics()["not_modelled"] == ["attitude setpoints with thrust"]
    assert caplog.text.count("ignores attitude setpoints") == 1


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(0, 13), st.binary(max_size=32))))
def test_no_packet_breaks_the_drone(packets):
    bench = Bench()
    for header, command, rest in packets:
        bench.drone.receive(bytes([header, command]) + rest)
        bench.drone.receive(bytes([header]))
        bench.room.advance(0.02)
    assert np.isfinite(bench.position).all()
