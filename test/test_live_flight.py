import numpy as np

from quad_il.compute.records import zeros
from quad_il.control.live_flight import LiveFlight
from quad_il.flight.conditions import Conditions
from quad_il.flight.geometry import ORIGIN, Vec3
from quad_il.flight.references import Setpoint
from quad_il.flight.rotors import Wrench


def test_a_long_flight_keeps_every_step_with_the_labels_that_came_late(paper):
    steps, late = 25_000, 300
    start = zeros(Setpoint)._replace(position=Vec3(0.0, 0.0, 2.0))
    flight = LiveFlight(paper.body, start, Conditions(), 2000, seed=0)
    for step in range(steps):
        flight.note_label(step - late, Wrench(step - late, ORIGIN))
        flight.fly(Wrench(paper.weight, ORIGIN))
    labels = flight.flown().samples.label.thrust[:, 0]
    assert np.array_equal(labels[:-late], np.arange(steps - late))
    assert np.isnan(labels[-late:]).all()
