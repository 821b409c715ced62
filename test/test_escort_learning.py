import numpy as np
import pytest
import torch

from escort_tools import fly, scripted_track, settled_truth
from quad_il.control.network import network_arrays
from quad_il.escort.classifier import classify_track, load_classifier
from quad_il.escort.networks import CompiledNetwork
from quad_il.escort.policy_follower import load_follower
from quad_il.escort.settings import Phase
from quad_il.evaluation.escort import escort_metrics, score_flight
from quad_il.learning.ppo import Ppo, Tuning, advantages, clipped_objective


def test_advantages_are_the_discounted_sums_of_their_definition(rng):
    rewards, values = rng.normal(size=(12, 2)), rng.normal(size=(13, 2))
    errors = rewards + 0.99 * values[1:] - values[:-1]
    expected = [sum((0.99 * 0.95) ** k * e for k, e in enumerate(errors[t:])) for t in range(12)]
    assert advantages(rewards, values) == pytest.approx(np.array(expected))


def test_the_objective_stops_rewarding_a_change_beyond_a_fifth():
    ratio, advantage = torch.tensor([[1.5, 1.5, 0.5, 0.5], [1, -1, 1, -1]])
    assert clipped_objective(ratio, advantage).tolist() == pytest.approx([1.2, -1.5, 0.5, -0.8])


def test_the_shipped_policy_is_two_layers_of_256_and_compiles_to_the_same_function(rng):
    network = load_follower().network
    assert network.widths[1:] == [256, 256, 6]
    values = rng.normal(size=(70, network.widths[0]))
    inputs = values * network.input_scaling.scale + network.input_scaling.mean
    for weight, bias in network.layers[:-1]:
        values = np.tanh(values @ weight.T + bias)
    expected = values @ network.layers[-1].weight.T + network.layers[-1].bias
    assert CompiledNetwork(network)(inputs) == pytest.approx(expected, abs=2e-3)


def test_ppo_repeats_from_a_seed():
    runs = [Ppo(seed, Tuning(flights=4)) for seed in (1, 1, 2)]
    returns = [[report.mean_return for report in run.train(1)] for run in runs]
    same, again, _ = (network_arrays(run.network) for run in runs)
    assert returns[0] == returns[1] != returns[2]
    assert all(np.array_equal(same[name], again[name]) for name in same)


def test_a_short_training_of_the_follower_teaches_both_heads(quad_il, tmp_path):
    quad_il("train", "follower", "--iterations", 20, "--out", "run")
    logs, settings = fly(follower=str(tmp_path / "run"), tier="thesis", episodes=50)
    metrics = escort_metrics([score_flight(log, settings, True) for log in logs], settings)
    assert metrics["slot_rmse_m"] < 0.5  # a follower that holds still scores over 1 m
    assert metrics["accuracy"] > 0.95


def test_a_short_training_of_the_classifier_reads_a_track_from_elsewhere(quad_il, tmp_path):
    quad_il("train", "classifier", "--flights", 200, "--updates", 150, "--out", "run")
    track = scripted_track(50, 0.003)
    read = Phase.spell(classify_track(load_classifier(tmp_path / "run"), track).phase)
    truth = settled_truth(track.time)
    assert np.mean((read == truth)[truth != ""]) > 0.9
