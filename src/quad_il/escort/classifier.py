"""Reading the leader's phase from its recent positions."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quad_il.control.network import Floats, Network
from quad_il.escort.features import LEADER_FEATURES, leader_features, replay_features
from quad_il.escort.history import History
from quad_il.escort.networks import CompiledNetwork, Description, load_network
from quad_il.escort.settings import SIGNALS, EscortSettings, Phase
from quad_il.flight.telemetry import NO_NEWS, Measurement
from quad_il.formats.errors import InputError
from quad_il.formats.tracks import Track, read_track
from quad_il.safety.plane import Flags

PHASE_OUTPUTS = tuple(str(phase) for phase in SIGNALS)
SLOWEST_RATE = 10.0  # Hz
_ROWS_AT_ONCE = 16_384


class ClassifierDescription(Description):
    kind: str = "classifier"
    features: tuple[str, ...] = LEADER_FEATURES
    outputs: tuple[str, ...] = PHASE_OUTPUTS


class Reading(NamedTuple):
    phase: Any  # (leaders,) a `Phase`
    confidence: Any  # (leaders,) the probability that it is right; 0 with `NO_DATA`


def read_logits(logits: Floats, known: Flags) -> Reading:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return Reading(np.where(known, logits.argmax(axis=1), Phase.NO_DATA), known / odds.sum(axis=1))


def load_classifier(name: str | Path = "default") -> Network:
    return load_network(name, ClassifierDescription())[0]


class PhaseClassifier:
    """Reads `count` leaders, a tick at a time."""

    def __init__(self, network: Network, settings: EscortSettings, count: int = 1) -> None:
        self._logits = CompiledNetwork(network)
        self._history = History(settings.stale_after, count)

    def observe(self, now: float, leader: Measurement) -> None:
        """Take a position that arrived between ticks."""
        self._history.observe(now, leader)

    def step(self, now: float, leader: Measurement = NO_NEWS) -> Reading:
        self._history.update(now, leader)
        logits = self._logits(leader_features(self._history))
        return read_logits(logits, self._history.motions["known"])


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


def classify_track(network: Network, track: Track) -> Reading:
    """What a `PhaseClassifier` would say at each row of a track, having seen no later one."""
    logits, history = CompiledNetwork(network), History(EscortSettings().stale_after)
    parts = []
    for first in range(0, len(track.time), _ROWS_AT_ONCE):
        features, known = replay_features(history, track, slice(first, first + _ROWS_AT_ONCE))
        parts.append(read_logits(logits(features), known))
    return Reading(*map(np.concatenate, zip(*parts, strict=True)))
