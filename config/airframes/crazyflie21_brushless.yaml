# Crazyflie 2.1 Brushless.
# Arm, thrust range and torque per thrust are the firmware's (2026.08). Mass, inertia and lag are
# those identified in crazyflow 0.4.0. The top rotor speed is nominal: it only sets the scale of
# the logged speeds.
format_version: 1
mass: 0.0434                           # kg; weigh your own drone, with its decks
inertia: [2.5e-5, 2.8e-5, 4.9e-5]      # kg·m²
arm_length: 0.05                       # m, centre to motor
thrust_coefficient: 3.2e-08            # N/(rad/s)²: 0.2 N at top speed
torque_coefficient: 1.8208e-10         # N·m/(rad/s)²: 0.00569 m times the thrust
motor_time_constant: 0.052             # s
rotor_speed_min: 817.8                 # rad/s: 0.0214 N
rotor_speed_max: 2500.0                # rad/s
