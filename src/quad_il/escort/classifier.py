"""Reading a drone's phase, and any gesture that it makes, from its recent positions.

Gestures have a network of their own, so a new vocabulary leaves hover, move and land as they are.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quad_il.control.network import Floats, Network
from quad_il.escort.features import (
    GESTURE_FEATURES,
    LEADER_FEATURES,
    gesture_features,
    leader_features,
    replay_features,
)
from quad_il.escort.history import History
from quad_il.escort.networks import (
    CompiledNetwork,
    Description,
    load_network,
    load_second_network,
    save_network,
)
from quad_il.escort.settings import SIGNALS, EscortSettings, Phase
from quad_il.escort.signals import NO_SIGNAL, Vocabulary
from quad_il.flight.telemetry import NO_NEWS, Measurement
from quad_il.formats.errors import InputError
from quad_il.formats.settings import is_yaml
from quad_il.formats.tracks import Track, read_track
from quad_il.safety.plane import Codes, Flags

PHASE_OUTPUTS = tuple(str(phase) for phase in SIGNALS)
SLOWEST_RATE = 10.0  # Hz
_ROWS_AT_ONCE = 16_384


class ClassifierDescription(Description):
    kind: str = "classifier"
    features: tuple[str, ...] = LEADER_FEATURES
    outputs: tuple[str, ...] = PHASE_OUTPUTS
    vocabulary: Vocabulary | None = None
    gesture_features: tuple[str, ...] = ()

    def fits(self, expected: Description) -> bool:
        is_current = self.vocabulary is None or self.gesture_features == GESTURE_FEATURES
        return is_current and super().fits(expected)


class Classifier(NamedTuple):
    phases: Network
    gestures: Network | None = None
    vocabulary: Vocabulary | None = None

    @property
    def words(self) -> tuple[str, ...]:
        return self.vocabulary.words if self.vocabulary else ()


class Reading(NamedTuple):
    phase: Any  # (leaders,) a `Phase`
    confidence: Any  # (leaders,) the probability that it is right; 0 with `NO_DATA`
    signal: Any = NO_SIGNAL  # (leaders,) a gesture that has just ended; while it lasts, `UNKNOWN`
    signal_confidence: Any = 0.0


def _likeliest(logits: Floats, known: Flags, otherwise: int) -> tuple[Codes, Floats]:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.where(known, logits.argmax(axis=1), otherwise), known / odds.sum(axis=1)


def read_logits(logits: Floats, known: Flags) -> Reading:
    return Reading(*_likeliest(logits, known, Phase.NO_DATA))


def load_classifier(name: str | Path = "default") -> Classifier:
    if is_yaml(Path(name)):
        raise InputError(
            f"{name}: this is YAML, not a trained classifier. If it holds signals, run "
            f"`quad-il train classifier --signals {name}`, and give the folder that it makes."
        )
    phases, found = load_network(name, ClassifierDescription())
    assert isinstance(found, ClassifierDescription)
    if found.vocabulary is None:
        return Classifier(phases)
    widths = len(GESTURE_FEATURES), len(found.vocabulary.words)
    return Classifier(phases, load_second_network(name, found, *widths), found.vocabulary)


def save_classifier(folder: Path, classifier: Classifier, seed: int) -> Path:
    features = GESTURE_FEATURES if classifier.vocabulary else ()
    description = ClassifierDescription(
        seed=seed, vocabulary=classifier.vocabulary, gesture_features=features
    )
    return save_network(folder, classifier.phases, description, classifier.gestures)


class PhaseClassifier:
    """Reads `count` drones, a tick at a time."""

    def __init__(self, classifier: Classifier, settings: EscortSettings, count: int = 1) -> None:
        self._phases = CompiledNetwork(classifier.phases)
        self._gestures = CompiledNetwork(classifier.gestures) if classifier.gestures else None
        self._history = History(settings.stale_after, count)

    def observe(self, now: float, leader: Measurement) -> None:
        """Take a position that arrived between ticks."""
        self._history.observe(now, leader)

    def step(self, now: float, leader: Measurement = NO_NEWS) -> Reading:
        history = self._history
        history.update(now, leader)
        gestures = gesture_features(history) if self._gestures else None
        return self._read(leader_features(history), gestures, history.motions["known"])

    def read_signals(self, now: float, drones: Measurement, chosen: Flags) -> tuple[Codes, Floats]:
        """In place of `step`: only the signals and their confidences, of the `chosen` drones."""
        assert self._gestures
        signal, confidence = np.full(len(chosen), NO_SIGNAL), np.zeros(len(chosen), np.float32)
        self._history.observe(now, drones)
        if chosen.any():
            self._history.update(now, NO_NEWS, chosen)
            logits = self._gestures(gesture_features(self._history, chosen))
            known = self._history.motions["known"][chosen]
            signal[chosen], confidence[chosen] = _likeliest(logits, known, NO_SIGNAL)
        return signal, confidence

    def replay(self, track: Track, rows: slice) -> Reading:
        """In place of `step`, for one drone: the reading at each of a track's next rows."""
        return self._read(*replay_features(self._history, track, rows, bool(self._gestures)))

    def _read(self, features: Floats, gestures: Any, known: Flags) -> Reading:
        phase = _likeliest(self._phases(features), known, Phase.NO_DATA)
        if self._gestures is None:
            return Reading(*phase, np.full(len(known), NO_SIGNAL), np.zeros(len(known)))
        return Reading(*phase, *_likeliest(self._gestures(gestures), known, NO_SIGNAL))


def read_leader_track(path: Path) -> Track:
    """A track whose samples come often enough to show a phase."""
    track = read_track(path)
    rate = 1 / np.percentile(np.diff(track.time), 25)  # the longer intervals may be gaps
    if rate < 0.8 * SLOWEST_RATE:
        raise InputError(
            f"{path}: its rows come at {rate:.3g} Hz, and a phase needs {SLOWEST_RATE:g} Hz or "
            "more. Log faster or, if the times are not seconds, name the unit, as in 't (ms)'."
        )
    return track


def classify_track(classifier: Classifier, track: Track) -> Reading:
    """What a `PhaseClassifier` would say at each row of a track, having seen no later one."""
    reader = PhaseClassifier(classifier, EscortSettings())
    firsts = range(0, len(track.time), _ROWS_AT_ONCE)
    parts = [reader.replay(track, slice(first, first + _ROWS_AT_ONCE)) for first in firsts]
    return Reading(*map(np.concatenate, zip(*parts, strict=True)))
