from itertools import pairwise

import numpy as np
import pytest

from quad_il.compute.records import to_array
from quad_il.control.rollout import fly
from quad_il.flight import shapes
from quad_il.flight.track_reference import load_track_reference
from quad_il.formats.errors import InputError


def write_track(path, time, *columns, header="t,x,y,z", decimals=6):
    table = np.column_stack(np.broadcast_arrays(time, *columns))
    np.savetxt(path, table, f"%.{decimals}f", ",", header=header, comments="")
    return path


def test_the_square_is_five_metres_at_one_metre_a_second():
    at = shapes.square().sample(np.array([0, 2, 5, 12.5, 21]))
    corners = [[0, 0, 2], [2, 0, 2], [5, 0, 2], [2.5, 5, 2], [1, 0, 2]]
    assert to_array(at.position)[:, 0] == pytest.approx(np.array(corners))
    assert to_array(at.velocity)[2, 0] == pytest.approx([0, 1, 0])


def test_the_figure_eight_follows_its_formula():
    time = np.linspace(0, 7, 30)
    position = shapes.figure_eight(period=5.5).sample(time).position
    assert position.x[:, 0] == pytest.approx(np.cos(2 * np.pi * time / 5.5), abs=1e-6)
    assert position.y[:, 0] == pytest.approx(np.sin(4 * np.pi * time / 5.5) / 2, abs=1e-6)


def test_each_derivative_of_a_random_path_is_the_slope_of_the_last(rng):
    time = np.arange(0, 5, 0.01)
    at = shapes.random_smooth(5, rng).sample(time)
    chain = [to_array(part) for part in at[:5]]
    for value, slope in [*pairwise(chain), (at.yaw, at.yaw_rate)]:
        assert np.gradient(value, time, axis=0)[1:-1] == pytest.approx(slope[1:-1], abs=0.01)
    assert at.position.z.min() >= shapes.HEIGHT


@pytest.mark.parametrize("rate", [200, 125])
@pytest.mark.parametrize("family", [shapes.random_smooth, shapes.random_corners])
def test_kernels_follow_the_reference_between_knots(paper, rng, family, rate):
    reference = family(70, rng)
    flights = fly(paper, reference, 7, count=70, rate=rate)
    exact = to_array(reference.sample(flights.time).position)
    assert np.abs(to_array(flights.samples.target) - exact).max() < 1e-4


@pytest.mark.parametrize(
    ("rate", "decimals", "noise"),
    [(100, 6, 0), (100, 2, 0), (20, 3, 0), (100, 6, 0.005), (500, 3, 0.002)],
)
def test_a_tracks_derivatives_survive_rounding_and_noise(
    tmp_path, paper, rng, rate, decimals, noise
):
    time = np.arange(0, 12, 1 / rate)
    x, y = (np.round(f(time) + rng.normal(0, noise, len(time)), decimals) for f in (np.cos, np.sin))
    reference = load_track_reference(
        write_track(tmp_path / "a.csv", 1.7e9 + time, x, y, 1.0), paper
    )
    probe = np.arange(1.5, 10.5, 0.013)
    at = reference.sample(probe)
    assert at.position.x[:, 0] == pytest.approx(np.cos(probe), abs=0.006)
    assert at.velocity.x[:, 0] == pytest.approx(-np.sin(probe), abs=0.04)
    assert np.std(at.acceleration.x[:, 0] + np.cos(probe)) < 0.15


def test_sparse_rows_hold_still_and_the_end_is_held(tmp_path, paper):
    path = write_track(
        tmp_path / "a.csv", [0, 4, 8], [0, 0, 3], 0, 1, [3, 3, -3], header="t,x,y,z,yaw"
    )
    at = load_track_reference(path, paper).sample(np.array([2.0, 8.0, 20.0]))
    assert at.position.x[:, 0] == pytest.approx([0, 3, 3], abs=1e-3)
    assert at.velocity.x[2, 0] == 0
    assert at.yaw[2, 0] == pytest.approx(2 * np.pi - 3, abs=1e-3)  # the short way round


def test_sharp_corners_are_flown(tmp_path, paper):
    time = np.arange(0, 20, 0.01)
    position = shapes.square(speed=2).sample(time).position
    reference = load_track_reference(
        write_track(tmp_path / "a.csv", time, *(p[:, 0] for p in position)), paper
    )
    assert not fly(paper, reference, 20).crash.any()


TIME = np.arange(0, 6, 0.01)


@pytest.mark.parametrize(
    ("time", "x", "z", "message"),
    [
        (
            TIME,
            20 * np.maximum(TIME - 4, 0) ** 2,
            1,
            r"from [34]\.\d+ s .* needs .* N .* has 36.9 N",
        ),
        (TIME, 0, 100 - 8 * np.maximum(TIME - 3, 0) ** 2, "faster than free fall"),
        (TIME, 0, -1, "below the ground"),
        (TIME, TIME, 0, "never leaves the ground"),
        (TIME * 1e6, 0, 1, "name the unit"),
    ],
)
def test_a_track_that_cannot_be_flown_is_refused(tmp_path, paper, time, x, z, message):
    with pytest.raises(InputError, match=message):
        load_track_reference(write_track(tmp_path / "a.csv", time, x, 0, z), paper)
