import csv
import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from quad_il.formats.errors import InputError
from quad_il.formats.settings import SHIPPED
from quad_il.learning.recipe import load_recipe
from quad_il.learning.sweep import workers
from quad_il.learning.sweep.dispatch import Score, Standing, dispatch, read_standing
from quad_il.learning.sweep.grid import load_grid
from quad_il.learning.sweep.table import estimate, save_table, tabulate

SMALL = "vary: {rounds: [4], flights: [64], updates: [60]}\n"
KILLED_IN_ITS_FOURTH_JOB = """
import itertools, os, signal, distributed

class Killer(distributed.WorkerPlugin):
    jobs = itertools.count(1)

    def transition(self, key, start, finish, **_):
        if finish == "executing" and next(self.jobs) == 4:
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(Killer())
"""


def grid_file(folder, text):
    (folder / "grid.yaml").write_text(text)
    return folder / "grid.yaml"


def policies(folder):
    found = folder.glob("*/seed_[01]/policy.safetensors")
    return {path.parent.name: path.read_bytes() for path in found}


@contextmanager
def running(*words, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, words)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """Two seeds, each trained in one go."""
    folder = tmp_path_factory.mktemp("unbroken")
    runs = load_grid(grid_file(folder, f"seeds: 2\n{SMALL}")).runs(folder)
    with workers.local_workers(1) as executor:
        assert all(news.standing.score for news in dispatch(runs, executor, 1e9))
    return policies(folder)


def test_a_grid_is_the_product_of_its_axes_and_finds_files_beside_itself(tmp_path):
    (tmp_path / "mine.yaml").write_text((SHIPPED / "airframes/crazyflie21.yaml").read_text())
    text = "Seeds: [3, 7]\nairframes: [paper, mine.yaml]\nrecipes: agile\nvary: {rounds: [2, 3]}"
    runs = load_grid(grid_file(tmp_path, text)).runs(tmp_path)
    assert len({run.folder for run in runs}) == 8
    assert str(runs[-1]) == "mine.yaml, agile, 3, seed 7"
    assert runs[-1].config.recipe == load_recipe("agile").model_copy(update={"rounds": 3})
    assert runs[-1].config.airframe.mass < 0.05


def test_an_edited_airframe_is_never_given_the_old_ones_results(tmp_path):
    grid, folders = grid_file(tmp_path, "seeds: 1\nairframes: mine.yaml"), set()
    for ending in ("", "\n# a remark\n", "\nrotor_inertia: 1.0e-8\n"):
        source = (SHIPPED / "airframes/crazyflie21.yaml").read_text()
        kept = [line for line in source.splitlines() if not line.startswith("rotor_inertia")]
        (tmp_path / "mine.yaml").write_text("\n".join(kept) + ending)
        folders.add(load_grid(grid).runs(tmp_path)[0].folder)
    assert len(folders) == 2


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("recipes: [fast]", "'seeds' is missing"),
        ("seeds: 0", "a count from 1"),
        ("seeds: [1, 1]", "listed twice"),
        ("seeds: [1, true]", "'seeds.2'"),
        ("seeds: 2\nrecipe: [fast]", "Did you mean 'recipes'"),
        ("seeds: 2\nairframes: [papr]", "papr' is neither a file"),
        ("seeds: 2\nairframes: []", "'airframes'"),
        ("seeds: 2\nrecipes: [fast, Fast]", "train the same"),
        ("seeds: 2\nvary: {round: [1]}", "Did you mean 'rounds'"),
        ("seeds: 2\nvary: {rounds: [1, 0]}", "'rounds' is 0"),
        ("seeds: 6000\nvary: {rounds: [1, 2]}", "over the limit"),
    ],
)
def test_a_bad_grid_is_refused_with_its_cause(tmp_path, text, complaint):
    with pytest.raises(InputError, match=rf"grid\.yaml.*{complaint}"):
        load_grid(grid_file(tmp_path, text))


def test_the_interval_is_students(rng):
    values = rng.normal(3, 1, 5).tolist()
    mean, margin = estimate(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    np.testing.assert_allclose([mean - margin, mean + margin], expected)
    assert [estimate(few).show(".1f") for few in ([], [2.0])] == ["-", "2.0"]


def test_the_table_counts_what_went_wrong_and_keeps_names_as_text(tmp_path):
    name = "=1+1,|<b>.yaml"
    (tmp_path / name).write_text((SHIPPED / "airframes/paper.yaml").read_text())
    runs = load_grid(grid_file(tmp_path, f"seeds: 5\nairframes: ['{name}']")).runs(tmp_path)
    flown = [(0.01, 0), (0.03, 2), (None, 64)]
    scores = [Score(rmse_m=e, expert_rmse_m=0.04, crashes=n, flights=64) for e, n in flown]
    standings = [*(Standing(score=s) for s in scores), Standing(failure="diverged"), Standing()]
    table = save_table(tmp_path, tabulate(runs, standings))
    for part in (r"=1+1,\|\<b>.yaml", "3/5 (1 failed)", "20.0 ± 127.1", "66/192"):
        assert part in table
    (row,) = csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines())
    assert (row["airframe"], float(row["over_expert"])) == (f"'{name}", 0.5)


def test_a_run_that_cannot_be_trained_fails_alone_and_for_good(tmp_path):
    sluggish = (SHIPPED / "airframes/paper.yaml").read_text().split("\ninertia")
    (tmp_path / "heavy.yaml").write_text(
        f"{sluggish[0]}\ninertia: [900, 900, 900]\n{sluggish[1].partition(chr(10))[2]}"
    )
    text = "seeds: 1\nairframes: [heavy.yaml, paper]\nvary: {rounds: [1], updates: [5]}"
    runs = load_grid(grid_file(tmp_path, text)).runs(tmp_path)
    with ThreadPoolExecutor(1) as executor:
        list(dispatch(runs, executor, 0))
    bad, good = map(read_standing, runs)
    assert "cannot fly this airframe" in bad.failure
    assert bad.is_over
    assert good.score


def test_runs_whose_workers_are_gone_stay_due(tmp_path):
    runs = load_grid(grid_file(tmp_path, "seeds: 2")).runs(tmp_path)
    executor = ThreadPoolExecutor(1)
    executor.shutdown()
    assert [bool(news.mishap) for news in dispatch(runs, executor, 0)] == [True, True]
    assert not any(read_standing(run).is_over for run in runs)


def test_an_interrupted_sweep_resumes_and_grows_without_repeating_work(tmp_path, quad_il, unbroken):
    grid, out = grid_file(tmp_path, f"seeds: [0, 5, 6, 7, 8, 9]\n{SMALL}"), tmp_path / "out"
    words = ("sweep", grid, "--workers", 1, "--save-every", 0)
    with running("quad_il", *words, "--out", out, stderr=subprocess.PIPE, text=True) as sweep:
        while not any(out.glob("*/seed_0/metrics.json")):
            assert sweep.poll() is None
            time.sleep(0.01)
        sweep.send_signal(signal.SIGINT)
        assert sweep.wait() == 130
        assert "Traceback" not in sweep.stderr.read()
    saved = {path: path.stat().st_mtime_ns for path in out.rglob("round_000.safetensors")}
    assert saved

    grid_file(tmp_path, f"seeds: 2\n{SMALL}")
    result = quad_il(*words, "--resume", out, "--json")
    assert (result["runs"], result["unfinished"], result["table"][0]["trained"]) == (2, 0, 2)
    assert policies(out) == unbroken
    assert saved == {path: path.stat().st_mtime_ns for path in saved}
    assert "0 of 2 runs to train" in quad_il(*words, "--resume", out).stderr


def test_a_cluster_gives_the_same_policies_though_a_worker_is_killed(tmp_path, unbroken):
    distributed = pytest.importorskip("distributed")
    grid, out = grid_file(tmp_path, f"seeds: 2\n{SMALL}"), tmp_path / "out"
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, processes=True, **loopback) as cluster:
        address = cluster.scheduler_address
        worker = ("dask", "worker", address, "--no-nanny", "--nthreads", 1, "--no-dashboard")
        worker += ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
        worker += ("--local-directory", tmp_path)
        command = ("quad_il", "sweep", grid, "--scheduler", address, "--save-every", 0)
        with running(*command, "--out", out) as sweep:
            with running(*worker, "--preload", KILLED_IN_ITS_FOURTH_JOB) as doomed:
                assert doomed.wait() == -signal.SIGKILL
            with running(*worker):
                assert sweep.wait() == 0
    assert policies(out) == unbroken
    assert json.loads((out / "metrics.json").read_text())["table"][0]["trained"] == 2


def test_bad_options_leave_nothing_behind(tmp_path, quad_il):
    grid = grid_file(tmp_path, "seeds: 1")
    assert "holds no sweep" in quad_il("sweep", grid, "--resume", tmp_path, status=2).stderr
    assert "--workers" in quad_il("sweep", grid, "--workers", 1, "--scheduler", "", status=2).stderr
    assert list(tmp_path.iterdir()) == [grid]


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=address), workers.cluster_workers(address):
            pass


def test_the_example_grid_is_valid():
    assert len(load_grid(Path(__file__).parents[1] / "examples/sweep.yaml").cells) == 4
