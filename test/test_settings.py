import re

import pytest

from quad_il.flight.airframe import load_airframe
from quad_il.formats.errors import InputError
from quad_il.formats.run_folder import create_run_folder
from quad_il.formats.settings import SHIPPED, shipped_names
from quad_il.learning.recipe import load_recipe

PAPER = (SHIPPED / "airframes" / "paper.yaml").read_text()
ALIAS_BOMB = "mass: [&a0 [1, 1]" + "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(25)) + "]"


def with_mass(line):
    return re.sub(r"(?m)^mass:.*$", line, PAPER)


def load(tmp_path, text):
    (tmp_path / "mine.yaml").write_bytes(text.encode())
    return load_airframe(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PAPER.replace("\n", "\r\n"),
        with_mass("Mass: '1.4'"),
        with_mass("mass: 14e-1"),
        PAPER.replace("arm_length", "Arm length").replace("format_version: 1", ""),
    ],
)
def test_usual_spellings_read_alike(tmp_path, paper, text):
    assert load(tmp_path, text) == paper


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_mass("mas: 1.4"), "unknown key 'mas'. Did you mean 'mass'"),
        (with_mass(""), r"'mass' is missing. Add it \(kg\)"),
        (with_mass("mass: -1"), "'mass' is -1. It should be greater than 0"),
        (with_mass("mass: .nan"), "'mass' is nan"),
        (with_mass("mass: true"), "'mass' cannot be true"),
        (with_mass("mass: 1,4"), "'mass' is '1,4'"),
        (with_mass("mass: 4"), "too weak to hover.*Lower 'mass'"),
        (with_mass("mass: 0.1"), "cannot descend"),
        (with_mass("mass: 1\nmass: 2"), "line 4: found duplicate key"),
        (with_mass("mass: 1\nMASS: 2"), "given twice"),
        (with_mass("mass: !!python/object/apply:os.getpid []"), "line 3"),
        (with_mass("mass: " + "[" * 5000), "depth"),
        (with_mass(ALIAS_BOMB), "'mass' is"),
        (PAPER.replace("0.02636", "0"), "'inertia.3' is 0"),
        (PAPER.replace("format_version: 1", "format_version: 2"), "'format_version' is 2"),
        (with_mass("mass:"), "'mass' is empty"),
        (with_mass("mass:\N{NO-BREAK SPACE}1.4"), "line 3 has a no-break space"),
        ("", "key: value"),
        ("#" * 300_000, "over the limit"),
    ],
    ids=range(19),
)
def test_a_fault_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        load(tmp_path, text)


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(InputError, match=", ".join(shipped_names("airframes"))):
        load_airframe("crazyfly")


def test_the_paper_recipe_is_the_papers():
    recipe = load_recipe("paper")
    assert (recipe.rounds, recipe.epochs, recipe.batch_size) == (50, 30, 20)
    assert (recipe.optimiser, recipe.loss, recipe.hidden) == ("adam", "mse", (64, 32, 16, 8))
    assert [recipe.learning_rate_at(progress) for progress in (0, 0.9)] == [0.005, 0.005]
    assert recipe.beta(2) == pytest.approx(0.81)


def test_earlier_results_are_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (create_run_folder(None, "fly", {}) for _ in range(2))
    assert first != second
    with pytest.raises(InputError, match="not empty"):
        create_run_folder(first, "fly", {})
