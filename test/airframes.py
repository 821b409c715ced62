"""Random airframes that a lab might build."""

import math

from quad_il.flight.airframe import Airframe


def sane_airframe(rng):
    """30 g to 5 kg, thrust-to-weight 1.5 to 6, lag 20 to 120 ms, size in proportion to mass."""
    mass = math.exp(rng.uniform(math.log(0.03), math.log(5)))
    arm = 0.18 * mass**0.38 * rng.uniform(0.8, 1.25)
    moment = mass * arm**2 * rng.uniform(0.15, 0.35)
    top_speed = 900 / mass**0.3
    thrust_coefficient = rng.uniform(1.5, 6) * mass * 9.81 / 4 / top_speed**2
    return Airframe(
        mass=mass,
        inertia=(moment, moment * rng.uniform(0.85, 1.2), moment * rng.uniform(1.6, 2)),
        arm_length=arm,
        thrust_coefficient=thrust_coefficient,
        torque_coefficient=thrust_coefficient * arm * rng.uniform(0.05, 0.16),
        motor_time_constant=rng.uniform(0.02, 0.12),
        rotor_speed_min=top_speed * rng.uniform(0, 0.2),
        rotor_speed_max=top_speed,
    )
