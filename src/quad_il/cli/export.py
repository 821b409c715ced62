"""`quad-il export`."""

import importlib.util
import sys
from enum import Enum
from typing import Annotated

from typer import Argument, Option

from quad_il.cli.common import Json, Out, Seed, conclude
from quad_il.formats.errors import InputError


class Format(str, Enum):
    ONNX = "onnx"
    C = "c"
    CRAZYFLIE = "crazyflie"


def export(
    policy: Annotated[str, Argument(help="A shipped policy, a policy file or a training folder.")],
    form: Annotated[
        Format, Option("--format", case_sensitive=False, help="crazyflie is a firmware app.")
    ],
    airframe: Annotated[
        str, Option(help="If given, a policy for another airframe is refused.", show_default=False)
    ] = "",
    out: Out = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write a policy as ONNX, as C or as a Crazyflie controller, with test vectors."""
    from quad_il.control.policy import load_policy
    from quad_il.flight.airframe import load_airframe
    from quad_il.formats.run_folder import add_metrics, create_run_folder
    from quad_il.learning.export import c_source, crazyflie
    from quad_il.learning.export.vectors import record_vectors, write_vectors

    loaded = load_policy(policy)
    if airframe:
        loaded.check_fits(load_airframe(airframe), loaded.rate)
    if form is Format.CRAZYFLIE:
        crazyflie.check_flies_on_board(loaded)
    if form is Format.ONNX and importlib.util.find_spec("onnx") is None:
        raise InputError("the onnx package was not found. Run: pip install '.[onnx]'")

    config = {"policy": policy, "format": form.value, "seed": seed}
    folder = create_run_folder(
        out, "export", config | {"airframe": loaded.airframe.model_dump(mode="json")}
    )
    vectors = record_vectors(loaded, seed)
    write_vectors(folder / "test_vectors.csv", vectors)
    if form is Format.ONNX:
        from quad_il.learning.export.onnx_model import write_onnx

        write_onnx(folder / "policy.onnx", loaded)
    else:
        c_source.write_self_test(folder, loaded, vectors)
        (c_source.write_c if form is Format.C else crazyflie.write_crazyflie_app)(folder, loaded)
    if form is Format.CRAZYFLIE:
        print("This controller has not been flown. Try it inside a net.", file=sys.stderr)
    files = ", ".join(sorted(path.name for path in folder.iterdir()))
    results = {"format": form.value, "rate_hz": loaded.rate, "files": files}
    conclude(add_metrics(folder, results), folder, as_json)
