"""Hardware missions on the software drones' clock: false aborts, random faults, and deadlines.

Usage: python benchmarks/missions.py [MISSIONS]
"""

import sys
from collections import Counter

import numpy as np

from common import show
from quad_il.hardware.outbox import Order
from simulated_mission import Flight, randomly_faulty

DETECTED = {
    "leader node killed": {"mishaps": {"leader node killed": 5}},
    "follower node killed": {"mishaps": {"follower node killed": 5}},
    "classifier killed": {"mishaps": {"phase classifier killed": 5}},
    "supervisor killed": {"mishaps": {"supervisor killed": 5}},
    "NaN request": {"mishaps": {"nan request": 5}},
    "NaN command": {"mishaps": {"nan command": 5}},
    "blocked send": {"mishaps": {"follower blocked": 5}},
    **{
        kind: {"faults": [f"follower:{kind},at=7"]}
        for kind in ("silence", "frozen", "jump", "delay", "low_battery")
    },
}


def summarise(name, flights):
    metrics = [flight.room.metrics() for flight in flights]
    show(f"{name}: least separation (m)", [min(m["least_separation_m"] for m in metrics)])
    reasons = Counter(flight.reason.split(": ")[-1].rstrip("0123456789. mV") for flight in flights)
    print(f"{name}: endings", dict(reasons.most_common()))


def main(count):
    poor_link = ["all:loss=0.05", "all:delay=0.05"]
    clean = [
        Flight(poor_link, seed=seed, arguments={"follower": ("fsm", "ppo")[seed % 2]}).fly()
        for seed in range(count)
    ]
    show("no fault: missions aborted", [sum(f.mission.ending.aborted for f in clean)], "d")
    show("no fault: missions with a violation", [sum(bool(f.violations()) for f in clean)], "d")
    summarise("no fault", clean)

    faulty, violations = [], 0
    for seed in range(count):
        flight, unreachable = randomly_faulty(seed)
        faulty.append(flight)
        if found := flight.fly().violations(unreachable):
            violations += 1
            print("violation:", seed, flight.faults[2:], flight.mishaps, flight.reason, found)
    show("random faults: missions with a violation", [violations], "d")
    summarise("random faults", faulty)

    for name, fault in DETECTED.items():
        flight = Flight(**fault).fly()
        began = 7 if "faults" in fault else flight.armed_at + 5
        descent = next(
            time
            for time, (order, velocity) in flight.links["leader"].sent
            if time >= flight.ended_at and order is Order.VELOCITY and velocity[2] < 0
        )
        delays = np.array([flight.ended_at - began, descent - flight.ended_at])
        show(f"{name}: to detection, then to a descent (s)", delays, ".2f")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
