"""`quad-il doctor`."""

from typing import Annotated

from typer import Exit, Option

from quad_il.cli.common import Json


def doctor(
    fleet: Annotated[
        str, Option(help="A crazyflies.yaml to check.", show_default="the shipped one")
    ] = "",
    as_json: Json = False,
) -> None:
    """Check that this computer is ready to fly Crazyflies."""
    from quad_il.formats.fleet import DEFAULT_FLEET
    from quad_il.formats.run_folder import to_json
    from quad_il.hardware.checkup import examine

    findings = examine(fleet or DEFAULT_FLEET)
    healthy = all(finding.status != "problem" for finding in findings)
    if as_json:
        print(to_json({"ok": healthy, "findings": [finding._asdict() for finding in findings]}))
    else:
        for check, status, detail, remedy in findings:
            print(f"{status:<8} {check:<12} {detail}" + (f"\n{'':22}{remedy}" if remedy else ""))
    raise Exit(0 if healthy else 1)
