"""The follower's states, the events that it notices, and the tables that connect them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quad_il.escort.classifier import Reading
from quad_il.escort.settings import Word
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


class Event(Word):
    NO_DATA = 0  # the leader's motion or the follower's own position is unknown
    HOVER = 1
    MOVE = 2
    LAND = 3
    LEADER_UP = 4
    AIRBORNE = 5
    CLEAR_TO_LAND = 6  # the leader rests on the ground, and the follower is in place
    TOUCHDOWN = 7


class Transition(NamedTuple):
    sources: tuple[State, ...]
    event: Event
    target: State


def transitions(on_land: State) -> tuple[Transition, ...]:
    """The table, in order of precedence. `on_land` is the response to a landing leader."""
    return (
        Transition((State.WAIT,), Event.LEADER_UP, State.TAKE_OFF),
        Transition((State.TAKE_OFF,), Event.AIRBORNE, State.TRAIL),
        Transition((State.ORBIT, State.TRAIL, on_land), Event.NO_DATA, State.HOLD),
        Transition((State.TRAIL, on_land, State.HOLD), Event.HOVER, State.ORBIT),
        Transition((State.ORBIT, on_land, State.HOLD), Event.MOVE, State.TRAIL),
        Transition((State.ORBIT, State.TRAIL, State.HOLD), Event.LAND, on_land),
        Transition((on_land,), Event.CLEAR_TO_LAND, State.DESCEND),
        Transition((State.DESCEND,), Event.TOUCHDOWN, State.LANDED),
    )


# A phase is believed once it has been read with this confidence for this long.
CONFIDENCE = np.array([0.7, 0.7, 0.9, np.inf])  # by `Phase`
DWELL = np.array([0.1, 0.1, 0.4, np.inf])  # s


class Belief:
    """Turns readings, which flicker, into `HOVER`, `MOVE` and `LAND` events."""

    def __init__(self, count: int) -> None:
        self._phase = np.zeros(count, np.int64)
        self._seconds = np.zeros(count)

    def update(self, reading: Reading, elapsed: float) -> Codes:
        """(count,) the `Phase` that is believed now, or -1."""
        is_sure = reading.confidence >= CONFIDENCE[reading.phase]
        goes_on = is_sure & (reading.phase == self._phase)
        self._seconds = (self._seconds + elapsed) * goes_on
        self._phase[:] = reading.phase
        return np.where(self._seconds >= DWELL[self._phase] - 1e-6, self._phase, -1)


class Machine:
    """`count` state machines that share a table. Each takes one transition a tick at most."""

    def __init__(self, table: Sequence[Transition], count: int) -> None:
        self.state = np.full(count, State.WAIT, np.int64)
        self._applies = np.array([[state in row.sources for row in table] for state in State])
        self._events = [row.event for row in table]
        self._targets = np.array([row.target for row in table])

    def step(self, events: dict[Event, Any]) -> None:
        """`events` says, for each event, which of the machines notice it."""
        fires = self._applies[self.state] & np.array([events[event] for event in self._events]).T
        self.state = np.where(fires.any(axis=1), self._targets[fires.argmax(axis=1)], self.state)
