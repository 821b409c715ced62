"""The sets of features that a policy can have."""

from typing import Literal, NamedTuple

from quad_il.compute.records import field_names
from quad_il.control.agile_features import AgileFeatures
from quad_il.control.features import FEATURE_NAMES

LayoutName = Literal["paper", "agile", "onboard"]

PAPER, AGILE, ONBOARD = range(3)


class Layout(NamedTuple):
    code: int  # for kernels
    names: tuple[str, ...]
    needs_jerk_and_snap: bool


LAYOUTS: dict[LayoutName, Layout] = {
    "paper": Layout(PAPER, FEATURE_NAMES, needs_jerk_and_snap=False),
    "agile": Layout(AGILE, field_names(AgileFeatures), needs_jerk_and_snap=True),
    # The agile features, with jerk and snap estimated from the reference's acceleration.
    "onboard": Layout(ONBOARD, field_names(AgileFeatures), needs_jerk_and_snap=False),
}
