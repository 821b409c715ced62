"""The manual: its links lead somewhere, and each page's commands run, in order."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from quad_il.cli.main import app
from quad_il.ros.graphs import GRAPHS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# Long commands run with less to do. Of two values for an option, the later one counts.
SHORTENED = {
    "train controller": "--rounds 1",
    "train classifier": "--flights 100 --updates 50",
    "train follower": "--iterations 1",
    "--episodes": "--episodes 3",
    "robustness": "--flights 2",
    "run escort_sim": "lockstep:=true",
    "run sim_dagger": "duration:=2 round_duration:=0.5",
}
# These are only parsed here, and run by the test named.
RUN_ELSEWHERE = {
    "--recipe paper": "test_dagger.py",
    "--resume": "test_dagger.py",
    "quad-il sweep": "test_sweep.py",
    "quad-il emulate": "test_emulate_command.py",
    "run escort_real backend": "test_real_graph.py",
    "examples/loop_": "test_signals.py",
    "--topic": "test_evaluate.py",
    "--column": "test_evaluate.py",
}


def shell_lines(page):
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.S | re.M)
    text = "".join(block for language, block in blocks if not language).replace("\\\n", " ")
    return [re.sub(r"\s+# .*", "", line).strip() for line in text.splitlines()]


def check_launch_arguments(graph, words):
    declared = {name for name, *_ in GRAPHS[graph.removesuffix(".launch.py")].declared_arguments()}
    assert {word.partition(":=")[0] for word in words if ":=" in word} <= declared


def parse(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("quad-il", words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("ros_domain")
def test_the_commands_of_a_page_run(page, quad_il, tmp_path):
    for folder in "examples", "config":
        (tmp_path / folder).symlink_to(ROOT / folder)
    for line in shell_lines(page):
        words = shlex.split(line)
        if line.startswith("ros2 launch quad_il"):  # test_launch_files.py runs them
            check_launch_arguments(words[3], words[4:])
        elif line.startswith("quad-il") and any(part in line for part in RUN_ELSEWHERE):
            parse(words[1:])
        elif line.startswith("quad-il"):
            less = " ".join(options for part, options in SHORTENED.items() if part in line)
            quad_il(*words[1:], *less.split())
        elif line.startswith("printf"):
            subprocess.run(line, shell=True, check=True, cwd=tmp_path)
        elif line.startswith("python examples/"):
            subprocess.run([sys.executable, *words[1:]], check=True, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


def test_the_reference_names_every_command_and_launch_argument():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    names = {name for graph in GRAPHS.values() for name, *_ in graph.declared_arguments()}
    names |= set(typer.main.get_command(app).commands)
    assert [name for name in names if not re.search(rf"`{name}[` ]", reference)] == []
