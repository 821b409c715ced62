import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airframes import sane_airframe
from quad_il.compute.records import to_array
from quad_il.control.rollout import fly
from quad_il.evaluation.tracking import imitation_error, position_error, tracking_metrics
from quad_il.flight import shapes
from quad_il.flight.airframe import load_airframe
from quad_il.flight.conditions import Conditions
from quad_il.flight.crashes import Crash
from quad_il.flight.geometry import euler_angles
from quad_il.flight.sensors import Sensors
from quad_il.flight.starts import perturbed_start
from quad_il.formats.errors import InputError
from quad_il.formats.settings import shipped_names

HOLD = shapes.circle(radius=0)


@pytest.mark.parametrize("name", shipped_names("airframes"))
def test_the_expert_tracks_the_square(name):
    airframe = load_airframe(name)
    metrics = tracking_metrics(fly(airframe, shapes.square(), 50), airframe)
    assert metrics["settled_from_s"] == 12.5
    assert metrics["settled_rmse_m"] < 0.2
    assert not metrics["crashed"]


@given(st.integers(0, 10_000))
def test_any_sane_airframe_settles_from_perturbed_starts_with_noise_and_delay(seed):
    rng = np.random.default_rng(seed)
    airframe = sane_airframe(rng)
    start = perturbed_start(airframe.body, HOLD, 64, rng)
    conditions = Conditions(noise=1, delay=0.02)
    flights = fly(airframe, HOLD, 12, count=64, start=start, conditions=conditions, log_every=100)
    assert not flights.crash.any()
    assert position_error(flights)[-1].max() < 0.03
    assert euler_angles(flights.samples.state.attitude)[2].cos[-1].min() > np.cos(0.05)


def test_the_expert_reacts_exactly_one_delay_late(paper):
    def commands(delay):
        start = perturbed_start(paper.body, HOLD, 1, np.random.default_rng(1), size=0.1)
        flights = fly(paper, HOLD, 0.2, start=start, conditions=Conditions(delay=delay))
        return flights.samples.command.thrust[:, 0]

    prompt, late = commands(0), commands(0.05)
    assert np.ptp(late[:11]) == 0
    assert late[11] == prompt[1] != prompt[0]


def test_noise_has_the_stated_size(rng):
    noise = Sensors(1, Conditions(noise=2), 200, rng).draw_noise(steps=300, count=64)
    stated = 2 * np.repeat([0.002, 0.01, np.radians(0.2), 0.01], 3)
    assert noise.std(axis=(0, 1, 3)) == pytest.approx(stated, rel=0.03)


def test_wind_pushes_downwind_and_needs_drag(paper):
    flights = fly(paper, HOLD, 10, conditions=Conditions(wind=3, drag=0.3))
    assert 0.1 < flights.samples.state.position.x[-1, 0] < 0.3
    with pytest.raises(InputError, match="wind acts through drag"):
        fly(paper, HOLD, 1, conditions=Conditions(wind=3))


def test_a_flight_ends_at_its_crash(paper):
    flight = fly(paper, shapes.square(), 50, conditions=Conditions(delay=0.5)).drone(0)
    assert flight.crash[0] != Crash.NONE
    assert flight.time[-1] == flight.end_time[0] < 20
    assert np.isfinite(to_array(flight.samples)).all()


def test_f_is_the_mean_of_four_rmses():
    errors = np.array([[3.0, 1, 0, -2], [-4, 1, 0, 2]])
    assert imitation_error(errors, np.zeros(4)) == pytest.approx((12.5**0.5 + 1 + 0 + 2) / 4)
