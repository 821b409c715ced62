import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from quad_il import api
from quad_il.api import InputError, Pilot, Simulator, load_policy
from quad_il.compute.records import to_array
from quad_il.control.rollout import fly
from quad_il.flight import shapes

ROOT = Path(__file__).parents[1]
STILL = {
    "position": [0, 0, 1],
    "velocity": [0, 0, 0],
    "attitude": [0, 0, 0, 1],
    "rates": [0, 0, 0],
    "target_position": [0.1, 0.2, 1],
}


@pytest.fixture(scope="module")
def agile():
    return load_policy("agile_paper")


@pytest.mark.parametrize("name", ["paper", "agile_paper", "onboard_crazyflie21plus"])
def test_a_python_loop_flies_the_batchs_flight(name):
    policy, path = load_policy(name), shapes.figure_eight(period=5.5)
    flight = fly(policy.airframe, path, 2, policy=policy)
    targets = to_array(path.sample(flight.time))[:, 0, :15].reshape(-1, 5, 3)
    names = [f"target_{each}" for each in ("position", "velocity", "acceleration", "jerk", "snap")]
    pilot, drone = Pilot(policy), Simulator(policy.airframe, targets[0, 0])
    for target in targets[:-1]:
        command = pilot.step(*drone.motion, **dict(zip(names, target, strict=True)))
        drone.step(command.thrust, command.torque)
    expected = to_array(flight.samples.state)[-1, 0, :13]
    assert np.concatenate(drone.motion) == pytest.approx(expected, abs=2e-3)


def test_a_batch_is_so_many_single_drones(agile, rng):
    positions, yaws = rng.normal(1, 0.2, (5, 70, 3)), rng.normal(size=70)
    batch, last = Pilot(agile, 70), Pilot(agile)
    for position in positions:
        many = batch.step(**STILL | {"position": position, "target_yaw": yaws})
        one = last.step(**STILL | {"position": position[-1], "target_yaw": yaws[-1]})
        assert many.rotor_speeds[-1] == pytest.approx(one.rotor_speeds, rel=1e-4)
    assert [part.shape for part in many] == [(70,), (70, 3), (70, 4)]


def test_names_stand_for_policies_and_airframes(agile, paper):
    assert Pilot("agile_paper").step(**STILL).thrust == Pilot(agile).step(**STILL).thrust
    by_name, loaded = (Simulator(each).step(1, [0, 0, 0]) for each in ("paper", paper))
    assert by_name.velocity.tolist() == loaded.velocity.tolist()


@pytest.mark.parametrize("place", ["new/folder/mine.safetensors", "."])
def test_a_policy_loads_from_wherever_it_was_saved(agile, tmp_path, place):
    agile.save(tmp_path / place)
    assert Pilot(tmp_path / place).step(**STILL).thrust == Pilot(agile).step(**STILL).thrust


def test_map_coordinates_lose_no_precision(agile):
    far = {key: np.add(STILL[key], [5e5, 5e6, 0]) for key in ("position", "target_position")}
    there, here = Pilot(agile).step(**STILL | far), Pilot(agile).step(**STILL)
    assert there.torque == pytest.approx(here.torque, abs=1e-5)


def test_reset_forgets_and_commands_are_the_callers_to_keep(agile):
    pilot = Pilot(agile)
    first, second = pilot.step(**STILL), pilot.step(**STILL)
    pilot.reset()
    assert pilot.step(**STILL).torque.tolist() == first.torque.tolist() != second.torque.tolist()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"position": [0, np.nan, 1]}, "'position' holds a NaN"),
        ({"target_yaw_rate": np.inf}, "'target_yaw_rate' holds"),
        ({"velocity": [1e30, 0, 0]}, "'velocity' holds"),
        ({"attitude": [0, 0, 0], "rates": [0, 0, 0, 1]}, r"'attitude' has shape \(3,\)"),
        ({"attitude": [0, 0, 0, 2]}, "not a unit quaternion"),
        ({"attitude": [1, 0, 0, 0]}, "w first"),
        ({"position": np.ones((2, 3))}, "give Pilot a count"),
        ({"target_position": 1.0}, r"'target_position' has shape \(\)"),
        ({"target_yaw": [0, 1]}, "'target_yaw' has shape"),
        ({"rates": "fast"}, "'rates' is not an array"),
    ],
)
def test_a_wrong_input_is_named_and_leaves_no_trace(agile, wrong, message):
    pilot = Pilot(agile)
    with pytest.raises(InputError, match=message):
        pilot.step(**STILL | wrong)
    assert pilot.step(**STILL).thrust == Pilot(agile).step(**STILL).thrust


@pytest.mark.parametrize("command", [(np.nan, [0, 0, 0]), (1, 0), (1, [0]), (1, [0, 0]), ("a", [])])
def test_the_simulator_refuses_what_is_no_command(paper, command):
    with pytest.raises(InputError, match="a thrust and three torques"):
        Simulator(paper).step(*command)


def test_the_example_simulator_is_flown_without_torch():
    example = ROOT / "examples" / "my_simulator.py"
    program = f"import runpy, sys; runpy.run_path('{example}'); assert 'torch' not in sys.modules"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert float(printed.split()[-2]) < 10


def test_the_example_path_is_followed(quad_il):
    words = ["--controller", "agile_crazyflie21plus", "--reference", ROOT / "examples/my_path.csv"]
    assert quad_il("fly", *words, "--json")["max_error_m"] < 0.05


def test_the_manuals_python_trains_a_policy_for_the_example_airframe(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "your-own.md").read_text(encoding="utf-8")
    code = re.findall(r"```python\n(.*?)```", page.partition("## Python API")[2], re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "manual.py").write_text("\n".join(code), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path("manual.py")
    assert names["policy"].airframe == api.load_airframe("examples/my_airframe.yaml")
    assert names["drone"].motion.position == pytest.approx([1, 0, 1.5], abs=0.01)
