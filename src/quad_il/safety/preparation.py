"""From switched-on drones to armed ones: connect, reset the estimators, check, wait, arm."""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TypeAlias

from quad_il.safety.craft import Craft
from quad_il.safety.link import LinkError, LinkState
from quad_il.safety.orders import Status
from quad_il.safety.preflight import Positioning, flight_parameters, unfitness, unrest

_SILENT_AFTER = 2.0  # s
_STEADY_FOR = 1.5  # s that every drone must rest on its mark
_STEADY_WITHIN = 4.0  # s
_CHECK_LIFETIME = 1.0  # s; after a longer wait for the start, the estimators are reset again
_ARMED_WITHIN = 2.0  # s

Waiting: TypeAlias = Generator[Status, None, None]


class Preparation:
    """The procedure is a generator that yields wherever it waits, so that nothing blocks.

    Advance `steps` once a tick. It ends when all are armed, or raises `LinkError`.
    """

    def __init__(self, crafts: Sequence[Craft], positioning: Positioning) -> None:
        self.now = 0.0
        self.start_is_ordered = False
        self._crafts, self._positioning = crafts, positioning
        self.steps: Iterator[Status] = self._procedure()

    def _procedure(self) -> Waiting:
        yield from self._connect()
        yield from self._reset_and_check()
        ready_at = self.now
        while not self.start_is_ordered:
            self._check_fitness()
            yield Status.READY
        if self.now - ready_at > _CHECK_LIFETIME:
            yield from self._reset_and_check()
        yield from self._arm()

    def _connect(self) -> Waiting:
        """Each link has its own deadline."""
        while not all(c.link.state is LinkState.UP and c.watch.telemetry for c in self._crafts):
            if failed := [c.link for c in self._crafts if c.link.state is LinkState.FAILED]:
                raise LinkError(" ".join(dict.fromkeys(link.problem for link in failed)))
            yield Status.PREPARING

    def _reset_and_check(self) -> Waiting:
        self._check_fitness()
        writes = []
        for craft in self._crafts:
            ours = flight_parameters(craft.robot, self._positioning)
            theirs = {k: v for k, v in craft.robot.parameters.items() if k not in ours}
            writes.append(craft.link.write_parameters(theirs | ours))
        while not all(write.done() for write in writes):
            yield Status.PREPARING
        for write in writes:
            write.result()

        began = steady_since = self.now
        while self.now - steady_since < _STEADY_FOR:
            self._check_fitness()
            if problem := self._first(self._unrest):
                if self.now - began > _STEADY_WITHIN - _STEADY_FOR:
                    raise LinkError(problem)
                steady_since = self.now
            yield Status.PREPARING

    def _arm(self) -> Waiting:
        began = self.now
        while waiting := [craft for craft in self._crafts if not craft.can_fly]:
            self._check_fitness()
            if self.now - began > _ARMED_WITHIN:
                raise LinkError(f"{waiting[0].robot.name}: it does not arm. Restart it.")
            for craft in waiting:
                craft.arm(self.now)
            yield Status.PREPARING

    def _check_fitness(self) -> None:
        if problem := self._first(self._unfitness):
            raise LinkError(problem)

    def _unfitness(self, craft: Craft) -> str | None:
        if craft.watch.silence(self.now) > _SILENT_AFTER:
            return "it has fallen silent. Check its battery and its distance from the radio."
        return unfitness(craft.link, self._positioning)

    def _unrest(self, craft: Craft) -> str | None:
        assert craft.watch.telemetry is not None
        if craft.watch.is_blind(self.now):
            return "its telemetry has gaps. Move it closer to the radio, or log less."
        return unrest(craft.watch.telemetry, craft.robot, self._positioning)

    def _first(self, check: Callable[[Craft], str | None]) -> str | None:
        findings = ((craft.robot.name, check(craft)) for craft in self._crafts)
        return next((f"{name}: {problem}" for name, problem in findings if problem), None)
