"""Topic names. Those of a drone lie under /quad_il/<drone>/."""

NAMESPACE = "/quad_il"
QUAD = "quad"  # the drone of a tracking flight

CLOCK = "/clock"
DIAGNOSTICS = "/diagnostics"
STEP_DONE = f"{NAMESPACE}/step_done"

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

LEADER, FOLLOWER = ESCORT = ("leader", "follower")
BATTERY = "battery"
STATUS = "status"
PHASE = "phase"
PHASE_TRUE = "phase_true"
STATE = "state"
REQUEST = "request"
VELOCITY_COMMAND = "cmd_vel"
MODE = "mode"

START = f"{NAMESPACE}/start"
LAND = f"{NAMESPACE}/land"
EMERGENCY = f"{NAMESPACE}/emergency"


def of(drone: str, topic: str) -> str:
    return f"{NAMESPACE}/{drone}/{topic}"


def quad(topic: str) -> str:
    return of(QUAD, topic)
