import numpy as np
import pytest

from escort_tools import fly, written
from quad_il.escort.mission import plan_mission
from quad_il.escort.networks import CompiledNetwork, save_network
from quad_il.escort.policy_follower import PolicyFollower, load_follower
from quad_il.escort.task import EPISODE_TICKS, FollowerTask
from quad_il.escort.teammates import mates, team_feature_names, team_features
from quad_il.escort.world import World
from quad_il.evaluation.escort import escort_metrics, score_flight
from quad_il.formats.errors import InputError
from quad_il.learning.ppo import Ppo, Tuning


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The files of a policy for two, before and after a short training."""
    ppo = Ppo(0, Tuning(team_rows=32), followers=2)
    before = save_network(tmp_path_factory.mktemp("before"), ppo.network, ppo.description)
    list(ppo.train(20))
    after = save_network(tmp_path_factory.mktemp("after"), ppo.network, ppo.description)
    return str(before), str(after)


def test_mates_are_counted_anticlockwise():
    square = np.array([[1, -1, 1j, -1j]])
    assert mates(square)[0].tolist() == [[2, 1, 3], [3, 0, 2], [1, 3, 0], [0, 2, 1]]
    values = team_features(square, np.array([[1.0]]))[0, 2]
    seen = dict(zip(team_feature_names(4), values, strict=True))
    expected = {"rank": 1, "mate_1_bearing": 0, "mate_1_out": -1, "mate_1_around": 1}
    assert {name: seen[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("count", [2, 5, 8])
def test_a_follower_sees_the_same_whatever_its_name_and_the_compass(rng, count):
    offsets, velocity = np.split(rng.normal(size=(20, count + 1, 2)) @ [1, 1j], [count], axis=1)
    order, turn = rng.permutation(count), np.exp(2j)
    changed = team_features(offsets[:, order] * turn, velocity * turn)
    np.testing.assert_allclose(changed, team_features(offsets, velocity)[:, order], atol=1e-5)


def test_the_critic_sees_every_followers_true_miss(rng):
    task = FollowerTask(2, rng, followers=3)
    task.reset()
    for _ in range(100):
        seen = task.step(rng.normal(0, 0.5, (6, 3)))[0]
    misses = seen.miss.astype(np.float32).reshape(2, 3)
    assert len(np.unique(misses)) == 6
    for row, truth in enumerate(seen.truth):
        assert np.isin(misses[row // 3], truth).all()


def test_a_short_training_brings_a_team_nearer_its_places(pair):
    costs = []
    for policy in pair:
        network = CompiledNetwork(load_follower(policy).network)
        task = FollowerTask(16, np.random.default_rng(9), followers=2)
        seen, cost = task.reset(), 0.0
        for _ in range(EPISODE_TICKS):
            seen, rewards, _ = task.step(network(seen.features)[:, :3])
            cost -= rewards.mean()
        costs.append(cost)
    assert costs[1] < 0.75 * costs[0]


def test_a_trained_team_reads_the_phase_and_lands(pair):
    logs, settings = fly(follower=pair[1], followers=2, tier="thesis", episodes=20)
    metrics = escort_metrics([score_flight(log, settings, True) for log in logs], settings)
    assert metrics["accuracy"] > 0.9
    assert (metrics["descents_in_time"], metrics["aborted"]) == (20, None)


def test_each_follower_decides_alone_as_it_does_in_the_batch(pair, rng):
    mission = plan_mission(rng, follower=pair[1], followers=2)
    world = World(mission.plans, mission.tier, mission.settings, rng)
    policy = load_follower(pair[1])
    team, *members = (PolicyFollower(policy, mission.settings, member=m) for m in (None, 0, 1))
    for _ in range(150):
        news = world.now, world.sensed.of(0), world.team
        request = team.step(*news).request
        alone = [member.step(*news).request.velocity[0] for member in members]
        np.testing.assert_allclose(alone, request.velocity, atol=1e-5)
        world.step(request)
    assert (world.motion[0, :, 2] > 0.3).all()


def test_a_team_flies_as_nodes(pair, quad_il, ros_domain):
    words = ("followers:=2", f"follower:={pair[1]}", "lockstep:=true")
    metrics = quad_il("run", "escort_sim", *words, "--json")
    assert metrics["ending"] == "completed"
    assert metrics["min_separation_m"] > 0.3


def test_a_team_policy_refuses_what_it_was_not_trained_for(pair, rng, tmp_path):
    with pytest.raises(InputError, match="a team of 2, not 3"):
        plan_mission(rng, follower=pair[1], followers=3)
    with pytest.raises(InputError, match="phase head"):
        plan_mission(rng, classifier=f"ppo:{pair[1]}", followers=2)
    for change in ("spacing: 0.6", "formation: line"):
        settings = written(tmp_path, "settings.yaml", change)
        with pytest.raises(InputError, match="only the formation"):
            plan_mission(rng, follower=pair[1], followers=2, settings_file=settings)
