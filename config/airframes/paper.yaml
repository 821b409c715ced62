# The quadrotor of Zong, Lu and Jiang (2023), section IV and Table I. Thrust-to-weight is 2.69.
format_version: 1
mass: 1.4                              # kg
inertia: [0.01563, 0.01563, 0.02636]   # kg·m²
arm_length: 0.225                      # m, centre to motor
thrust_coefficient: 1.201e-5           # N/(rad/s)²
torque_coefficient: 1.574e-7           # N·m/(rad/s)²
motor_time_constant: 0.1               # s
rotor_speed_min: 170.47                # rad/s, at zero throttle
rotor_speed_max: 876.48                # rad/s, at full throttle
rotor_inertia: 1.0e-4                  # kg·m²; assumed, as the paper gives none
