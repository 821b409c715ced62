"""What the escort's tests share."""

import csv
from itertools import groupby
from pathlib import Path

import numpy as np

from quad_il.escort.mission import plan_mission
from quad_il.escort.simulation import fly_escorts
from quad_il.formats.tracks import Track

NANOBENCH = sorted((Path(__file__).parents[2] / "shared/data/nanobench").glob("*.csv"))
UNIX_TIME = 1_772_422_003.25


def fly(seed=0, **choices):
    """The logs of a mission, and its settings."""
    rng = np.random.default_rng(seed)
    mission = plan_mission(rng, **choices)
    logs = fly_escorts(mission.plans, mission.crew, mission.tier, mission.settings, rng)
    return list(logs), mission.settings


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def columns(path):
    header, *rows = csv.reader(path.read_text().splitlines())
    return dict(zip(header, np.transpose(rows), strict=True))


def story(words):
    """Each spell of a word, once."""
    return [word for word, _ in groupby(words)]


def scripted_track(rate, noise=0.0, course=0.7, seed=0):
    """Hover to 4 s, move to 8 s, climb to 10 s, hover to 13 s, then land: no simulator's."""
    time = np.arange(0, 20, 1 / rate)
    distance = np.interp(time, [4, 8], [0, 2])
    height = np.interp(time, [8, 10, 13, 17], [0.8, 1.6, 1.6, 0])
    position = np.column_stack([distance * np.cos(course), distance * np.sin(course), height])
    position += np.random.default_rng(seed).normal(0, noise, position.shape)
    return Track(time, position, None)


def settled_truth(time):
    """The phases of `scripted_track`, and "" where it has just switched."""
    truth = np.full(len(time), "", "U5")
    for start, stop, phase in (
        (1, 4, "hover"),
        (4.6, 10, "move"),
        (10.7, 13, "hover"),
        (13.6, 20, "land"),
    ):
        truth[(time >= start) & (time < stop)] = phase
    truth[(time > 8) & (time < 8.6)] = ""
    return truth


def nanobench_stages(path):
    """A real flight's cruise and descent, as masks made from its logged set-point and height."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    time, height, target = table["t"], table["pz"], table["sp_ctrltarget_z"]
    at_height = np.flatnonzero(target > target.max() - 0.01)
    cruise = (time >= time[at_height[0]]) & (time <= time[at_height[-1]])
    level = np.median(height[cruise])
    descent = (time > time[at_height[-1]]) & (height < level - 0.15) & (height > 0.15)
    return cruise, descent
