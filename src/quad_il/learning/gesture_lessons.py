"""Labelled frames of simulated drones that make a vocabulary's motions, and others beside them."""

from dataclasses import replace

import numpy as np

from quad_il.escort.calls import READING_TIME, add_if_it_fits
from quad_il.escort.features import gesture_features
from quad_il.escort.history import History
from quad_il.escort.plans import Route
from quad_il.escort.settings import TICK
from quad_il.escort.sightings import HALL_SETTINGS, watch_leaders
from quad_il.escort.signals import NO_SIGNAL, UNKNOWN, Vocabulary, overspeed, trace_out
from quad_il.escort.tiers import TIERS, Tier
from quad_il.flight.references import Array
from quad_il.learning.demonstrations import Demonstrations, joined
from quad_il.learning.phase_lessons import ANY_LEADER, MOTION_CAPTURE, batches

_MIXTURE: tuple[tuple[Tier, float], ...] = (
    (TIERS["realistic"], 0.6),
    (TIERS["hard"], 0.12),
    (ANY_LEADER, 0.16),
    (replace(ANY_LEADER, sensing=MOTION_CAPTURE), 0.06),
    (replace(ANY_LEADER, sensing=replace(MOTION_CAPTURE, period=0.1)), 0.06),
)
_KNOWN_SHARE, _STRANGE_SHARE = 0.45, 0.45  # of the legs, after which such a motion is made

# s after a motion's commanded start or end. Between these stages a frame could be either.
_SHOWS_AFTER = (0.25, 0.7)  # before: not begun. After: plainly no hover and no move
_ENDS_AFTER = (0.25, 0.45)  # before: it may go on. After: the drone is seen to rest
_FORGOTTEN_AFTER = 1.5
_ALIKE = 0.35  # the distance between two shapes, as a share of their size
_SHAPE_SECONDS = 32 * TICK


class _Rehearsal:
    """An `Interlude` of known motions and of strangers, which must read as unknown."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._motions = vocabulary.motions
        self._shapes = np.array(
            [trace_out(motion.path, _SHAPE_SECONDS) for motion in self._motions.values()]
        )

    def __call__(self, route: Route, rng: np.random.Generator) -> None:
        draw, code = rng.random(), int(rng.choice(list(self._motions)))
        if draw < _KNOWN_SHARE:
            offsets = self._motions[code].offsets(rng) * rng.uniform(0.93, 1.07, 3)
        elif draw < _KNOWN_SHARE + _STRANGE_SHARE:
            code, offsets = UNKNOWN, self._stranger(code, rng)
        else:
            return
        # A follower acknowledges without a pause, and soon flies on.
        pause, wait = max(rng.uniform(-0.6, 1.5), 0), rng.uniform(0.9, 2)
        add_if_it_fits(route, HALL_SETTINGS, code, offsets, pause, wait, rng)

    def _stranger(self, near: int, rng: np.random.Generator) -> Array:
        """A random path, or a known one that is changed beyond recognition."""
        model = self._motions[near]
        while True:
            if rng.random() < 0.4:
                axes = rng.permutation([1, rng.random() < 0.7, rng.random() < 0.3])
                path = rng.uniform(-1, 1, (rng.integers(1, 9), 3)) * axes * rng.uniform(0.15, 0.6)
                seconds = rng.uniform(1.5, 6)
            else:
                path = _mutated(np.array(model.path), rng) * rng.uniform(*model.size)
                pace = ((len(path) + 1) / (len(model.path) + 1)) ** rng.integers(2)
                seconds = rng.uniform(*model.seconds) * pace * rng.uniform(0.85, 1.15)
            if not self._is_known(trace_out(path, _SHAPE_SECONDS)):
                offsets = trace_out(path, seconds)
                return offsets / max(overspeed(offsets, HALL_SETTINGS), 1)

    def _is_known(self, shape: Array) -> bool:
        """Whether, turned and scaled to fit best, it is near a known shape."""
        flat, flats = shape @ [1, 1j, 0], self._shapes @ [1, 1j, 0]
        overlap = np.abs(flats.conj() @ flat) + self._shapes[..., 2] @ shape[:, 2]
        sizes = np.linalg.norm(self._shapes, axis=(1, 2)) * np.linalg.norm(shape)
        return bool((overlap >= np.sqrt(1 - _ALIKE**2) * sizes).any())


def _mutated(path: Array, rng: np.random.Generator) -> Array:
    cut = rng.integers(len(path)) + 1
    return [
        path[:cut],
        path[cut - 1 :],
        np.vstack([path, path[:cut]]),
        np.vstack([path, [0, 0, 0], path[:cut] * rng.choice([-1, 1])]),
        path[:, rng.permutation(3)] * rng.choice([-1, 1], 3),
        path[::-1] * rng.choice([-1, 1], 3),
        path + rng.normal(0, 0.5, path.shape) * (path.any(axis=0) | (rng.random(3) < 0.3)),
        rng.permutation(path),
    ][rng.integers(8)]


def gather_gestures(
    vocabulary: Vocabulary, flights: int, rng: np.random.Generator
) -> Demonstrations:
    """Each label is a signal's code and the frame's weight."""
    rehearsal = _Rehearsal(vocabulary)
    return joined([_frames(*batch, rehearsal, rng) for batch in batches(_MIXTURE, flights)])


def _frames(
    tier: Tier, flights: int, rehearsal: _Rehearsal, rng: np.random.Generator
) -> Demonstrations:
    history = History(HALL_SETTINGS.stale_after, flights)
    latest, was_made = np.full(flights, NO_SIGNAL), np.zeros(flights, bool)
    began, ended = np.full((2, flights), -np.inf)
    parts = []
    for now, leader, _, is_on, signal in watch_leaders(tier, flights, rng, rehearsal):
        is_made = signal != NO_SIGNAL
        began[is_made & ~was_made], ended[is_made], latest[is_made] = now, now, signal[is_made]
        was_made = is_made
        since_start, since_end = now - began, now - ended
        is_under_way = (since_start > _SHOWS_AFTER[1]) & (since_end < _ENDS_AFTER[0])
        is_complete = (since_end > _ENDS_AFTER[1]) & (since_end < READING_TIME)
        is_plain = (since_start < _SHOWS_AFTER[0]) | (since_end > _FORGOTTEN_AFTER)
        # Few frames follow a motion, and they are the ones that tell motions apart.
        chance = np.select([is_complete, is_under_way, is_plain], [0.5, 0.08, 0.04])
        kept = is_on & (rng.random(flights) < chance)
        history.update(now, leader, kept)
        kept &= history.motions["known"]
        label = np.select([is_complete, is_under_way], [latest, UNKNOWN], NO_SIGNAL)
        weight = np.where(is_complete & (latest != UNKNOWN), 0.5, 1.0)  # rather miss than imagine
        labels = np.column_stack([label, weight]).astype(np.float32)
        parts.append(Demonstrations(gesture_features(history, kept), labels[kept]))
    return joined(parts)
