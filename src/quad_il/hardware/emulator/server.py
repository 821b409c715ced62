"""A room of software Crazyflies on the wall clock, each behind a loopback UDP port."""

import math
import selectors
import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from quad_il.formats.errors import InputError
from quad_il.formats.fleet import LOOPBACK, Fleet, Robot
from quad_il.hardware.emulator.body import TICK
from quad_il.hardware.emulator.room import Room
from quad_il.hardware.emulator.wire import MAX_PACKET

# After a stall of this process the drones catch up by no more than this, which is less than the
# firmware's patience with setpoints: a busy computer must not pass for a dead ground station.
_MAX_CATCH_UP = 0.4  # s
_FAREWELL = 0.5  # s for which clients can still see that the last flight has ended


def software_robots(fleet: Fleet) -> list[Robot]:
    robots = [robot for robot in fleet.robots.values() if robot.address.loopback_port]
    if not robots:
        raise InputError(
            f"{fleet.source}: no enabled robot is a software Crazyflie. Give each one that should "
            f"be a 'uri' of its own, such as udp://{LOOPBACK}:19850."
        )
    return robots


def on_free_ports(fleet: Fleet) -> Fleet:
    """The same fleet with every drone replaced by a software one, on ports that are free now."""
    with ExitStack() as sockets:
        robots = {
            name: {"uri": f"udp://{LOOPBACK}:{sockets.enter_context(_bind(0)).getsockname()[1]}"}
            for name in fleet.robots
        }
    return fleet.amended({"robots": robots})


def _bind(port: int) -> socket.socket:
    with ExitStack() as on_failure:
        endpoint = on_failure.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        endpoint.bind((LOOPBACK, port))
        endpoint.setblocking(False)
        on_failure.pop_all()
    return endpoint


class Server:
    """A context manager. The ports are open from construction, and answer during `serve`."""

    def __init__(self, room: Room, robots: Iterable[Robot], *, linger: float = 0.0) -> None:
        """After `stop`, a flight may go on for `linger` seconds, as it would on a real drone."""
        self._room = room
        self._linger = linger
        self._stopped_at = math.inf
        self._selector = selectors.DefaultSelector()
        self._sockets: dict[str, socket.socket] = {}
        self._clients: dict[str, tuple[str, int]] = {}  # whoever spoke to each drone last
        for robot in robots:
            assert robot.address.loopback_port, "choose them with software_robots"
            try:
                self._sockets[robot.name] = _bind(robot.address.loopback_port)
            except OSError as error:
                self.close()
                raise InputError(
                    f"'{robot.name}' cannot listen on {robot.uri}: {error.strerror}. Stop the "
                    "program that uses this port, or choose another in its 'uri'."
                ) from None
            self._selector.register(self._sockets[robot.name], selectors.EVENT_READ, robot.name)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._selector.close()
        for endpoint in self._sockets.values():
            endpoint.close()

    def stop(self) -> None:
        """Safe from a signal handler or another thread. Calling it again changes nothing."""
        self._stopped_at = min(self._stopped_at, time.monotonic())

    def serve(self, duration: float = math.inf) -> None:
        """Return after `stop`, or when the room is `duration` seconds old."""
        room, before, last_busy = self._room, time.monotonic(), -math.inf
        while room.time < duration:
            for key, _ in self._selector.select(TICK - room.time % TICK):
                self._read(key.data)
            now = time.monotonic()
            room.advance(min(now - before, _MAX_CATCH_UP))
            before = now
            self._write()
            if room.busy:
                last_busy = now
            if now >= self._stopped_at and now >= min(
                self._stopped_at + self._linger, last_busy + _FAREWELL
            ):
                return

    def _read(self, name: str) -> None:
        with suppress(BlockingIOError, ConnectionError):
            for _ in range(100):  # so that a flood on one port cannot stop the clock
                packet, self._clients[name] = self._sockets[name].recvfrom(MAX_PACKET + 1)
                self._room.drones[name].receive(packet)

    def _write(self) -> None:
        for name, client in self._clients.items():
            for packet in self._room.drones[name].transmitted():
                with suppress(BlockingIOError, ConnectionError):  # lost, as on the air
                    self._sockets[name].sendto(packet, client)
