# Crazyflie 2.1+.
# Arm, thrust range and torque per thrust are the firmware's (2026.08). Mass, inertia and lag are
# those identified in crazyflow 0.4.0. The top rotor speed is nominal: it only sets the scale of
# the logged speeds.
format_version: 1
mass: 0.0318                           # kg; weigh your own drone, with its decks
inertia: [1.68e-5, 1.68e-5, 2.98e-5]   # kg·m²
arm_length: 0.046                      # m, centre to motor
thrust_coefficient: 1.92e-08           # N/(rad/s)²: 0.12 N at top speed
torque_coefficient: 1.3421e-10         # N·m/(rad/s)²: 0.00699 m times the thrust
motor_time_constant: 0.058             # s
rotor_speed_min: 816.5                 # rad/s: 0.0128 N
rotor_speed_max: 2500.0                # rad/s
