"""Topic names. Those of a drone lie under /quad_il/<drone>/."""

import re

NAMESPACE = "/quad_il"
QUAD = "quad"  # the drone of a tracking flight

CLOCK = "/clock"
DIAGNOSTICS = "/diagnostics"
STEP_DONE = f"{NAMESPACE}/step_done"
RECEIPT = f"{NAMESPACE}/recorded"
REPLAY = f"{NAMESPACE}/replay"  # in place of the namespace, for what nodes say of an old flight
VIEW = f"{NAMESPACE}/view"  # in place of the namespace, for what the visualizer draws

ODOM = "odom"
TRUTH = "truth"
REFERENCE = "reference"
EXPERT_COMMAND = "expert/cmd_wrench"
POLICY_COMMAND = "policy/cmd_wrench"
COMMAND = "cmd_wrench"
PILOT = "pilot"
BETA = "beta"
BETA_APPLIED = "beta_applied"
CHECKPOINT = "policy/checkpoint"
CHECKPOINT_LOADED = "policy/loaded"
PROGRESS = "dagger/progress"
SOLO = "dagger/solo"

LEADER, FOLLOWER = "leader", "follower"  # the others are follower2 and so on
BATTERY = "battery"
STATUS = "status"
PHASE = "phase"
PHASE_TRUE = "phase_true"
STATE = "state"
REQUEST = "request"
VELOCITY_COMMAND = "cmd_vel"
MODE = "mode"
DROP_OUT = "drop_out"  # a follower's service

MARKERS = f"{VIEW}/markers"
PATH = "path"
REFERENCE_PATH = "reference_path"
TF = "/tf"

START = f"{NAMESPACE}/start"
LAND = f"{NAMESPACE}/land"
EMERGENCY = f"{NAMESPACE}/emergency"


def of(drone: str, topic: str) -> str:
    return f"{NAMESPACE}/{drone}/{topic}"


def drone(topic: str) -> str:
    return topic.split("/")[2]


def leaf(topic: str) -> str:
    """What `of` was given after the drone."""
    return "/".join(topic.split("/")[3:])


def public(topic: str) -> str:
    """The name of a topic before a real flight or a replay made it private."""
    return re.sub(rf"^{NAMESPACE}/(run_[0-9a-f]+|replay)/", f"{NAMESPACE}/", topic)


def view(drone: str, topic: str) -> str:
    return f"{VIEW}/{drone}/{topic}"


def is_view(topic: str) -> bool:
    return topic.startswith(f"{VIEW}/")


def quad(topic: str) -> str:
    return of(QUAD, topic)
