"""A policy as C99 that needs only `sqrtf`, `fabsf` and `rintf`, and no heap."""

import re
import textwrap
from collections import defaultdict
from pathlib import Path
from string import Template

import numpy as np
from numpy.typing import NDArray

from quad_il.control.layouts import LAYOUTS
from quad_il.control.policy import Policy
from quad_il.learning.export.program import (
    EXPORT_VERSION,
    MEMORY_SIZE,
    Program,
    allocation_program,
    feature_program,
    tanh_program,
)
from quad_il.learning.export.vectors import TOLERANCE, Vectors, full_scale

_TEMPLATES = Path(__file__).with_name("templates")
_EXPRESSIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-({})",
    "absolute": "fabsf({})",
    "sqrt": "sqrtf({})",
    "rint": "rintf({})",
    "less": "{} < {}",
    "greater": "{} > {}",
    "where": "{} ? {} : {}",
}


def write_c(folder: Path, policy: Policy) -> None:
    """quad_il_policy.h and quad_il_policy.c."""
    widths, layers = policy.network.widths, policy.network.unscaled_layers()
    fill(
        folder / "quad_il_policy.h",
        policy,
        memory_size=MEMORY_SIZE,
        widest=max(widths),
        needs_jerk_and_snap=int(LAYOUTS[policy.layout].needs_jerk_and_snap),
    )
    fill(
        folder / "quad_il_policy.c",
        policy,
        widths=", ".join(map(str, widths)),
        layer_count=len(layers),
        weights=initialiser(
            np.concatenate([np.column_stack(each[::-1]).ravel() for each in layers])
        ),
        tanh=_statements(tanh_program()),
        features=_statements(feature_program(policy)),
        allocation=_statements(allocation_program(policy)),
    )


def write_self_test(folder: Path, policy: Policy, vectors: Vectors) -> None:
    flights, steps = vectors.command.shape[:2]
    fill(
        folder / "self_test.c",
        policy,
        flights=flights,
        steps=steps,
        tolerance=literal(TOLERANCE),
        full_scale=initialiser(full_scale(policy)),
        vectors=initialiser(np.concatenate(vectors, axis=-1)),
    )


def fill(path: Path, policy: Policy, **values: object) -> None:
    """Write the template that has the name of `path`."""
    template = Template((_TEMPLATES / f"{path.name}.in").read_text(encoding="utf-8"))
    # A file's name must not end its comment, splice a line or form a trigraph.
    source = re.sub(r"[^A-Za-z0-9 ._-]", "_", Path(policy.name.strip("'")).name)
    shared = {"source": source, "version": EXPORT_VERSION, "rate": literal(policy.rate)}
    path.write_text(template.substitute(shared, **values), encoding="utf-8")


def literal(value: float | np.floating) -> str:
    """The shortest text that gives the same float32."""
    return f"{np.float32(value)!s}f"


def initialiser(values: NDArray[np.floating]) -> str:
    text = ", ".join(map(literal, values.ravel()))
    indent = " " * 4
    return textwrap.fill(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _statements(program: Program) -> str:
    """Each result is stored as soon as it is known, which keeps the stack small."""
    stores = defaultdict(list)
    for array, numbers in program.results.items():
        for index, number in enumerate(numbers):
            stores[number].append(f"{array}[{index}]")
    texts: dict[int, str] = {}
    lines = []
    for number, (name, operands) in program.operations.items():
        if name == "input":
            texts[number] = "{}[{}]".format(*operands)
        elif name == "constant":
            texts[number] = literal(*operands)
        else:
            texts[number] = f"v{number}"
            kind = "int" if name in ("less", "greater") else "float"
            expression = _EXPRESSIONS[name].format(*(texts[operand] for operand in operands))
            lines.append(f"const {kind} v{number} = {expression};")
        lines += [f"{place} = {texts[number]};" for place in stores[number]]
    return textwrap.indent("\n".join(lines), " " * 4)
