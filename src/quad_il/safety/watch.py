"""One real drone's telemetry: what can be believed of it, and the faults that it shows."""

import math

from quad_il.compute.records import flatten
from quad_il.flight.geometry import Vec3
from quad_il.safety.limits import GROUND_HEIGHT
from quad_il.safety.link import ONBOARD_CLOCK_WRAP, Link, LinkState, SupervisorBits, Telemetry

SILENT_AFTER = 0.3  # s: fifteen packets, which 30% loss does not take in a row
_FROZEN_AFTER = 0.3  # s; a live estimate never repeats to the last bit
_BLOCKED_AFTER = 0.2  # s
_LATE = 0.15  # s of delay beyond the least that was seen
_LATE_FOR = 0.3  # s
_CLOCK_DRIFT = 1e-3  # far more than that of two crystals
_JUMP = 0.2  # m that the velocity does not explain
_JUMP_ALLOWANCE = 1.0  # m/s more, over a gap
_EMPTY_BATTERY = {True: 3.2, False: 3.35}  # V, the firmware's: brushed, and brushless
_EMPTY_FOR = 1.0  # s, so that the sag of one manoeuvre passes
_DOWNED = SupervisorBits.LOCKED | SupervisorBits.CRASHED | SupervisorBits.TUMBLED


class Watch:
    """Before take-off, positions are taken as they come. In flight, jumps are taken out of them."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.telemetry: Telemetry | None = None  # the latest that could be believed
        self.stamp = math.nan  # s, when `position` was measured
        self.position = Vec3(math.nan, math.nan, math.nan)
        self._seen: Telemetry | None = None
        self._onboard = 0.0  # s, unwrapped
        self._least_offset = math.inf  # s, between the two clocks
        self._correction = Vec3(0.0, 0.0, 0.0)
        self._changed_at = self._prompt_at = self._charged_at = -math.inf
        self._jump = 0.0  # m

    def update(self, in_flight: bool) -> bool:
        """Look at the link. Says whether there is a new position."""
        new, old = self.link.telemetry, self.telemetry
        if new is None or new is self._seen:
            return False
        self._seen = new
        elapsed = (new.onboard - old.onboard) % ONBOARD_CLOCK_WRAP if old else 0.0
        is_older = old is not None and not 0 < elapsed < ONBOARD_CLOCK_WRAP / 2
        if is_older or not math.isfinite(sum(flatten(_motion(new)))):
            return False
        self.telemetry = new
        self._onboard += elapsed
        drifted = self._least_offset + _CLOCK_DRIFT * elapsed
        self._least_offset = min(drifted, new.received - self._onboard)
        stamp = self._onboard + self._least_offset
        if new.received - stamp < _LATE:
            self._prompt_at = new.received
        if new.battery >= _EMPTY_BATTERY[SupervisorBits.AUTO_ARM in new.supervisor]:
            self._charged_at = new.received

        if in_flight and old:
            if _motion(new) == _motion(old):
                return False
            gap = stamp - self.stamp
            flown = (old.velocity + new.velocity) * (gap / 2)
            jump = new.position - old.position - flown
            if gap < SILENT_AFTER and math.hypot(*jump) > _JUMP + _JUMP_ALLOWANCE * gap:
                self._jump, self._correction = math.hypot(*jump), self._correction - jump
        self._changed_at = new.received
        self.stamp, self.position = stamp, new.position + self._correction
        return True

    def silence(self, now: float) -> float:
        return now - self.telemetry.received if self.telemetry else math.inf

    def is_blind(self, now: float) -> bool:
        """Whether its position is unknown, because it is silent or its estimate is frozen."""
        return now - self._changed_at > _FROZEN_AFTER

    @property
    def is_downed(self) -> bool:
        return self.telemetry is not None and bool(self.telemetry.supervisor & _DOWNED)

    def is_cut_off(self, now: float) -> bool:
        """Whether commands may not be reaching it."""
        is_unheard = self.silence(now) > SILENT_AFTER or self.link.state is not LinkState.UP
        return is_unheard or self.link.blocked_for > _BLOCKED_AFTER

    def is_out_of_hand(self, now: float) -> bool:
        return self.is_cut_off(now) or self.is_downed

    def is_low(self, now: float) -> bool:
        """Known to be at the ground. After a jump, both heights must say so."""
        if self.telemetry is None or self.is_blind(now):
            return False
        return max(self.position.z, self.telemetry.position.z) < GROUND_HEIGHT

    def fault(self, now: float) -> str | None:
        """Why a flight must end."""
        assert self.telemetry is not None
        received = self.telemetry.received
        faults = {
            "its link is lost": self.link.state is not LinkState.UP,
            "it is silent": self.silence(now) > SILENT_AFTER,
            "a send to it is blocked": self.link.blocked_for > _BLOCKED_AFTER,
            "it has tumbled or locked": self.is_downed,
            "its estimate is frozen": received - self._changed_at > _FROZEN_AFTER,
            f"its position jumped by {self._jump:.2f} m": self._jump > 0,
            "its telemetry is late": received - self._prompt_at > _LATE_FOR + _LATE,
            f"its battery is at {self.telemetry.battery:.2f} V": received - self._charged_at
            > _EMPTY_FOR,
        }
        return next((fault for fault, holds in faults.items() if holds), None)


def _motion(telemetry: Telemetry) -> tuple[Vec3, Vec3]:
    return telemetry.position, telemetry.velocity
