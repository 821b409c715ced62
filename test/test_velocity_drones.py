import numpy as np
import pytest

from quad_il.control.velocity_drones import Command, VelocityDrones, heading
from quad_il.flight.airframe import load_airframe
from quad_il.flight.telemetry import Measurement, Sensing, Telemetry
from quad_il.safety.reckoning import Reckoning


def crazyflie(name="crazyflie21plus", height=0.0):
    return VelocityDrones(load_airframe(name), np.array([1.0, 2.0, height]))


@pytest.mark.parametrize("name", ["crazyflie21", "crazyflie21plus", "crazyflie21_brushless"])
def test_it_rests_then_flies_the_commanded_world_velocity_while_it_turns(name):
    drone = crazyflie(name)
    drone.step(Command((1, 0, 1), motors_on=False), 1.0)
    assert drone.motion[:6] == pytest.approx([1, 2, 0, 0, 0, 0])
    drone.step(Command((0, 0, 0.5)), 2.0)
    drone.step(Command((0.6, -0.3, 0.1), yaw_rate=0.5), 4.0)
    assert drone.motion[3:6] == pytest.approx([0.6, -0.3, 0.1], abs=0.01)
    assert heading(drone.motion) == pytest.approx(2.0, abs=0.05)


def test_with_its_motors_off_it_falls_freely():
    drone = crazyflie(height=1.0)
    drone.step(Command((0, 0, 0), motors_on=False), 1.0)
    assert drone.impact == pytest.approx(np.sqrt(2 * 9.81), rel=0.02)


def test_telemetry_has_the_delay_noise_and_loss_that_it_is_given(rng):
    telemetry = Telemetry(Sensing(noise=(0.01, 0.01), delay=(0.07, 0.07), loss=0.2), (2000,), rng)
    ones = np.ones((2000, 3))
    for now in np.arange(30) * 0.05:
        news = telemetry.measure(
            now, ones * np.sin(3 * now), ones * 3 * np.cos(3 * now), ones[:, 0]
        )
    error = news.position - np.sin(3 * news.stamp)[:, None]
    assert error.std() == pytest.approx(0.01, rel=0.05)
    assert abs(error.mean()) < 0.001
    assert np.isclose(news.stamp, now - 0.07).mean() == pytest.approx(0.8, abs=0.03)


def test_reckoning_follows_a_turn_that_is_commanded_during_a_dropout():
    drone, reckoning = crazyflie(), Reckoning(np.zeros((1, 3)))
    command, news = np.zeros(3), Measurement(np.nan, np.zeros(3))
    for now in np.arange(91) * 0.05:
        if now < 4:
            news = Measurement(now, drone.motion[:3])
        reckoning.update(now, news, command)
        true = drone.motion[:3]
        command = np.array([0.6, 0, 0.2] if now < 4 else [0, 0.6, 0.2])
        drone.step(Command(command), 0.05)
    extrapolated = news.position + np.array([0.6, 0, 0.2]) * (now - news.stamp)
    assert np.linalg.norm(extrapolated - true) > 0.2
    assert reckoning.estimates["position"][0] == pytest.approx(true, abs=0.03)
