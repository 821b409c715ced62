import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from airframes import sane_airframe
from euler_model import compare
from quad_il.compute.records import flatten, map_fields, to_array
from quad_il.flight import geometry
from quad_il.flight.airframe import load_airframe
from quad_il.flight.crashes import Crash, crash_code
from quad_il.flight.drones import Drones
from quad_il.flight.dynamics import hovering, step
from quad_il.flight.geometry import ORIGIN, Quat, Vec3
from quad_il.flight.rotors import Wrench, allocate, rotor_wrench

seeds = st.integers(0, 10_000)
IDLE = Wrench(0.0, ORIGIN)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "drag"), [("paper", 0), ("paper", 0.3), ("crazyflie21plus", 0.2)])
def test_agrees_with_the_papers_euler_model(name, drag, seed):
    airframe = load_airframe(name).model_copy(update={"drag": drag})
    distance, angle = compare(airframe, np.random.default_rng(seed))
    assert distance < 1e-3
    assert angle < 1e-3


@given(seeds)
def test_rotations_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    angles, vector = rng.uniform(-1, 1, 3) * [3, 1.5, 3], rng.normal(size=3)
    rotation, attitude = Rotation.from_euler("xyz", angles), geometry.from_euler(*angles)
    assert geometry.to_world(attitude, Vec3(*vector)) == pytest.approx(rotation.apply(vector))
    assert geometry.to_body(attitude, Vec3(*vector)) == pytest.approx(rotation.inv().apply(vector))
    assert geometry.thrust_axis(attitude) == pytest.approx(rotation.apply([0, 0, 1]))
    assert [np.arctan2(*angle) for angle in geometry.euler_angles(attitude)] == pytest.approx(
        angles
    )


@given(seeds, st.sampled_from([0.2, 1, 50]))
def test_allocation_stays_within_the_rotors_and_serves_tilt_first(seed, size):
    rng = np.random.default_rng(seed)
    airframe = sane_airframe(rng)
    share = size * rng.uniform(-1, 1, 4)
    torque = np.array(airframe.torque_max) * share[1:]
    wanted = Wrench(airframe.weight + share[0] * airframe.thrust_margin, Vec3(*torque))
    speeds = allocate(wanted, airframe.body)
    made = rotor_wrench(speeds, airframe.body)

    rounding = 1e-6 * airframe.rotor_speed_max**2
    assert min(speeds) ** 2 >= airframe.rotor_speed_min**2 - rounding
    assert max(speeds) ** 2 <= airframe.rotor_speed_max**2 + rounding
    assert np.arctan2(*made.torque[:2]) == pytest.approx(np.arctan2(*torque[:2]), abs=1e-4)
    assert made.torque.z * np.sign(torque[2]) >= -1e-6 * airframe.torque_max.z
    if abs(share[1]) + abs(share[2]) < 1:
        assert made.torque[:2] == pytest.approx(torque[:2], rel=1e-4)
    if size < 0.25:
        assert flatten(made) == pytest.approx(flatten(wanted), rel=1e-4)


def test_the_paper_airframe_is_table_one(paper):
    assert paper.thrust_max / paper.weight == pytest.approx(2.69, abs=0.005)
    assert paper.rotor_speed_max - paper.rotor_speed_min == pytest.approx(706.01)


@pytest.mark.parametrize("name", ["crazyflie21", "crazyflie21plus"])
def test_a_crazyflie_has_the_firmwares_thrust_range(name):
    body = load_airframe(name).body
    assert (body.rotor_thrust_min, body.rotor_thrust_max) == pytest.approx((0.0128, 0.12), rel=1e-3)


def test_the_ground_stops_a_fall_and_lets_go_again(paper):
    airframe = paper.model_copy(update={"rotor_speed_min": 0.0, "motor_time_constant": 0.005})
    drones = Drones(airframe.body, hovering(airframe.body, Vec3(1.0, 2.0, 1.0)))
    drones.step(IDLE, steps=200)
    assert to_array(drones.state.position)[0] == pytest.approx([1, 2, 0])
    assert drones.impacts[0, 0, 0] == pytest.approx(np.sqrt(2 * 9.81), abs=0.05)
    drones.step(Wrench(2 * paper.weight, ORIGIN), steps=200)
    # 1 g upwards for a second, less some 12 ms for the rotors to spin up.
    assert drones.state.position.z == pytest.approx(9.81 / 2 * (1 - 0.012) ** 2, rel=0.005)


def test_drag_carries_a_drone_to_the_speed_of_the_wind(paper):
    body = paper.body._replace(drag=0.4)
    drones = Drones(body, hovering(body, Vec3(0.0, 0.0, 5.0)), wind=Vec3(3.0, 0.0, 0.0))
    drones.step(Wrench(paper.weight, ORIGIN), steps=500)
    assert drones.state.velocity.x == pytest.approx(3 * (1 - np.exp(-1)), rel=1e-4)


def test_a_drone_flies_the_same_in_any_batch_on_any_number_of_threads(paper, rng):
    masses, command = rng.uniform(1, 2, 700), Wrench(14.0, Vec3(0.01, -0.02, 0.005))

    def final_states(mass, threads):
        body = paper.body._replace(mass=mass)
        drones = Drones(body, hovering(body, Vec3(0.0, 0.0, 9.0)), count=len(mass))
        drones.step(command, steps=100, threads=threads)
        return to_array(drones.state)

    together = final_states(masses, threads=3)
    assert np.array_equal(together, final_states(masses, threads=1))
    assert np.array_equal(together[-1:], final_states(masses[-1:], threads=1))


def test_the_same_laws_run_on_torch_with_gradients(paper):
    def final_state(thrust):
        def tensor(value):
            return torch.tensor([float(value)] * 2, dtype=torch.float64)

        body, state = map_fields(tensor, paper.body), map_fields(tensor, start)
        for _ in range(40):
            speeds = allocate(Wrench(thrust, map_fields(tensor, torque)), body)
            state, _ = step(state, speeds, ORIGIN, body, 0.005)
        return state

    start, torque = hovering(paper.body, Vec3(0.0, 0.0, 3.0), 0.7), Vec3(0.1, -0.05, 0.02)
    thrust = torch.tensor([16.0, 16.01], dtype=torch.float64, requires_grad=True)
    state = final_state(thrust)
    state.position.z[0].backward()
    drones = Drones(paper.body, start)
    drones.step(Wrench(16.0, torque), steps=40)

    on_torch = [field[0].item() for field in flatten(state)]
    assert on_torch == pytest.approx(to_array(drones.state)[0], rel=1e-5, abs=1e-5)
    assert thrust.grad[0].item() == pytest.approx(state.position.z.diff().item() / 0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "impact", "crash"),
    [
        ({}, 0.9, Crash.NONE),
        ({}, 1.1, Crash.HIT_THE_GROUND),
        ({"attitude": geometry.from_euler(1.5, 0.0, 2.0)}, 0, Crash.NONE),
        ({"attitude": geometry.from_euler(1.6, 0.0, 2.0)}, 0, Crash.TILTED_BEYOND_90_DEGREES),
        ({"position": Vec3(8.0, 7.0, 0.0)}, 0, Crash.OVER_10_M_FROM_THE_REFERENCE),
        ({"rates": Vec3(np.inf, 0.0, 0.0)}, 0, Crash.STATE_NOT_FINITE),
        ({"attitude": Quat(np.nan, 0.0, 0.0, 1.0)}, 0, Crash.STATE_NOT_FINITE),
    ],
)
def test_crashes(paper, change, impact, crash):
    assert crash_code(hovering(paper.body, ORIGIN)._replace(**change), ORIGIN, impact) == crash
