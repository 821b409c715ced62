import json
import signal
import subprocess
import sys

import pytest

from quad_il.control.policy import load_policy
from quad_il.formats.settings import write_yaml
from quad_il.learning.dagger import Dagger, Validation
from quad_il.learning.recipe import load_recipe
from quad_il.learning.training_run import TrainingRun

TINY = load_recipe("fast").model_copy(update={"rounds": 3, "flights": 16, "updates": 20})


def train(folder, airframe, rounds, seed=0, recipe=TINY):
    folder.mkdir(exist_ok=True)
    run = TrainingRun(Dagger(airframe, recipe, seed=seed), folder)
    run.resume()
    while run.dagger.rounds_done < rounds:
        list(run.run_round())
    return run


def test_the_default_command_learns_to_fly_the_square(quad_il, tmp_path):
    metrics = quad_il("train", "controller", "--seed", 7, "--out", "run", "--json")
    assert metrics["f"] < min(0.02, metrics["f_constant_hover"] / 5)
    assert metrics["settled_rmse_m"] < 1.03 * metrics["expert_settled_rmse_m"]
    history = metrics["training"]["history"]
    assert history[-1]["f"] < history[0]["f"] / 2
    assert [row["beta"] for row in history[:3]] == [1, 0.5, 0.25]
    assert history[-1]["samples"] > 5 * history[0]["samples"]
    for figure in ("learning_curves", "flights_by_round", "expert_vs_network"):
        assert (tmp_path / "run" / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
    again = quad_il("fly", "--controller", "run/policy.safetensors", "--json")
    assert again["f"] == metrics["f"]


def test_the_seed_fixes_the_result_even_across_a_resume(tmp_path, paper):
    whole = train(tmp_path / "whole", paper, 3)
    train(tmp_path / "parts", paper, 2)
    resumed = train(tmp_path / "parts", paper, 3)
    other = train(tmp_path / "other", paper, 3, seed=1)
    assert resumed.history == whole.history
    assert resumed.policy_path.read_bytes() == whole.policy_path.read_bytes()
    assert other.checkpoint_path(2).read_bytes() != whole.checkpoint_path(2).read_bytes()


def test_the_best_round_is_kept_rather_than_the_last(tmp_path, paper):
    recipe = TINY.model_copy(update={"updates": 100, "final_learning_rate": 0.9, "flights": 128})
    run = train(tmp_path, paper, 3, recipe=recipe)  # the rising rate spoils the later rounds
    assert run.best == min(run.history, key=lambda row: row.rank) != run.history[-1]
    assert run.policy_path.read_bytes() == run.checkpoint_path(run.best.round).read_bytes()


def test_a_crash_outweighs_a_small_f():
    flies = Validation(0, 0, 1, 1, 0, f=0.5, rmse_m=0, crashes=0)
    assert flies.rank < flies._replace(f=0.01, crashes=1).rank
    assert flies.rank < flies._replace(f=float("nan")).rank


def test_the_paper_recipe_stops_and_resumes(quad_il, tmp_path):
    write_yaml(
        tmp_path / "short.yaml", load_recipe("paper").model_dump(mode="json") | {"epochs": 1}
    )
    start = ["train", "controller", "--recipe", "short.yaml", "--rounds", "1", "--out", "run"]
    # So little training may well crash, which is reported as status 1.
    for words in (start, ["train", "controller", "--resume", "run", "--rounds", "2"]):
        assert (
            subprocess.run([sys.executable, "-m", "quad_il", *words], cwd=tmp_path).returncode < 2
        )
    history = json.loads((tmp_path / "run" / "metrics.json").read_text())["training"]["history"]
    assert [(row["samples"], row["beta"]) for row in history] == [(7500, 1), (15_000, 0.9)]
    refusal = quad_il("train", "controller", "--resume", "run", "--seed", 5, status=2)
    assert "another seed" in refusal.stderr


def test_ctrl_c_keeps_the_best_policy_so_far(tmp_path):
    write_yaml(tmp_path / "long.yaml", TINY.model_dump(mode="json") | {"rounds": 1000})
    command = [sys.executable, "-m", "quad_il", "train", "controller", "--recipe", "long.yaml"]
    with subprocess.Popen(
        [*command, "--out", "run"], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as run:
        next(line for line in run.stderr if line.startswith("round 2/"))
        run.send_signal(signal.SIGINT)
        rest = run.stderr.read()
    assert run.returncode == 130
    assert "--resume" in rest
    assert "Traceback" not in rest
    assert load_policy(tmp_path / "run").rate == 200


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_an_unusable_device_is_refused_before_anything_is_written(quad_il, tmp_path, device):
    assert device in quad_il("train", "controller", "--device", device, status=2).stderr
    assert not list(tmp_path.iterdir())
