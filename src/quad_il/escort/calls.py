"""The leader's side of a signal: making it, watching for the answers, and repeating it."""

import math
from collections.abc import Sequence

import numpy as np

from quad_il.escort.classifier import Classifier, PhaseClassifier
from quad_il.escort.machine import signal_belief
from quad_il.escort.plans import Plan, Route, still
from quad_il.escort.settings import EscortSettings, Phase
from quad_il.escort.signals import ACKNOWLEDGEMENT, FIRST_GESTURE, TALLY, Vocabulary
from quad_il.escort.tiers import Interlude
from quad_il.flight.references import Array
from quad_il.flight.telemetry import NO_NEWS, Measurement
from quad_il.safety.limits import FENCE_MARGIN, GROUND_HEIGHT
from quad_il.safety.plane import Codes, Flags

PAUSE = 1.0  # s of hover before a gesture
READING_TIME = 1.0  # s after a motion, by which it has been read
LOWEST_GESTURE = 0.3  # m


def listening_time(vocabulary: Vocabulary) -> float:
    """s for the followers to read a gesture and to answer, and for the leader to read that."""
    return float(np.mean(vocabulary.acknowledgement.seconds)) + 2 * READING_TIME


def turned(offsets: Array, course: float) -> Array:
    horizontal = (offsets[:, 0] + 1j * offsets[:, 1]) * np.exp(1j * course)
    return np.column_stack([horizontal.real, horizontal.imag, offsets[:, 2]])


def add_if_it_fits(
    route: Route,
    settings: EscortSettings,
    signal: int,
    offsets: Array,
    pause: float,
    wait: float,
    rng: np.random.Generator,
) -> None:
    """Make a gesture on a random course, unless it would leave the geofence or near the floor."""
    offsets = turned(offsets, rng.uniform(-math.pi, math.pi))
    path = route.position + offsets
    if settings.geofence.holds(path, 3 * FENCE_MARGIN).all() and min(path[:, 2]) >= LOWEST_GESTURE:
        route.add(Phase.HOVER, still(pause))
        route.call(signal, offsets, wait)


def random_calls(vocabulary: Vocabulary, settings: EscortSettings) -> Interlude:
    """Makes a random gesture after half the legs, until the followers have been sent home."""
    signals = dict(enumerate(vocabulary.signals.values(), FIRST_GESTURE))

    def call(route: Route, rng: np.random.Generator) -> None:
        is_alone = vocabulary.sends_home(made.signal for made in route.calls)
        if not is_alone and rng.random() < 0.5:
            code = int(rng.choice(list(signals)))
            offsets, wait = signals[code].offsets(rng), listening_time(vocabulary)
            add_if_it_fits(route, settings, code, offsets, PAUSE, wait, rng)

    return call


class Roll:
    """Which followers have acknowledged each leader's latest call, read from their motion."""

    def __init__(
        self, plans: Sequence[Plan], classifier: Classifier, settings: EscortSettings
    ) -> None:
        self._plans, self._most_repeats = plans, settings.repeats
        self._shape = len(plans), settings.followers
        self._classifier = PhaseClassifier(classifier, settings, math.prod(self._shape))
        self._belief = signal_belief(len(classifier.words), math.prod(self._shape))
        # Load the kernels now: in flight, that would make the leader miss a tick.
        self._classifier.read_signals(0.0, NO_NEWS, np.ones(math.prod(self._shape), bool))
        self._heard = np.zeros(self._shape, bool)
        self._was_waiting = np.zeros(len(plans), bool)
        self._repeats = np.zeros(len(plans), int)
        self.tally = np.zeros((len(plans), len(TALLY)), int)

    def step(
        self, now: float, elapsed: float, team: Measurement, ticks: Codes, is_waiting: Flags
    ) -> Codes:
        """(leaders,) the ticks by which each must go back in its plan, to repeat a call."""
        news = Measurement(np.ravel(team.stamp), np.reshape(team.position, (-1, 3)))
        watched = np.repeat(is_waiting, self._shape[1])
        signal, confidence = self._classifier.read_signals(now, news, watched)
        believed = self._belief.update(signal, confidence, elapsed).reshape(self._shape)
        self._heard |= believed == ACKNOWLEDGEMENT

        back = np.zeros(len(ticks), int)
        for flight in np.flatnonzero(self._was_waiting & ~is_waiting).tolist():
            is_aloft = news.position[:, 2].reshape(self._shape)[flight] > GROUND_HEIGHT
            is_missing = (is_aloft & ~self._heard[flight]).any()
            if is_missing and self._repeats[flight] < self._most_repeats:
                calls = self._plans[flight].calls
                start = max(call.start for call in calls if call.end < ticks[flight])
                back[flight] = ticks[flight] - start
                self._repeats[flight] += 1
            else:
                self.tally[flight, int(is_missing or not self._heard[flight].any())] += 1
                self._heard[flight], self._repeats[flight] = False, 0
        self._was_waiting = is_waiting
        return back
