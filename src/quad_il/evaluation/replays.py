"""Which drones of a log are replayed, and how the nodes' answers compare with the old ones."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from quad_il.evaluation.logs import Curve, Log, Series, seconds, word_cells
from quad_il.evaluation.rescoring import score_words
from quad_il.evaluation.sources import read_log
from quad_il.evaluation.summary import printable
from quad_il.evaluation.tracking import imitation_error
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import WRENCH_COLUMNS, in_order, write_table

REPLAY_FILE = "replay.csv"
_SHORTEST = 2.0  # s; a node takes a smaller step back in time for a late message, not for a loop


def read_for_replay(path: Path, topics: Mapping[str, str], columns: Mapping[str, str]) -> Log:
    """Our own bag as it is, and any other log as a leader and its followers from time 0."""
    log = read_log(path, topics, columns)
    if not log.is_our_bag:
        log = _as_escort(log)
    needed = ("odom", "reference", "cmd_wrench") if "quad" in log.drones else ("odom",)
    for drone, signals in log.drones.items():
        if lacking := [signal for signal in needed if signal not in signals]:
            raise InputError(f"{path}: {drone} has no {lacking[0]}. Replay a bag of a whole run.")
        if np.ptp(signals["odom"].stamp) < _SHORTEST * 1e9:
            raise InputError(f"{path}: {drone} is logged for under {_SHORTEST:g} s. Log longer.")
    return log


def _as_escort(log: Log) -> Log:
    drones = {"leader": next(iter(log.drones.values()))} if len(log.drones) == 1 else log.drones
    roles = ["leader", "follower", *(f"follower{number}" for number in range(2, len(drones)))]
    if in_order(drones) != roles[: len(drones)]:
        raise InputError(
            f"{log.source}: it has the drones {', '.join(map(printable, drones))}. Give their "
            "roles, as in topics:='leader=/cf1/pose follower=/cf2/pose'."
        )
    shifted = {
        drone: {name: Series(s.stamp - log.start, s.columns) for name, s in drones[drone].items()}
        for drone in in_order(drones)
    }
    return replace(log, drones=shifted)


def save_replay(
    folder: Path, log: Log, answers: Mapping[tuple[str, str], Series]
) -> dict[str, Any]:
    """`answers`, by drone and signal, share their stamps. Returns the metrics."""
    stamps = next(iter(answers.values())).stamp
    columns: dict[str, Any] = {"t": seconds(stamps, log.start)}
    compare = _compare_commands if "quad" in log.drones else _compare_words
    metrics = compare(folder, log, answers, columns)
    write_table(folder / REPLAY_FILE, columns)
    return {"steps": len(stamps), **metrics}


def _compare_commands(
    folder: Path, log: Log, answers: Mapping[tuple[str, str], Series], columns: dict[str, Any]
) -> dict[str, Any]:
    """F against what flew and against the expert's labels. The states are the recorded ones."""
    (answer,) = answers.values()
    columns.update(zip(WRENCH_COLUMNS, answer["wrench"].T, strict=True))
    metrics = {}
    for name, signal in {"flown": "cmd_wrench", "expert": "expert/cmd_wrench"}.items():
        if recorded := log.drones["quad"].get(signal):
            old = recorded.exactly("wrench", answer.stamp)
            columns.update(zip((f"{name}_{c}" for c in WRENCH_COLUMNS), old.T, strict=True))
            known = np.isfinite(old).all(axis=1)
            metrics[f"f_against_{name}"] = imitation_error(answer["wrench"][known], old[known])
    return metrics


def _compare_words(
    folder: Path, log: Log, answers: Mapping[tuple[str, str], Series], columns: dict[str, Any]
) -> dict[str, Any]:
    from quad_il.evaluation.log_figures import draw_words  # matplotlib is slow to import

    time, read = columns["t"], next(s for (_, name), s in answers.items() if name == "phase")
    rows, metrics = {}, {}
    agreements: dict[str, list[bool]] = {"phase": [], "state": []}
    if true := log.drones["leader"].get("phase_true"):
        rows["phase_true"] = true.said(read.stamp)
        metrics = score_words(true, read)
    for (drone, signal), answer in answers.items():
        if recorded := log.drones[drone].get(signal):
            rows[f"{drone}_{signal}_recorded"] = old = recorded.said(answer.stamp)
            agreements[signal] += (old == answer["word"])[old != b""].tolist()
            if true and signal == "phase" and "recorded_accuracy" not in metrics:
                scores = score_words(true, Series(answer.stamp, {"word": old}))
                metrics["recorded_accuracy"] = scores.get("accuracy")
        rows[f"{drone}_{signal}"] = answer["word"]
    columns |= {name: word_cells(words) for name, words in rows.items()}
    draw_words(folder, {name.replace("_", " "): Curve(time, words) for name, words in rows.items()})
    shares = {
        f"{name}_agreement": float(np.mean(same)) for name, same in agreements.items() if same
    }
    words, counts = np.unique(word_cells(read["word"]), return_counts=True)
    return shares | metrics | {f"{w}_steps": int(n) for w, n in zip(words, counts, strict=True)}
