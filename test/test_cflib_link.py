"""Real cflib, with its threads, over loopback UDP."""

import threading
from contextlib import contextmanager

import pytest

pytest.importorskip("cflib")

from cflib.crazyflie import Crazyflie
from cflib.crazyflie.syncCrazyflie import SyncCrazyflie

from quad_il.flight.geometry import Vec3
from quad_il.formats.fleet import load_fleet
from quad_il.hardware.cflib_client import load_drivers
from quad_il.hardware.cflib_link import CflibLink
from quad_il.hardware.emulator.crazyflie import Build
from quad_il.hardware.emulator.faults import Fault
from quad_il.hardware.emulator.server import on_free_ports
from quad_il.hardware.outbox import Order
from quad_il.safety.link import Deck, LinkError, LinkState, SupervisorBits
from software_drones import serving, until

CLIMB = Vec3(0, 0, 0.5)


@pytest.fixture(autouse=True)
def empty_table_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("quad_il.hardware.cflib_link.table_cache", lambda: tmp_path)


@contextmanager
def linked(fleet, patience=30, **options):
    """The two links, once each has connected or failed."""
    links = [CflibLink(r.name, r.uri, patience=patience, **options) for r in fleet.robots.values()]
    try:
        until(lambda: all(link.state is not LinkState.CONNECTING for link in links))
        yield links
    finally:
        for link in links:
            link.close()
        assert all(link.wait_closed(30) for link in links)
        assert all(link.state is LinkState.CLOSED for link in links)


def test_unmodified_cflib_connects_twice_through_its_cache(tmp_path):
    load_drivers()
    with serving() as (fleet, room):
        for mark in (1.5, -2.0):
            cf = Crazyflie(rw_cache=str(tmp_path))
            with SyncCrazyflie(fleet.robots["leader"].uri, cf) as link:
                link.wait_for_params()
                assert cf.param.get_value("deck.bcFlow2") == "1"
                cf.param.set_value("kalman.initialX", mark)
                until(lambda: float(cf.param.get_value("kalman.initialX")) == mark)  # noqa: B023
                until(lambda: cf.supervisor.can_fly)  # noqa: B023
        assert room.metrics()["drones"]["leader"]["not_modelled"] == []


def test_a_flight_over_a_lossy_slow_link_ends_softly_when_it_is_closed_in_the_air():
    heard = []
    with (
        serving("all:loss=0.05", "all:delay=0.05", build=Build(brushless=True)) as (fleet, room),
        linked(fleet, on_telemetry=heard.append) as (_, link),
    ):
        assert (link.state, link.decks) == (LinkState.UP, {Deck.FLOW})
        link.write_parameters({"kalman.initialX": -1.2, "kalman.resetEstimation": 1}).result()
        until(lambda: link.telemetry.position.x == pytest.approx(-1.2, abs=0.02))
        until(lambda: SupervisorBits.CAN_FLY in link.telemetry.supervisor, lambda: link.arm(True))
        until(lambda: link.telemetry.position.z > 0.25, lambda: link.set_velocity(CLIMB))
        assert link.telemetry.velocity == pytest.approx(CLIMB, abs=0.1)
        with pytest.raises(LinkError, match="not written in flight"):
            link.write_parameters({"kalman.resetEstimation": 1}).result()
        link.close()
        until(lambda: not room.busy)
    metrics = room.metrics()
    assert metrics["hardest_touchdown_m_s"] < 0.5
    assert not metrics["locked"]
    assert not metrics["drones"]["leader"]["motors_ran"]
    assert 3.5 < heard[-1].battery <= 4.2


def test_it_connects_when_its_greeting_is_lost_or_answered_twice():
    faults = ("leader:silence,duration=0.5", "follower:delay=0.25,duration=1")
    with serving(*faults, build=Build(deck="lighthouse")) as (fleet, _), linked(fleet) as links:
        assert [link.decks for link in links] == 2 * [{Deck.LIGHTHOUSE}]
        assert [link.state for link in links] == 2 * [LinkState.UP]


def test_it_waits_for_an_emulator_that_starts_late():
    fleet = on_free_ports(load_fleet())
    link = CflibLink("leader", fleet.robots["leader"].uri, patience=30)
    until(lambda: link._link_error)
    with serving(fleet=fleet):
        until(lambda: link.state is LinkState.UP)
    until(lambda: link.state is LinkState.FAILED)
    assert "leader: the link to udp://" in link.problem


def test_a_silent_drone_and_a_closed_port_both_fail_by_the_deadline():
    with serving("all:silence") as (fleet, _), linked(fleet, patience=0.3) as links:
        assert links[1].state is LinkState.FAILED
        assert links[1].problem.startswith("follower: no answer at udp://")
    with linked(fleet, patience=0.3) as links:
        assert "quad-il emulate" in links[0].problem


def test_old_firmware_and_bad_parameters_name_the_drone_and_the_remedy():
    with serving("leader:old_firmware") as (fleet, room), linked(fleet) as (old, link):
        assert old.state is LinkState.FAILED
        assert old.problem.startswith("leader:")
        assert "supervisor.info. Update the firmware" in old.problem

        for values, message in [
            ({"stabilizer.resetEstimation": 1}, "follower: .* no parameter stabilizer.reset"),
            ({"deck.bcFlow2": 0}, "no parameter deck.bcFlow2 to write"),
            ({"kalman.initialX": 1, "stabilizer.controller": 1.5}, "uint8_t and cannot hold"),
        ]:
            with pytest.raises(LinkError, match=message):
                link.write_parameters(values).result()
        drone = room.drones["follower"]
        assert drone.firmware.parameters.values["kalman.initialX"] == 0

        drone.inject(Fault(kind="silence"))
        until(lambda: "silence" in drone.faults)
        link._patience = 0.3
        with pytest.raises(LinkError, match=r"did not confirm the parameter kalman\.initialX"):
            link.write_parameters({"kalman.initialX": 1}).result()
    assert not room.metrics()["motors_ran"]


def test_a_blocked_send_holds_up_no_caller_and_no_other_drone():
    with serving() as (fleet, room), linked(fleet) as (stuck, free):
        blocked, release, sent = threading.Event(), threading.Event(), []

        def hang(packet):  # cflib calls this with its send lock held, as when a radio is stuck
            sent.append(packet)
            blocked.set()
            release.wait()

        stuck._client.packet_sent.add_callback(hang)
        try:
            assert blocked.wait(30)

            def command_both():
                stuck.set_velocity(CLIMB)
                free.set_velocity(CLIMB)

            until(lambda: room.drones["follower"].airborne, command_both)
            assert list(stuck._outbox._waiting) == [Order.VELOCITY]
            stuck.emergency_stop()
            assert len(sent) == 1
        finally:
            release.set()
        until(lambda: SupervisorBits.LOCKED in stuck.telemetry.supervisor)
        assert not room.drones["leader"].motors_ran


def test_telemetry_returns_after_a_long_silence():
    with serving() as (fleet, room), linked(fleet) as (link, _):
        room.inject("leader", Fault(kind="silence", duration=1.2))
        end = room.time + 1.3
        until(lambda: link.telemetry.onboard > end)
        assert link.state is LinkState.UP
