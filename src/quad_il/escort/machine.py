"""The follower's states, the events that it notices, and the tables that connect them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quad_il.escort.settings import Word
from quad_il.escort.signals import FIRST_GESTURE
from quad_il.safety.plane import Codes


class State(Word):
    WAIT = 0  # on the ground, motors off
    TAKE_OFF = 1
    ORBIT = 2
    TRAIL = 3
    CLIMB = 4
    DESCEND = 5
    LANDED = 6  # final: a leader that is picked up must not start its followers
    HOLD = 7
    SINK = 8  # beside a landing leader
    WATCH = 9  # orbits a leader whose motion is unknown, as a gesture is until it ends
    ACKNOWLEDGE = 10
    STAY = 11
    HOME = 12
    LEAVE = 13  # comes down where it is, whatever the leader does


class Event(Word):
    NO_DATA = 0  # the leader's motion or the follower's own position is unknown
    HOVER = 1
    MOVE = 2
    LAND = 3
    LEADER_UP = 4
    AIRBORNE = 5
    CLEAR_TO_LAND = 6  # the leader rests on the ground, and the follower is in place
    TOUCHDOWN = 7
    DISMISSED = 8
    UNKNOWN = 9
    GESTURE = 10
    ACKNOWLEDGED = 11
    TOLD_TO_STAY = 12
    TOLD_TO_GO_HOME = 13
    RELEASED = 14
    AT_HOME = 15
    LEADER_DOWN = 16  # it rests on the ground


class Transition(NamedTuple):
    sources: tuple[State, ...]
    event: Event
    target: State


def transitions(on_land: State) -> tuple[Transition, ...]:
    """The table, in order of precedence. `on_land` is the response to a landing leader."""
    escorting = (State.ORBIT, State.TRAIL, State.WATCH)
    attentive = (*escorting, on_land, State.HOLD, State.STAY)
    busy = (State.TAKE_OFF, State.ACKNOWLEDGE, State.HOME)
    return (
        Transition((State.WAIT,), Event.DISMISSED, State.LANDED),
        Transition((*attentive, *busy), Event.DISMISSED, State.LEAVE),
        Transition((State.WAIT,), Event.LEADER_UP, State.TAKE_OFF),
        Transition((State.TAKE_OFF,), Event.AIRBORNE, State.TRAIL),
        Transition(attentive, Event.GESTURE, State.ACKNOWLEDGE),
        Transition((State.ACKNOWLEDGE,), Event.ACKNOWLEDGED, State.STAY),
        Transition((State.STAY,), Event.TOLD_TO_GO_HOME, State.HOME),
        Transition((State.STAY,), Event.RELEASED, State.WATCH),
        Transition(escorting, Event.TOLD_TO_STAY, State.STAY),
        Transition((*escorting, on_land), Event.NO_DATA, State.HOLD),
        Transition((State.ORBIT, State.TRAIL, on_land, State.HOLD), Event.UNKNOWN, State.WATCH),
        Transition((State.TRAIL, State.WATCH, on_land, State.HOLD), Event.HOVER, State.ORBIT),
        Transition((State.ORBIT, State.WATCH, on_land, State.HOLD), Event.MOVE, State.TRAIL),
        Transition((*escorting, State.HOLD), Event.LAND, on_land),
        Transition((on_land,), Event.CLEAR_TO_LAND, State.DESCEND),
        Transition((State.STAY,), Event.LEADER_DOWN, State.DESCEND),
        Transition((State.HOME,), Event.AT_HOME, State.LEAVE),
        Transition((State.DESCEND, State.LEAVE), Event.TOUCHDOWN, State.LANDED),
    )


class Belief:
    """Readings flicker. A word is believed once it has had its `confidence` for its `dwell` (s)."""

    def __init__(self, confidence: Sequence[float], dwell: Sequence[float], count: int) -> None:
        self._confidence, self._dwell = np.array(confidence), np.array(dwell)
        self._word = np.zeros(count, np.int64)
        self._seconds = np.zeros(count)

    def update(self, word: Any, confidence: Any, elapsed: float) -> Codes:
        """(count,) the word that is believed now, or -1."""
        goes_on = (confidence >= self._confidence[word]) & (word == self._word)
        self._seconds = (self._seconds + elapsed) * goes_on
        self._word[:] = word
        return np.where(self._seconds >= self._dwell[self._word] - 1e-6, self._word, -1)


def phase_belief(count: int) -> Belief:
    """By `Phase`."""
    return Belief([0.7, 0.7, 0.9, np.inf], [0.1, 0.1, 0.4, np.inf], count)


def signal_belief(words: int, count: int) -> Belief:
    """No signal, an unknown one, an acknowledgement, and then the gestures."""
    gestures = words - FIRST_GESTURE
    return Belief(
        [np.inf, 0.8, 0.9, *[0.9] * gestures], [0.05, 0.05, *[0.15] * (1 + gestures)], count
    )


class Machine:
    """`count` state machines that share a table. Each takes one transition a tick at most."""

    def __init__(self, table: Sequence[Transition], count: int) -> None:
        self.state = np.full(count, State.WAIT, np.int64)
        self._applies = np.array([[state in row.sources for row in table] for state in State])
        self._events = np.array([row.event for row in table])
        self._targets = np.array([row.target for row in table])

    def step(self, events: dict[Event, Any]) -> None:
        """`events` says which of the machines notice each event. One left out has not happened."""
        noticed = np.zeros((len(Event), len(self.state)), bool)
        for event, machines in events.items():
            noticed[event.value] = machines
        fires = self._applies[self.state] & noticed[self._events].T
        self.state = np.where(fires.any(axis=1), self._targets[fires.argmax(axis=1)], self.state)
