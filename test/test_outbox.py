"""The order of commands, and what they do to a drone on a simulated clock."""

import math

import pytest

pytest.importorskip("cflib")

from quad_il.flight.geometry import Vec3
from quad_il.formats.fleet import load_fleet
from quad_il.hardware.emulator.faults import Fault
from quad_il.hardware.emulator.room import Room
from quad_il.hardware.outbox import Order
from quad_il.safety.link import LinkState, SupervisorBits
from simulated_link import SimulatedLinks

HOVER = Vec3(0, 0, 0)
NOTICE_HEADER = 0x7D  # port 7, channel 1


def stream(links, seconds, velocity):
    for _ in range(round(seconds / 0.02)):
        links["leader"].set_velocity(velocity)
        links.advance(0.02)


def flying(seed=0, height=1):
    links = SimulatedLinks(Room.of([load_fleet().robots["leader"]], seed=seed))
    links.advance(0.5)
    stream(links, 2 * height, Vec3(0, 0, 0.5))
    stream(links, 1, HOVER)
    return links, links["leader"]


@pytest.mark.parametrize(
    ("calls", "sent"),
    [
        ("velocity arm velocity", "ARM VELOCITY"),
        ("arm velocity stop notify", "STOP ARM NOTIFY_STOP"),
        ("arm velocity emergency velocity land", "EMERGENCY_STOP"),
        ("velocity land", "LAND"),
        ("land notify", "LAND"),
        ("land stop", "STOP"),
        ("notify velocity", "VELOCITY"),
    ],
)
def test_what_goes_out_after_a_stall(calls, sent):
    links, link = flying()
    actions = {
        "velocity": lambda: link.set_velocity(HOVER),
        "arm": lambda: link.arm(True),
        "stop": link.stop,
        "notify": link.notify_stop,
        "land": lambda: link.land(0, 3),
        "emergency": link.emergency_stop,
    }
    link.blocked, link.sent = True, []
    for call in calls.split():
        actions[call]()
    link.blocked = False
    links.advance(0.01)
    assert [command.order.name for _, command in link.sent] == sent.split()


@pytest.mark.parametrize("speed", [math.nan, math.inf, 1e300, 50])
def test_an_impossible_velocity_becomes_a_hover(speed, caplog):
    links, link = flying()
    stream(links, 1, Vec3(speed, 0, 0))
    assert link.drone.truth.velocity == pytest.approx([0, 0, 0], abs=0.03)
    assert caplog.text.count("leader: hovering") == 1


def test_an_emergency_stop_is_repeated_through_a_silence_until_it_shows():
    links, link = flying()
    link.drone.inject(Fault(kind="silence", duration=0.8))
    links.advance(0.01)
    link.emergency_stop()
    links.advance(0.9)
    assert SupervisorBits.LOCKED in link.telemetry.supervisor
    link.sent.clear()
    links.advance(1)
    assert link.sent == []


def test_telemetry_returns_after_the_firmware_has_erased_its_log():
    links, link = flying()
    link.drone.inject(Fault(kind="silence", duration=1.3))
    stream(links, 3, HOVER)
    assert links.room.time - link.telemetry.received < 0.03


@pytest.mark.parametrize(("seed", "height"), list(enumerate([0.1, 0.2, 0.4, 0.7, 1, 1.5, 2.5])))
def test_closing_in_flight_lands_softly_over_a_bad_link(seed, height):
    links, link = flying(seed, height)
    link.drone.inject(Fault(kind="loss", value=0.3))
    link.drone.inject(Fault(kind="delay", value=0.05))
    stream(links, 0.5, Vec3(0.3, 0, 0))
    link.close()
    stream(links, 0.6, Vec3(0, 0, 1))  # too late: it would cancel the landing
    assert link.state is LinkState.CLOSED
    links.advance(15)
    assert not links.room.busy
    assert links.room.metrics()["hardest_touchdown_m_s"] < 0.5
    assert SupervisorBits.LOCKED not in link.drone.supervisor


def test_a_landing_survives_the_loss_of_its_first_notices(monkeypatch):
    links, link = flying()
    receive, until = link.drone.receive, links.room.time + 0.3

    def lose_notices(packet):
        if packet[0] != NOTICE_HEADER or links.room.time > until:
            receive(packet)

    monkeypatch.setattr(link.drone, "receive", lose_notices)
    link.land(-0.1, 5)
    links.advance(8)
    assert link.drone.touchdown_speeds[0] < 0.5


def test_closing_after_a_stop_leaves_the_drone_unlocked_and_still():
    links, link = flying()
    stream(links, 4, Vec3(0, 0, -0.3))
    link.stop()
    link.close()
    links.advance(3)
    assert not link.drone.supervisor & (SupervisorBits.LOCKED | SupervisorBits.FLYING)
    assert Order.LAND not in [command.order for _, command in link.sent]
