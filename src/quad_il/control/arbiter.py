"""Whose command flies: DAgger's β mixture, and the policy as the expert's backup."""

from enum import Enum

import numpy as np

LOCKSTEP_PATIENCE = 1.0  # s of wall time; simulated time stands still while the expert is awaited
HAND_BACK_AFTER = 0.5  # s for which a returning expert must keep up before it flies again


class Pilot(Enum):
    EXPERT = "expert"
    POLICY = "policy"


class Arbiter:
    """Is told of each command as it arrives, and answers with the pilot whose latest is to fly."""

    def __init__(
        self, *, beta: float, backup: bool, timeout: float, lockstep: bool, seed: int
    ) -> None:
        self.beta = beta
        self.expert_silent = False
        self._backup, self._timeout, self._lockstep, self._seed = backup, timeout, lockstep, seed
        self._latest: dict[Pilot, float] = {}
        self._policy_waiting_since = 0.0
        self._expert_last_missed = 0.0

    def offer(self, pilot: Pilot, time: float, wall_time: float) -> Pilot | None:
        """`pilot` has answered the state of `time`. None means that nothing is to be sent yet."""
        if pilot is Pilot.POLICY and time != self._latest.get(pilot):
            self._policy_waiting_since = wall_time
        self._latest[pilot] = time
        if self.beta == 1 and not self._backup:
            return pilot if pilot is Pilot.EXPERT else None
        if len(self._latest) < 2:  # nothing flies until both are known to be there
            return None

        if pilot is Pilot.POLICY and (self._backup or self.beta == 0):
            self._watch_expert(time, wall_time)
        chosen = Pilot.POLICY if self.expert_silent else self._draw(time)
        if self._lockstep and not self.expert_silent:
            return chosen if self._latest[Pilot.EXPERT] == self._latest[Pilot.POLICY] else None
        return chosen if chosen is pilot else None

    def _watch_expert(self, time: float, wall_time: float) -> None:
        lag = time - self._latest[Pilot.EXPERT]
        waited = wall_time - self._policy_waiting_since
        missed = lag > self._timeout or (self._lockstep and lag > 0 and waited > LOCKSTEP_PATIENCE)
        if missed:
            self.expert_silent, self._expert_last_missed = True, time
        elif time - self._expert_last_missed > HAND_BACK_AFTER:
            self.expert_silent = False

    def _draw(self, time: float) -> Pilot:
        """A function of the step, so that asking twice or in another order changes nothing."""
        if 0 < self.beta < 1:
            chance = np.random.default_rng([self._seed, abs(round(time * 1e6))]).random()
            return Pilot.EXPERT if chance < self.beta else Pilot.POLICY
        return Pilot.EXPERT if self.beta else Pilot.POLICY
