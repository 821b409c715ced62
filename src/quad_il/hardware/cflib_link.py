"""The `Link` to one Crazyflie over cflib.

cflib's sends can block for seconds and its waits have no deadline, so each link has a thread of
its own that connects and sends. Callers only ever touch the outbox.
"""

import logging
import math
import queue
import struct
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from quad_il.compute.compiling import user_cache
from quad_il.hardware import cflib_client
from quad_il.hardware.outbox import REPEAT_INTERVAL, Command, Commands, Outbox
from quad_il.safety.link import Deck, LinkError, LinkState, SupervisorBits, Telemetry

PATIENCE = 5.0  # s for which a drone may leave a request unanswered
SET_UP_LIMIT = 60.0  # s; a first connection downloads the drone's tables entry by entry
PING_AFTER = 0.1  # s of sending nothing; after a second the firmware stops logging
REQUEST_AGAIN_AFTER = 1.0  # s without telemetry
_SELF_CLEARING = ("kalman.resetEstimation",)


def table_cache() -> Path:
    return user_cache() / "cflib"


class CflibLink(Commands):
    """It starts to connect at once. Commands given before it is UP are dropped."""

    def __init__(
        self,
        name: str,
        uri: str,
        *,
        clock: Callable[[], float] = time.monotonic,
        on_telemetry: Callable[[Telemetry], None] = lambda telemetry: None,
        patience: float = PATIENCE,
    ) -> None:
        """`clock` stamps telemetry. `on_telemetry` runs on cflib's thread, and must not block."""
        self.name, self.uri = name, uri
        self.state = LinkState.CONNECTING
        self.problem = ""
        self.telemetry: Telemetry | None = None
        self.decks: frozenset[Deck] | None = None
        self._clock, self._on_telemetry, self._patience = clock, on_telemetry, patience
        self._outbox = Outbox(name)
        self._changed = threading.Condition()  # guards the outbox
        self._closing = threading.Event()
        self._link_error = ""
        self._last_heard = time.monotonic()
        self._last_telemetry = -math.inf
        self._sending_since = math.inf
        self._writer = ThreadPoolExecutor(1, f"{name} parameters")
        self._client: Any = None
        cflib_client.load_drivers()
        self._thread = threading.Thread(target=self._run, name=f"{name} sender", daemon=True)
        self._thread.start()

    @property
    def blocked_for(self) -> float:
        return max(time.monotonic() - self._sending_since, 0.0)

    def write_parameters(self, values: Mapping[str, float]) -> Future[None]:
        """Each write is confirmed by reading it back, before the next goes out."""
        return self._writer.submit(self._write_parameters, dict(values))

    def close(self) -> None:
        """A drone that is still being streamed to is told to land by itself."""
        with self._changed:
            self._outbox.part(self.telemetry, time.monotonic())
            self._closing.set()
            self._changed.notify()
            if self.state is LinkState.FAILED:
                self.state = LinkState.CLOSED

    def wait_closed(self, timeout: float = PATIENCE) -> bool:
        """Block until `close` has finished. Call it before the process exits."""
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _put(self, command: Command) -> None:
        with self._changed:
            if self.state is LinkState.UP:
                self._outbox.put(command, time.monotonic())
                self._changed.notify()

    def _run(self) -> None:
        try:
            self._connect()
            self._serve(self._start_telemetry())
        except LinkError as error:
            self.problem = "" if self._closing.is_set() else str(error)
        except Exception as error:  # whatever cflib raises, the mission must learn of it
            self.problem = f"{self.name}: cflib failed with {error!r}. Restart the drone."
        with self._changed:
            self.state = LinkState.CLOSED if self._closing.is_set() else LinkState.FAILED
        if self._client:
            self._client.close_link()

    def _connect(self) -> None:
        """Try again while patience lasts: a drone, or an emulator, may still be starting."""
        while True:
            self._open()
            self._wait(lambda: self._client.param.is_updated or bool(self._link_error))
            if not self._link_error:
                break
            self._client.close_link()
            self._closing.wait(0.2)
            self._wait(lambda: True)
        # When a send fails, cflib waits for its ping thread while holding the lock that this
        # thread needs. Without the thread there is no deadlock.
        self._client.link_statistics.stop()
        values = self._client.param.values
        groups_and_names = {deck: deck.value.split(".") for deck in Deck}
        self.decks = frozenset(
            deck
            for deck, (group, name) in groups_and_names.items()
            if values.get(group, {}).get(name, "0") != "0"
        )

    def _open(self) -> None:
        try:
            client = cflib_client.Client(table_cache())
        except OSError:
            client = cflib_client.Client()  # the cache only saves time
        self._client, self._link_error = client, ""
        client.packet_received.add_callback(self._note_packet)
        client.connection_failed.add_callback(self._note_error)
        client.connection_lost.add_callback(self._note_error)
        client.open_link(self.uri)

    def _start_telemetry(self) -> Any:
        block = cflib_client.telemetry_block(self._client, self.name, self._clock, self._deliver)
        cflib_client.request_telemetry(block)
        deadline = time.monotonic() + self._patience
        while not (self.telemetry or self._closing.wait(PING_AFTER / 2)):
            self._client.link_statistics.latency.ping()
            if time.monotonic() > deadline:
                raise LinkError(
                    f"{self.name}: it is connected but sends no telemetry. Close any other "
                    "program that talks to it, and restart it."
                )
        return block

    def _wait(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + SET_UP_LIMIT
        while not self._closing.is_set():
            now = time.monotonic()
            if now > min(self._last_heard + self._patience, deadline):
                break
            if done():
                return
            self._closing.wait(0.01)
        remedy = (
            "Start `quad-il emulate` with the same fleet file."
            if self.uri.startswith("udp://")
            else "Switch it on, check its 'uri' in the fleet file, and run `quad-il doctor`."
        )
        cause = f" ({self._link_error})" if self._link_error else ""
        raise LinkError(f"{self.name}: no answer at {self.uri}{cause}. {remedy}")

    def _serve(self, block: Any) -> None:
        self.state = LinkState.UP
        last_sent = last_request = time.monotonic()
        while not self._link_error:
            with self._changed:
                now = time.monotonic()
                command = self._outbox.take(self.telemetry, now)
                if command is None:
                    if self._closing.is_set() and self._outbox.idle:
                        return
                    if now < last_sent + PING_AFTER:
                        self._changed.wait(PING_AFTER if self._outbox.idle else REPEAT_INTERVAL / 2)
                        continue
            self._sending_since = now
            if command:
                cflib_client.send(self._client, command)
            else:
                self._client.link_statistics.latency.ping()
            self._sending_since = math.inf
            last_sent = now
            if now > max(self._last_telemetry, last_request) + REQUEST_AGAIN_AFTER:
                last_request = now
                cflib_client.request_telemetry(block)
        raise LinkError(
            f"{self.name}: the link to {self.uri} is lost ({self._link_error}). Check its battery "
            "and its distance from the radio, and restart it."
        )

    def _note_packet(self, _: Any) -> None:
        self._last_heard = time.monotonic()

    def _note_error(self, _: str, message: str) -> None:
        summary = message.split("\n\n")[0]  # a traceback follows
        self._link_error = " ".join(summary.split()) or "no reason given"

    def _deliver(self, telemetry: Telemetry) -> None:
        self.telemetry, self._last_telemetry = telemetry, time.monotonic()
        try:
            self._on_telemetry(telemetry)
        except Exception:  # cflib would hide it in its own, silenced log
            logging.getLogger(__name__).exception("%s: on_telemetry failed.", self.name)

    def _write_parameters(self, values: Mapping[str, float]) -> None:
        if self.state is not LinkState.UP or self.telemetry is None:
            raise LinkError(f"{self.name}: parameters cannot be written until it is connected.")
        if SupervisorBits.FLYING in self.telemetry.supervisor:
            raise LinkError(f"{self.name}: parameters are not written in flight. Land it first.")
        parameters = self._client.param
        storable = {name: self._as_stored(name, value) for name, value in values.items()}
        replies: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()

        def note(name: str, value: str) -> None:
            replies.put((name, value))

        parameters.all_update_callback.add_callback(note)
        try:
            for name, value in storable.items():
                parameters.set_value(name, value)
                stored = self._reply(replies, name)
                if name not in _SELF_CLEARING:
                    parameters.request_param_update(name)
                    stored = self._reply(replies, name)
                if stored != value:
                    raise LinkError(
                        f"{self.name}: {name} reads {stored:g} after {value:g} was written. "
                        "Restart the drone."
                    )
        finally:
            parameters.all_update_callback.remove_callback(note)

    def _as_stored(self, name: str, value: float) -> float:
        """`value` in the parameter's own type."""
        group, _, member = name.partition(".")
        entry = self._client.param.toc.get_element(group, member)
        if entry is None or entry.access == entry.RO_ACCESS:
            raise LinkError(
                f"{self.name}: its firmware has no parameter {name} to write. Correct the name, "
                "or update the firmware."
            )
        try:
            number = int(value) if value == int(value) else value
            return struct.unpack(entry.pytype, struct.pack(entry.pytype, number))[0]
        except (struct.error, ValueError, OverflowError):
            raise LinkError(
                f"{self.name}: {name} is a {entry.ctype} and cannot hold {value}. Correct it."
            ) from None

    def _reply(self, replies: "queue.SimpleQueue[tuple[str, str]]", name: str) -> float:
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline and not self._closing.is_set():
            try:
                answered, value = replies.get(timeout=PING_AFTER)
            except queue.Empty:
                continue
            if answered == name:
                return float(value)
        raise LinkError(
            f"{self.name}: it did not confirm the parameter {name}. Move it closer to the radio, "
            "and restart it."
        )
