"""`quad-il classify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quad_il.cli.common import Json, Out, Seed, conclude
from quad_il.formats.errors import InputError


def classify(
    tracks: Annotated[list[Path], Argument(help="CSV files with t,x,y,z, at 10 Hz or more.")],
    classifier: Annotated[
        str, Option(help="default, gestures, or a trained classifier's file.")
    ] = "default",
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Read phases and gestures from recorded tracks, each row from earlier rows only."""
    import numpy as np

    from quad_il.escort.classifier import classify_track, load_classifier, read_leader_track
    from quad_il.escort.settings import Phase
    from quad_il.formats.run_folder import add_metrics, create_run_folder, write_table

    paths: dict[str, Path] = {}
    for path in tracks:
        name = f"{path.stem}.phases.csv"
        if paths.setdefault(name, path) != path:
            raise InputError(
                f"{paths[name]} and {path} would both be written as {name}. "
                "Rename one, or classify them separately."
            )
    reader = load_classifier(classifier)
    words = np.array([*map(str, Phase), *reader.words[1:]])
    loaded = {name: read_leader_track(path) for name, path in paths.items()}
    config = {"tracks": list(map(str, tracks)), "classifier": classifier}
    folder = create_run_folder(out, "classify", config)

    counts = {}
    for name, track in loaded.items():
        phase, confidence, signal, signal_confidence = classify_track(reader, track)
        read = words[np.where(signal, len(Phase) + signal - 1, phase)]
        confidence = np.where(signal, signal_confidence, confidence)
        # As text, because a Unix time has more digits than the other columns are given.
        columns = {"t": track.time.astype(str), "phase": read, "confidence": confidence.round(4)}
        write_table(folder / name, columns)
        counts[name] = {word: int(np.count_nonzero(read == word)) for word in words.tolist()}
    totals = {f"{word}_rows": sum(rows[word] for rows in counts.values()) for word in words}
    conclude(add_metrics(folder, totals | {"tracks": counts}), folder, as_json)
