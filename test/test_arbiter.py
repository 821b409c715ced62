import numpy as np
import pytest

from quad_il.control.arbiter import Arbiter, Pilot

EXPERT, POLICY = Pilot.EXPERT, Pilot.POLICY


def arbiter(beta=1.0, backup=False, lockstep=False):
    return Arbiter(beta=beta, backup=backup, timeout=0.022, lockstep=lockstep, seed=0)


def flown(judge, steps, pilots):
    """For each step, the set of pilots whose command was passed on."""
    return [{judge.offer(p, step / 200, step / 200) for p in pilots} - {None} for step in steps]


def test_the_mixture_does_not_depend_on_who_answers_first():
    one = flown(arbiter(0.7, lockstep=True), range(2000), [EXPERT, POLICY])
    assert one == flown(arbiter(0.7, lockstep=True), range(2000), [POLICY, EXPERT])
    assert np.mean([pilots == {EXPERT} for pilots in one]) == pytest.approx(0.7, abs=0.03)


def test_nothing_flies_until_the_backup_is_there():
    assert flown(arbiter(backup=True), range(3), [EXPERT]) == [set()] * 3


def test_the_backup_takes_over_in_25_ms_and_hands_back_to_a_steady_expert():
    judge = arbiter(backup=True)
    assert flown(judge, range(10), [POLICY, EXPERT]) == [{EXPERT}] * 10
    assert flown(judge, range(10, 20), [POLICY]) == [set()] * 4 + [{POLICY}] * 6
    back = flown(judge, range(20, 200), [EXPERT, POLICY])
    assert back[:99] == [{POLICY}] * 99
    assert back[102:] == [{EXPERT}] * 78


def test_in_lockstep_a_slow_expert_is_awaited_and_a_dead_one_is_not():
    judge = arbiter(backup=True, lockstep=True)
    flown(judge, range(2), [EXPERT, POLICY])
    assert [judge.offer(POLICY, 0.01, wall) for wall in (5.0, 5.9, 6.1)] == [None, None, POLICY]
    assert judge.offer(POLICY, 0.015, 6.101) is POLICY
