"""The estimate, the radio and the faults that can be injected."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

pytest.importorskip("cflib")

from bench import Bench
from quad_il.formats.errors import InputError
from quad_il.hardware.emulator.faults import parse_fault
from quad_il.safety.link import SupervisorBits as Bits

POSITION = [f"stateEstimate.{axis}" for axis in "xyz"]


def test_a_flow_deck_starts_at_its_own_origin_until_it_is_told_its_mark():
    bench = Bench(place=(2, 1, math.pi / 2), drift=0)
    rows = bench.log(*POSITION, "stabilizer.yaw", "kalman.varPX")
    bench.run(1)
    assert rows[-1] == approx([0, 0, 0, 0, 0], abs=0.01)
    for name, value in {"X": 2, "Y": 1, "Yaw": math.pi / 2}.items():
        bench.set(f"kalman.initial{name}", value)
    bench.set("kalman.resetEstimation", 1)
    bench.run(0.02)
    assert rows[-1][-1] > 1
    bench.run(1)
    assert rows[-1] == approx([2, 1, 0, 90, 0], abs=0.01)
    assert bench.drone.firmware.parameters.values["kalman.resetEstimation"] == 0


@pytest.mark.parametrize(("deck", "sideways"), [("flow", 0.174), ("lighthouse", 0), ("mocap", 0)])
def test_five_degrees_of_misplacement_cost_a_flow_deck_17_cm_in_2_m(deck, sideways):
    bench = Bench(place=(0, 0, math.radians(5)), deck=deck, drift=0)
    bench.run(8, bench.commander.send_position_setpoint, 2, 0, 1, 0)
    assert bench.position[1] == approx(sideways, abs=0.01)


def test_flow_decks_drift_each_its_own_way_and_a_seed_repeats_it():
    def end_of_hover(seed):
        bench = Bench(seed=seed)
        bench.planner.takeoff(1, 2)
        bench.room.advance(60)
        assert bench.drone.estimator.position == approx([0, 0, 1], abs=0.02)
        return bench.position

    first, again, other = map(end_of_hover, (1, 1, 2))
    assert (first == again).all()
    assert 0.05 < np.linalg.norm(first - other) < 1


def test_a_flow_drone_climbs_over_another():
    bench = Bench(others=[(0.5, 0, 0)], drift=0)
    bench.run(4, bench.commander.send_position_setpoint, 0, 0, 1, 0)
    bench.run(4, bench.commander.send_position_setpoint, 0.5, 0, 1, 0)
    assert bench.position[2] == approx(1.03, abs=0.01)
    assert bench.room.least_separation < 0.05


def test_without_a_deck_or_without_the_kalman_filter_it_cannot_hold_a_velocity():
    blind, unfiltered = Bench(deck="none"), Bench()
    unfiltered.set("stabilizer.estimator", 1)
    for bench in (blind, unfiltered):
        bench.take_off().fly(5, vx=-0.1)
        assert bench.velocity[0] < -0.6


def test_on_a_dark_floor_the_estimate_runs_away_before_take_off_and_resets_itself():
    bench = Bench()
    rows = bench.log("stateEstimate.x", "stateEstimate.vx")
    bench.inject("dark_floor", 1)
    bench.run(2)
    assert rows[-1] == approx([2, 2], abs=0.05)
    bench.run(8.2)
    assert rows[-1] == approx([0, 0.2], abs=0.05)
    assert not bench.position.any()


@pytest.mark.parametrize("deck", ["flow", "lighthouse"])
def test_a_jump_moves_the_estimate_and_not_the_drone(deck):
    bench = Bench(deck=deck).take_off()
    rows = bench.log(*POSITION[:2])
    bench.inject("jump", 0.7, bearing=math.pi / 2)
    bench.fly(1)
    assert rows[-1] - bench.position[:2] == approx([0, 0.7], abs=0.03)
    assert bench.position[:2] == approx([0, 0], abs=0.03)


def test_frozen_state_keeps_arriving_while_the_drone_flies_on():
    bench = Bench().take_off()
    rows = bench.log(*POSITION)
    bench.inject("frozen", duration=1)
    bench.fly(1, vx=0.5)
    assert rows == 50 * rows[:1]
    bench.fly(0.1)
    assert rows[-1][0] > 0.3


def test_loss_delay_and_silence():
    bench = Bench()
    rows = bench.log("pm.vbat", period=10)
    bench.inject("loss", 0.3, duration=10)
    bench.run(10)
    assert len(rows) == approx(700, abs=45)  # three standard deviations

    rows.clear()
    bench.inject("silence", duration=0.5)
    bench.run(0.5)
    assert rows == []

    bench.inject("delay", 0.2)
    bench.run(0.18)
    assert rows == []
    bench.fly(0.2, vz=0.5)
    assert rows
    assert not bench.drone.motors_ran
    bench.fly(0.02, vz=0.5)
    assert bench.drone.motors_ran


@pytest.mark.parametrize("kind", ["ignore_takeoff", "locked"])
def test_some_drones_never_start_their_motors(kind):
    bench = Bench()
    bench.inject(kind)
    bench.run(0.02)
    bench.planner.takeoff(1, 2)
    bench.run(1)
    assert not bench.take_off().drone.motors_ran
    assert (Bits.LOCKED in bench.bits) == (kind == "locked")


def test_a_fault_can_wait_for_the_lift_off():
    bench = Bench(drift=0)
    bench.inject("wind", 3, airborne=4, bearing=math.pi)
    bench.run(10)
    assert bench.take_off().velocity[0] == approx(0, abs=0.02)
    bench.fly(3)
    assert bench.velocity[0] == approx(-0.16, abs=0.03)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("loss", "write DRONE:KIND"),
        ("leader:los", "'kind' is 'los'"),
        ("leader:loss=30", "at most 1"),
        ("leader:silence=2", "takes no value"),
        ("leader:delay=nan", "'value' is 'nan'"),
        ("leader:wind,airborn=3", "Did you mean 'airborne'"),
    ],
)
def test_a_mistyped_fault_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_fault(text)
