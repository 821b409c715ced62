"""The followers' side of a signal: believing it, acknowledging it, and keeping to it."""

from typing import Any

import numpy as np

from quad_il.escort.classifier import Reading
from quad_il.escort.guidance import GAIN, LOWEST_SLOT
from quad_il.escort.machine import Event, State, signal_belief
from quad_il.escort.settings import TICK
from quad_il.escort.signals import FIRST_GESTURE, UNKNOWN, Vocabulary
from quad_il.flight.references import Array
from quad_il.safety.plane import Flags

_STILLNESS = 0.9  # s after an acknowledgement, by which the leader sees that it is over
_AT_HOME = 0.05  # m
_PROGRESS, _STUCK_AFTER = 0.15, 2.5  # m and s: a follower whose mark is taken lands beside it


class Obedience:
    """It writes what the followers are told into their `places`."""

    def __init__(self, vocabulary: Vocabulary, places: Any) -> None:
        self._places, count = places, len(places)
        self._responses = dict(enumerate(vocabulary.signals.values(), FIRST_GESTURE))
        self._answer = vocabulary.acknowledgement.offsets()
        self._belief = signal_belief(len(vocabulary.words), count)
        self._believed = np.zeros(count, np.int64)
        self._then = np.full(count, "escort")
        self._answering = np.zeros(count)  # s
        self._nearest = np.zeros(count)  # m from home, at the last progress
        self._homeward = np.zeros(count)  # s on the way since then

    def events(
        self, reading: Reading, may_read: Flags, estimates: Any, elapsed: float
    ) -> dict[Event, Flags]:
        state, goal = self._places["state"], self._places["goal"]
        confidence = reading.signal_confidence * may_read
        self._believed = self._belief.update(reading.signal, confidence, elapsed)
        self._answering = (self._answering + elapsed) * (state == State.ACKNOWLEDGE)
        distance = np.abs(estimates["stop"] @ [1, 1j, 0] - goal)
        is_stuck = (distance > self._nearest - _PROGRESS) & (self._homeward > 0)
        self._nearest = np.where(is_stuck, self._nearest, distance)
        self._homeward = (self._homeward * is_stuck + elapsed) * (state == State.HOME)
        return {
            Event.UNKNOWN: self._believed == UNKNOWN,
            Event.GESTURE: self._believed >= FIRST_GESTURE,
            Event.ACKNOWLEDGED: self._answering > len(self._answer) * TICK + _STILLNESS,
            Event.TOLD_TO_STAY: self._then == "stay",
            Event.TOLD_TO_GO_HOME: self._then == "home",
            Event.RELEASED: self._then != "stay",
            Event.AT_HOME: (distance < _AT_HOME) | (self._homeward > _STUCK_AFTER),
        }

    def accept(self, followers: Flags) -> None:
        """These begin to acknowledge the gesture that they believe."""
        for row in np.flatnonzero(followers):
            response, place = self._responses[self._believed[row]].response, self._places[row]
            self._then[row] = response.then
            for name, value in response.model_dump(exclude={"then"}, exclude_none=True).items():
                place[name] = value
            place["anchor"][2] = max(place["anchor"][2], LOWEST_SLOT - self._answer[:, 2].min())

    def acknowledge(self, velocity: Array, estimates: Any) -> None:
        """Overwrite the velocities of the followers that are acknowledging."""
        rows = np.flatnonzero(self._places["state"] == State.ACKNOWLEDGE)
        tick = np.rint(self._answering[rows] / TICK).astype(int)
        now, soon = (self._answer.take(tick + ahead, axis=0, mode="clip") for ahead in (0, 1))
        miss = self._places["anchor"][rows] + now - estimates["stop"][rows]
        velocity[rows] = (soon - now) / TICK + GAIN * miss
