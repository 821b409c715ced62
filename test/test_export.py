import subprocess
from dataclasses import replace

import numpy as np
import pytest

from exported import STRICT, CompiledPolicy, build_library, needs_cc
from quad_il.api import Pilot, load_policy
from quad_il.compute.records import to_array
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import tracking_metrics
from quad_il.flight import shapes
from quad_il.flight.conditions import Conditions
from quad_il.learning.export.c_source import write_c
from quad_il.learning.export.program import MEMORY_SIZE
from quad_il.learning.export.vectors import full_scale, record_vectors


@pytest.fixture(scope="module", params=["paper", "agile_paper", "onboard_crazyflie21plus"])
def policy(request):
    return load_policy(request.param)


@pytest.fixture(scope="module")
def vectors(policy):
    return record_vectors(policy, seed=1, flights=4, steps=400)


@pytest.fixture(scope="module")
def library(policy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    write_c(folder, policy)
    return build_library(folder, "-pedantic")


@needs_cc
def test_the_c_gives_pythons_commands(policy, vectors, library):
    for sensed, targets, commands in zip(*vectors, strict=True):
        compiled = CompiledPolicy(library)
        ours = np.array([compiled.step(*row)[0] for row in zip(sensed, targets, strict=True)])
        assert np.abs((ours - commands) / full_scale(policy)).max() < 1e-5


@needs_cc
def test_the_c_allocates_as_python_does(policy, vectors, library):
    sensed, target = vectors.sensed[-1, 0], vectors.target[-1, 0]
    _, feasible, speeds = CompiledPolicy(library).step(sensed, target)
    names = ["position", "velocity", "acceleration", "jerk", "snap", "yaw", "yaw_rate"]
    parts = [*target[:15].reshape(5, 3), *target[15:]]
    path = {f"target_{name}": part for name, part in zip(names, parts, strict=True)}
    command = Pilot(policy).step(*np.split(sensed, [3, 6, 10]), **path)
    assert speeds == pytest.approx(command.rotor_speeds, rel=1e-3)
    assert np.abs((feasible - [command.thrust, *command.torque]) / full_scale(policy)).max() < 1e-5


@needs_cc
def test_the_c_flies_as_well_as_python(policy, library):
    compiled = CompiledPolicy(library)

    def in_c(now):
        sensed, target = (to_array(record)[0] for record in now.records())
        return compiled.step(sensed, target)[1:2]

    def rmse(**pilot):
        world = Conditions(mass_factor=1.1, drag=0.3, noise=1, delay=0.01)
        path = shapes.figure_eight(period=5.5)
        flights = fly(policy.airframe, path, 4, conditions=world, **pilot)
        return tracking_metrics(flights, policy.airframe)["settled_rmse_m"]

    assert rmse(expert=in_c) == pytest.approx(rmse(policy=policy), rel=0.01)


def test_the_onnx_model_gives_pythons_commands(policy, vectors, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    from quad_il.learning.export.onnx_model import write_onnx

    write_onnx(tmp_path / "policy.onnx", policy)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx", options)
    memory = np.zeros((4, MEMORY_SIZE), np.float32)
    for sensed, target, expected in zip(*(part.swapaxes(0, 1) for part in vectors), strict=True):
        inputs = {"sensed": sensed, "target": target, "memory": memory}
        command, memory = session.run(["command", "next_memory"], inputs)
        assert np.abs((command - expected) / full_scale(policy)).max() < 1e-5


@needs_cc
def test_the_self_test_passes_and_notices_a_changed_network(quad_il, tmp_path):
    def self_test():
        words = ["cc", *STRICT, "self_test.c", "quad_il_policy.c", "-lm", "-o", "self_test"]
        subprocess.run(words, cwd=tmp_path / "c", check=True)
        return subprocess.run([tmp_path / "c" / "self_test"], capture_output=True).returncode

    results = quad_il("export", "agile_paper", "--format", "c", "--out", "c", "--json")
    assert "test_vectors.csv" in results["files"]
    assert self_test() == 0
    policy = load_policy("agile_paper")
    policy.network.layers[1].bias[0] += 0.01
    write_c(tmp_path / "c", policy)
    assert self_test() == 1


@needs_cc
def test_a_policys_name_stays_a_comment(shipped_policy, tmp_path):
    write_c(tmp_path, replace(shipped_policy, name="'runs/a*\\\n/ \n#error ??/'"))
    subprocess.run(["cc", *STRICT, "-fsyntax-only", "quad_il_policy.c"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["agile_paper", "--format", "crazyflie"], "another airframe"),
        (["agile_crazyflie21plus", "--format", "crazyflie"], "jerk and snap"),
        (["agile_paper", "--format", "c", "--airframe", "crazyflie21"], "another airframe"),
    ],
)
def test_a_refused_export_writes_nothing(quad_il, tmp_path, words, message):
    assert message in quad_il("export", *words, status=2).stderr
    assert not list(tmp_path.iterdir())
