import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from escort_tools import NANOBENCH, UNIX_TIME, nanobench_stages, scripted_track, settled_truth
from quad_il.escort.classifier import PhaseClassifier, classify_track, load_classifier
from quad_il.escort.history import History
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.flight.telemetry import Measurement
from quad_il.formats.tracks import Track, read_track


@pytest.fixture(scope="module")
def network():
    return load_classifier()


def settled_accuracy(network, track):
    truth, read = settled_truth(track.time), Phase.spell(classify_track(network, track).phase)
    return np.mean((read == truth)[truth != ""])


@pytest.mark.parametrize("noise", [0, 0.001, 0.005])
@pytest.mark.parametrize("rate", [10, 20, 33, 100, 200])
def test_it_reads_a_track_at_any_rate(network, rate, noise):
    assert settled_accuracy(network, scripted_track(rate, noise)) >= 0.98


def test_it_reads_through_loss_and_short_gaps(network, rng):
    track = scripted_track(50, 0.003)
    kept = (rng.random(len(track.time)) > 0.3) & (track.time % 3 < 2.7)
    assert settled_accuracy(network, Track(track.time[kept], track.position[kept], None)) >= 0.97


@settings(max_examples=15)
@given(st.floats(-np.pi, np.pi), st.floats(-500, 500), st.integers(30, 399))
def test_a_reading_depends_on_neither_place_course_clock_nor_future(network, turn, shift, rows):
    track = scripted_track(20, 0.003)
    place = (track.position[:rows, :2] @ [1, 1j]) * np.exp(1j * turn) + shift
    moved = np.column_stack([place.real, place.imag, track.position[:rows, 2]])
    confidence = classify_track(network, Track(track.time[:rows] + UNIX_TIME, moved, None))[1]
    assert confidence[10:] == pytest.approx(classify_track(network, track)[1][10:rows], abs=0.01)


def test_ticks_give_what_a_file_does_and_no_data_when_short_or_stale(network):
    track, classifier = scripted_track(100, 0.002), PhaseClassifier(network, EscortSettings())
    from_file = classify_track(network, track)
    assert (from_file.phase[:40] == Phase.NO_DATA).all()
    for row, (now, position) in enumerate(zip(track.time, track.position, strict=True)):
        classifier.observe(now, Measurement(now, (np.nan, 0, 0)))
        classifier.observe(now, Measurement(now + 1e6, (0, 0, 0)))
        classifier.observe(now, Measurement(now, position))
        classifier.observe(now, Measurement(now - 1, (0, 0, 0)))
        if row % 5 == 0:
            phase, confidence, *_ = classifier.step(now)
            assert phase == from_file.phase[row]
            assert confidence == pytest.approx(from_file.confidence[row], abs=1e-5)
    assert classifier.step(now + 0.3).phase == Phase.LAND
    assert classifier.step(now + 1)[:2] == (Phase.NO_DATA, 0)
    assert classifier.step(now + 2, Measurement(now + 2, position)).phase == Phase.NO_DATA


def test_the_fitted_motion_is_that_of_a_parabola_predicted_to_the_present(rng):
    history, times = History(0.7), np.cumsum(rng.uniform(0.05, 0.12, 40))
    for t in times:
        history.update(t + 0.1, Measurement(t, (0.2 * t * t, -0.5 * t, 1 + 0.3 * t)))
    now, motion = times[-1] + 0.1, history.motions[0]
    assert motion["place"] == pytest.approx(0.2 * now**2 - 0.5j * now)
    assert motion["velocity"] == pytest.approx(0.4 * now - 0.5j)
    assert (motion["height"], motion["climb"]) == pytest.approx((1 + 0.3 * now, 0.3))


@pytest.mark.skipif(not NANOBENCH, reason="the NanoBench flights are not beside the repository")
@pytest.mark.parametrize("every", [1, 5, 10])
def test_real_flights_read_as_landing_in_their_descent_and_never_in_cruise(network, every):
    for path in NANOBENCH:
        track = read_track(path)
        cruise, descent = (mask[::every] for mask in nanobench_stages(path))
        thinned = Track(track.time[::every], track.position[::every], None)
        lands = classify_track(network, thinned).phase == Phase.LAND
        assert not lands[cruise].any()
        assert lands[descent].mean() > 0.9
