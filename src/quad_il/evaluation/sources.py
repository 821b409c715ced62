"""From the paths that a user names to logs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from quad_il.evaluation.bag_logs import read_bag_log
from quad_il.evaluation.csv_logs import ROLE, read_csv_log
from quad_il.evaluation.logs import MAX_DRONES, MAX_HOURS, Log
from quad_il.evaluation.summary import printable
from quad_il.formats.bags import is_bag
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import BAG

MAX_RUNS = 24
_NOT_LOGS = re.compile(r"(metrics|replay|.*\.phases)\.csv|\..*")


def parse_mapping(option: str, words: Sequence[str]) -> dict[str, str]:
    mapping = {}
    for word in words:
        key, _, value = (part.strip() for part in word.partition("="))
        if not key or not value or key in mapping:
            raise InputError(f"{option} '{word}': write it as NAME=VALUE, and each NAME once.")
        mapping[key] = value
    return mapping


def read_logs(
    paths: Sequence[Path], topics: Mapping[str, str], columns: Mapping[str, str]
) -> Iterator[tuple[str, Log]]:
    """Each run, under a name of its own. A leader's and its followers' files are one run."""
    runs: dict[Path, list[Path]] = {}
    for path in dict.fromkeys(path.expanduser() for path in paths):
        together = [other for other in paths if ROLE.fullmatch(other.name)]
        if path in together and sum(other.parent == path.parent for other in together) > 1:
            runs.setdefault(path.parent, []).append(path)
        else:
            runs[path] = []
    if len(runs) > MAX_RUNS:
        raise InputError(f"{len(runs)} runs are over the limit of {MAX_RUNS}. Compare fewer.")
    for name, (source, files) in zip(_names(list(runs)), runs.items(), strict=True):
        log = read_csv_log(source, files, columns) if files else read_log(source, topics, columns)
        yield name, log


def read_log(path: Path, topics: Mapping[str, str], columns: Mapping[str, str]) -> Log:
    """A bag, a file, or a folder. Of a run folder the bag is read, or else its CSV files."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if path.suffix == ".bag" and path.is_file():
        raise InputError(f"{path}: this is a ROS 1 bag. Convert it with rosbags-convert.")
    try:
        bag = next((each for each in (path, path / BAG) if each.exists() and is_bag(each)), None)
        log = read_bag_log(bag, topics) if bag else read_csv_log(path, _files(path), columns)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from None
    if len(log.drones) > MAX_DRONES:
        raise InputError(
            f"{path}: it has {len(log.drones)} drones, over the limit of {MAX_DRONES}. "
            "Choose some with --topic."
        )
    ends = [int(log.motion(drone).stamp[end]) for drone in log.drones for end in (0, -1)]
    if (hours := (max(ends) - min(ends)) / 3.6e12) > MAX_HOURS:
        raise InputError(
            f"{path}: its stamps span {hours:.0f} hours, over the limit of {MAX_HOURS:g}. "
            "If the drones are on different clocks, evaluate them one at a time."
        )
    return log


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in path.glob("*.csv") if not _NOT_LOGS.fullmatch(file.name)]
    roles = [file for file in files if ROLE.fullmatch(file.name)]
    if not roles and len(files) != 1:
        raise InputError(
            f"{path}: it is no bag, and holds no quad.csv or leader.csv. Name the CSV files "
            "themselves, each of which is then one run."
        )
    return roles or files


def _names(sources: list[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    parts = []
    for source in map(Path.resolve, sources):
        is_in_run = source.name == BAG or ROLE.fullmatch(source.name)
        parts.append((source.parent if is_in_run else source).parts[1:])
    for length in (1, 2, 3):
        names = [printable("/".join(each[-length:])[-60:]) for each in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{number}: {printable(each[-1])}" for number, each in enumerate(parts, start=1)]
