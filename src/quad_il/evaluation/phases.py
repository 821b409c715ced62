"""How well a leader's phases were read, flight by flight and in total."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quad_il.escort.settings import SIGNALS, Phase
from quad_il.flight.references import Array
from quad_il.safety.plane import Codes

UNSCORED = 1.0  # s at the start of a flight
SETTLING = 0.5  # s after a switch
_DETECTION_HOLDS = 0.15  # s; a right reading that is gone sooner is luck
_RESAMPLES = 400
EARLY = 1e-4  # s, against rounding in the stamps


class PhaseScore(NamedTuple):
    confusion: Codes  # (true phase, phase read) frames
    settled: tuple[int, int]  # frames that were right, and all frames
    delays: Array  # s, from each switch to its detection; to the next switch if there was none
    false_landings: int  # spells of `land` that began while the leader was settled in flight
    seconds: float


def score_phases(time: Array, true: Codes, read: Codes, skipped: Any = np.False_) -> PhaseScore:
    # A frame's label is that of the step before it, so a phase was commanded a frame earlier.
    firsts = np.flatnonzero(np.diff(true)) + 1
    commanded = np.concatenate([[-np.inf], time[firsts - 1]])
    since_switch = time - commanded[np.searchsorted(firsts, np.arange(len(time)), "right")]
    scored = (time - time[0] >= UNSCORED - EARLY) & ~skipped
    settled = scored & (since_switch > SETTLING + EARLY)
    is_right = true == read

    wrong_at = np.append(time[~is_right], np.inf)
    detects = is_right & (
        wrong_at[np.searchsorted(wrong_at, time)] - time > _DETECTION_HOLDS - EARLY
    )
    delays = [
        since_switch[first + np.argmax(np.append(detects[first : stop - 1], True))]
        for first, stop in zip(firsts, [*firsts[1:], len(time)], strict=False)
        if scored[first]
    ]
    reads_land = read == Phase.LAND
    begins = reads_land & ~np.append(False, reads_land[:-1])
    cells = np.bincount(true[scored] * len(Phase) + read[scored], minlength=len(Phase) ** 2)
    return PhaseScore(
        cells.reshape(len(Phase), -1)[: len(SIGNALS)],
        (int((is_right & settled).sum()), int(settled.sum())),
        np.array(delays),
        int((begins & settled & ~is_right).sum()),
        float(time[-1] - time[0]),
    )


def pooled(name: str, pairs: Any, power: float = 1.0) -> dict[str, Any]:
    """The ratio of the sums of (flights, 2) `pairs`, raised to `power`.

    Frames of one flight are not independent, so the 95% interval resamples whole flights.
    """
    pairs = np.array(pairs, np.float64)
    pairs = pairs[pairs[:, 1] > 0]
    if not len(pairs):
        return {name: None}
    result: dict[str, Any] = {name: float(np.divide(*pairs.sum(axis=0)) ** power)}
    if len(pairs) > 1:
        rng = np.random.default_rng(0)
        sums = np.array([rng.choice(pairs, len(pairs)).sum(axis=0) for _ in range(_RESAMPLES)])
        ratios = (sums[:, 0] / sums[:, 1]) ** power
        result[f"{name}_interval"] = np.percentile(ratios, [2.5, 97.5]).tolist()
    return result


def phase_metrics(scores: Sequence[PhaseScore]) -> dict[str, Any]:
    confusion = np.sum([score.confusion for score in scores], axis=0)
    delays = np.concatenate([score.delays for score in scores]).round(6)
    hours = sum(score.seconds for score in scores) / 3600
    return {
        **pooled("accuracy", [(np.trace(s.confusion), s.confusion.sum()) for s in scores]),
        **pooled("settled_accuracy", [score.settled for score in scores]),
        "confusion": {
            str(true): {str(read): int(confusion[true, read]) for read in Phase} for true in SIGNALS
        },
        "detection_delay_s": float(np.median(delays)) if len(delays) else None,
        "detection_delay_p90_s": float(np.percentile(delays, 90)) if len(delays) else None,
        "false_landings_per_hour": sum(s.false_landings for s in scores) / hours if hours else 0.0,
    }
