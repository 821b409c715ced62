import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.spatial.transform import Rotation

from quad_il.compute.records import flatten, map_fields, to_array
from quad_il.control.controllers import ExpertController, PolicyController
from quad_il.control.features import FEATURE_NAMES, features
from quad_il.control.network import Network, Scaling, forward
from quad_il.control.policy import load_policy
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import tracking_metrics
from quad_il.flight import shapes
from quad_il.flight.airframe import load_airframe
from quad_il.flight.geometry import Quat, Vec3
from quad_il.flight.references import Setpoint, setpoint_at
from quad_il.flight.sensors import Observation
from quad_il.flight.starts import perturbed_start
from quad_il.formats.errors import InputError
from quad_il.formats.settings import SHIPPED
from quad_il.learning.perceptron import Perceptron

SHIPPED_FILE = SHIPPED / "policies" / "paper.safetensors"


@given(st.floats(-3, 3), st.floats(-20, 20))
def test_the_42_features_ignore_place_and_heading(turn, shift):
    def seen_from(world, offset):
        rng = np.random.default_rng(0)

        def place():
            return Vec3(*(world.apply(rng.normal(size=3)) + offset))

        def motion():
            attitude = Quat(*(world * Rotation.from_rotvec(rng.normal(0, 0.3, 3))).as_quat())
            return Observation(
                place(), Vec3(*world.apply(rng.normal(size=3))), attitude, Vec3(1, 2, 3)
            )

        velocity, yaw = Vec3(*world.apply([1, 2, 3])), 0.4 + world.as_rotvec()[2]
        return flatten(features(motion(), motion(), Setpoint(place(), velocity, yaw=yaw), 0.1))

    moved = seen_from(Rotation.from_euler("z", turn), shift)
    assert len(moved) == len(FEATURE_NAMES) == 42
    assert moved == pytest.approx(seen_from(Rotation.identity(), 0), abs=1e-6)


@pytest.mark.parametrize("widths", [(42, 64, 32, 16, 8, 4), (5, 7, 3), (3, 2)])
def test_the_compiled_network_equals_torch(widths, rng):
    perceptron = Perceptron(widths, torch.Generator().manual_seed(0))
    for bias in perceptron.biases:
        bias.data.uniform_(-1, 1, generator=torch.Generator().manual_seed(1))
    before, after = (
        Scaling(*rng.uniform(0.5, 2, (2, n)).astype("f")) for n in (widths[0], widths[-1])
    )
    inputs = rng.normal(0, 3, (64, widths[0])).astype("f")
    expected = perceptron(torch.tensor((inputs - before.mean) / before.scale)).numpy(force=True)

    tiled = Network(perceptron.to_layers(), before, after).tiled()
    neurons = tiled.neurons(1)[0]
    neurons.reshape(-1, 64)[: widths[0]] = inputs.T
    forward(neurons, *tiled)
    assert (
        pytest.approx(expected * after.scale + after.mean, abs=1e-5) == neurons[-1, : widths[-1]].T
    )


@pytest.mark.parametrize(
    "shape", [shapes.square(), shapes.circle(), shapes.figure_eight(), shapes.star()]
)
def test_the_shipped_policy_flies_like_the_expert(paper, shipped_policy, shape):
    student = tracking_metrics(fly(paper, shape, 50, policy=shipped_policy), paper)
    expert = tracking_metrics(fly(paper, shape, 50), paper)
    assert student["settled_rmse_m"] < 1.03 * expert["settled_rmse_m"]
    assert student["f"] < 0.02


def test_the_shipped_policy_survives_perturbed_starts(paper, shipped_policy, rng):
    paths = shapes.random_smooth(1000, rng)
    start = perturbed_start(paper.body, paths, 1000, rng)
    flights = fly(paper, paths, 8, policy=shipped_policy, count=1000, start=start, log_every=200)
    assert np.count_nonzero(flights.crash) <= 1


def test_the_expert_flies_a_share_beta_of_the_steps(paper, shipped_policy):
    samples = fly(paper, shapes.circle(), 5, policy=shipped_policy, beta=0.3, count=20).samples
    by_expert = (to_array(samples.command) == to_array(samples.label)).all(axis=-1)
    assert by_expert.mean() == pytest.approx(0.3, abs=0.015)


def test_single_steps_give_the_commands_of_the_batch(paper, shipped_policy, rng):
    path = shapes.random_smooth(1, rng)
    flight = fly(paper, path, 1, policy=shipped_policy)
    expert, student = ExpertController(paper), PolicyController(shipped_policy)
    for row, time in enumerate(flight.time):
        sample = map_fields(lambda field, row=row: field[row].item(), flight.samples)
        inputs = (
            Observation(*sample.state[:4]),
            map_fields(np.ndarray.item, setpoint_at(path, time)),
        )
        assert flatten(expert.command(*inputs)) == pytest.approx(flatten(sample.label), abs=2e-3)
        assert flatten(student.command(*inputs)) == pytest.approx(flatten(sample.command), abs=2e-3)


def test_flying_a_policy_does_not_import_torch():
    program = "import quad_il.control.controllers, quad_il.control.rollout, quad_il.ros.graphs, sys"
    subprocess.run(
        [sys.executable, "-c", f"{program}; assert 'torch' not in sys.modules"], check=True
    )


def test_a_policy_survives_its_file(tmp_path, shipped_policy):
    shipped_policy.save(tmp_path / "policy.safetensors")
    again = load_policy(tmp_path)
    assert (again.airframe, again.rate) == (shipped_policy.airframe, 200)
    assert np.array_equal(again.network.tiled().tiles, shipped_policy.network.tiled().tiles)


def test_a_policy_refuses_another_airframe_or_rate(paper, shipped_policy):
    with pytest.raises(InputError, match=r"another airframe: its 'mass' is 1\.4"):
        fly(load_airframe("crazyflie21"), shapes.square(), 1, policy=shipped_policy)
    with pytest.raises(InputError, match="trained at 200 Hz"):
        fly(paper, shapes.square(), 1, policy=shipped_policy, rate=100)


@pytest.mark.parametrize("kept", [0, 5, 300, -1])
def test_a_truncated_policy_is_refused(tmp_path, kept):
    (tmp_path / "cut").write_bytes(SHIPPED_FILE.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut: the file is truncated"):
        load_policy(tmp_path / "cut")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda arrays, about: about["features"].reverse(), "feature layout"),
        (lambda arrays, about: about.update(format_version=99), "format version is 99"),
        (lambda arrays, about: about.clear(), "not a quad_il policy"),
        (lambda arrays, about: arrays["layer1.weight"].fill(np.nan), "NaN"),
        (lambda arrays, about: arrays["input.scale"].fill(0), "not positive"),
        (lambda arrays, about: arrays.pop("layer2.weight"), "missing or not of shape"),
        (lambda arrays, about: arrays.update({"layer0.bias": np.zeros(3, "f")}), "not of shape"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(tmp_path, damage, message):
    arrays = load_file(SHIPPED_FILE)
    with safe_open(SHIPPED_FILE, "numpy") as file:
        about = json.loads(file.metadata()["quad_il"])
    damage(arrays, about)
    save_file(arrays, tmp_path / "odd", {"quad_il": json.dumps(about)})
    with pytest.raises(InputError, match=message):
        load_policy(tmp_path / "odd")
