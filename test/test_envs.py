# ruff: noqa: E402
import math
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")

from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

from quad_il.control.rollout import fly
from quad_il.envs import parallel_env
from quad_il.escort.networks import CompiledNetwork
from quad_il.escort.policy_follower import load_follower
from quad_il.evaluation.tracking import position_error
from quad_il.flight.conditions import Conditions
from quad_il.flight.shapes import random_smooth
from quad_il.flight.starts import perturbed_start
from quad_il.formats.errors import InputError
from quad_il.tasks.catalogue import TASKS, make_task

# The checkers advise bounds, which velocities and errors do not have, and names like player_0.
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning",
    "ignore:.*infinity",
    "ignore:We recommend agents to be named",
    "ignore:.*render",
)

CASES = [*((name, {}) for name in TASKS), *(("Escort", {"followers": n}) for n in (2, 8))]


def vector(name, count, **options):
    return gymnasium.make_vec(f"quad_il/{name}-v0", count, **options)


@pytest.mark.parametrize(("name", "options"), CASES)
def test_gymnasium_accepts(name, options):
    check_env(gymnasium.make(f"quad_il/{name}-v0", **options).unwrapped)


@pytest.mark.parametrize(("name", "options"), CASES)
def test_pettingzoo_accepts(name, options):
    parallel_api_test(parallel_env(name, seconds=3, **options))
    parallel_seed_test(lambda: parallel_env(name, seconds=3, **options))
    env = parallel_env(name, seconds=1, **options)
    api_test(parallel_to_aec(env), num_cycles=30)
    assert env.state() in env.state_space


@pytest.mark.parametrize("name", TASKS)
def test_the_vector_form_keeps_gymnasiums_books(name):
    steps = make_task(name, 1, {"seconds": 0.2}).episode_steps
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(vector(name, 70, seconds=0.2))
    envs = gymnasium.wrappers.vector.DictInfoToList(envs)
    kept = first, _ = envs.reset(seed=1)
    copy, still = first.copy(), np.zeros(envs.action_space.shape)
    for _ in range(2):
        for step in range(1, steps + 1):
            seen, _, terminated, truncated, infos = envs.step(still)
            assert seen in envs.observation_space
            assert not terminated.any()
            assert (truncated == (step == steps)).all()
        assert [info["episode"]["l"] for info in infos] == [steps] * 70
        _, rewards, terminated, truncated, _ = envs.step(still)
        assert not np.any([rewards, terminated, truncated])
    np.testing.assert_array_equal(kept[0], copy)
    np.testing.assert_array_equal(envs.reset(seed=1)[0], copy)


@pytest.mark.parametrize("name", ["Circle", "MovingSurround"])
def test_the_vector_form_equals_gymnasiums_own_loop_over_single_environments(name, rng):
    native, looped = (
        vector(name, 3, vectorization_mode=mode, seconds=2)
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_array_equal(native.reset()[0], looped.reset()[0])
    endings = 0
    for _ in range(5):
        actions = rng.uniform(-1.5, 1.5, native.action_space.shape)
        for _ in range(25):
            ours, theirs = native.step(actions), looped.step(actions)
            for part in range(4):
                np.testing.assert_allclose(ours[part], theirs[part], atol=1e-5)
            endings += ours[2].sum()
    assert (endings > 0) == (name != "Circle")


def test_surround_pays_for_progress_and_spread_until_drones_meet():
    env = parallel_env("MovingSurround", destination=(1, 0, 2.5), travel_seconds=1)
    after, _ = env.reset()
    while env.agents:
        before = after
        actions = {agent: seen[3:6] - seen[:3] for agent, seen in before.items()}
        after, rewards, terminated, _, _ = env.step(actions)
        places = {agent: seen[:3] for agent, seen in after.items()}
        for agent, place in places.items():
            others = [other for name, other in places.items() if name != agent]
            np.testing.assert_array_equal(after[agent][6:-3], np.ravel(others))
            gaps, target = [math.dist(place, other) for other in others], before[agent][3:6]
            progress = math.dist(before[agent][:3], target) - math.dist(place, target)
            is_hit = min(*gaps, math.dist(place, after[agent][3:6]), place[2]) < 0.2
            expected = -10 if is_hit else 0.9995 * progress + 0.0005 * np.mean(gaps)
            assert rewards[agent] == pytest.approx(expected, abs=1e-5)
    assert all(terminated.values())
    assert min(rewards.values()) == -10
    assert after["agent_0"][3:6] == pytest.approx([1, 0, 2.5])


def test_drones_have_inertia_and_stay_inside_the_walls():
    env = gymnasium.make("quad_il/Circle-v0", starts=np.array([[0, 0, 1]]), speed=2)
    env.reset()
    flight = np.array([env.step([1, 0, 0])[0] for _ in range(100)])
    assert 0 < flight[0, 6] < 0.1 < 1.5 < flight[:, 6].max()
    assert 1.9 < flight[:, 0].max() < 2.25
    # One lap, from half a metre behind the start, as in CrazyRL.
    np.testing.assert_allclose(flight[[24, 99], 3:6], [[0, 0.5, 1], [-0.5, 0, 1]], atol=1e-5)


@pytest.mark.parametrize(("expert", "bound"), [("pid", 0.3), ("geometric", 0.02)])
def test_the_advice_flies_well_also_after_a_crash(expert, bound):
    envs = vector("Tracking", 70, expert=expert, noise=1, delay=0.01, seconds=60)
    _, info = envs.reset(seed=0)
    reckless, crashed = np.arange(70) % 2 == 0, np.zeros(70, bool)
    for _ in range(1100):
        actions = np.where((reckless & ~crashed)[:, None], [0, 1, 0, 0], info["expert_action"])
        _, rewards, terminated, _, info = envs.step(actions)
        assert not (terminated & crashed).any()
        crashed |= terminated
    np.testing.assert_array_equal(crashed, reckless)
    assert max(info["error"][reckless].mean(), info["error"][~reckless].mean()) < bound
    np.testing.assert_allclose(rewards, np.exp(-2 * info["error"]), rtol=1e-5)


def test_a_restart_leaves_the_other_flights_alone():
    endings = []
    for torque in (0, 1):
        envs = vector("Tracking", 2)
        _, info = envs.reset(seed=0)
        for _ in range(300):
            seen, *_, info = envs.step([[0, torque, 0, 0], info["expert_action"][1]])
        endings.append(seen[1])
    np.testing.assert_allclose(*endings, atol=1e-3)


@pytest.mark.parametrize("pilot", ["expert", "policy"])
def test_tracking_is_the_flight_that_the_closed_loop_flies(pilot, paper, shipped_policy):
    conditions, rng = Conditions(drag=0.2, wind=2, delay=0.01), np.random.default_rng(0)
    paths = random_smooth(8, rng)
    start, policy = perturbed_start(paper.body, paths, 8, rng), shipped_policy
    policy = policy if pilot == "policy" else None
    flown = fly(paper, paths, 2, count=8, start=start, conditions=conditions, policy=policy)

    task, network = make_task("Tracking", 1, {}), CompiledNetwork(shipped_policy.network)
    envs = vector("Tracking", 8, **conditions.model_dump())
    seen, info = envs.reset(seed=0)
    for expected in position_error(flown):
        np.testing.assert_allclose(info["error"], expected, atol=1e-3)
        actions = (network(seen) - task.hover) / task.authority if policy else info["expert_action"]
        seen, *_, info = envs.step(actions)


def test_the_shipped_follower_beats_holding_still_and_reads_the_phase():
    network, returns = CompiledNetwork(load_follower().network), []
    for gain in (0, 1):
        envs = vector("Escort", 8)
        (seen, info), total, right = envs.reset(seed=0), 0.0, []
        for _ in range(320):
            outputs = network(seen)
            right.append(outputs[:, 3:6].argmax(axis=1) == info["phase"])
            seen, rewards, *_, info = envs.step(gain * outputs[:, :3])
            total += rewards.mean()
        returns.append(total)
    assert returns[1] > returns[0] / 3
    assert np.mean(right) > 0.8


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda: parallel_env("Catch"), "no task 'Catch'"),
        (lambda: parallel_env("Circle", periods=3), "Did you mean 'period'"),
        (lambda: parallel_env("Surround", starts=[[0, 0, 1], [0, 0, 1.1]]), "apart"),
        (lambda: parallel_env("Surround", size=1), "outside the walls"),
        (lambda: parallel_env("Surround", target=[0, 0, 1]), "from 'target'"),
        (lambda: parallel_env("Circle").step({}), "Call `reset`"),
        (lambda: vector("Tracking", 1, wind=3), "drag"),
        (lambda: vector("Circle", 10**6), "num_envs"),
        (lambda: vector("Circle", 1).step(np.zeros((1, 2, 3))), "Call `reset`"),
        (lambda: vector("Circle", 3).step(np.zeros((2, 3, 3))), r"not \(3, 2, 3\)"),
        (lambda: vector("Tracking", 1).step([[0, 0, np.nan, 0]]), "NaN"),
        (lambda: vector("Circle", 1).reset(options={"reset_mask": [True]}), "resets itself"),
    ],
)
def test_misuse_is_named(misuse, complaint):
    with pytest.raises(InputError, match=complaint):
        misuse()


def test_without_the_extra_the_import_says_what_to_install():
    program = "import sys; sys.modules['pettingzoo'] = None; import quad_il.envs"
    assert (
        ".[rl]"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples/environments.py"))
    assert len(capsys.readouterr().out.splitlines()) == 2


def test_a_parallel_environment_takes_the_render_mode_that_libraries_pass():
    assert parallel_env("Circle", render_mode=None).possible_agents
