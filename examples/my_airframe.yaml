# A 5-inch quadrotor. The values are made up, but typical; measure your own.
#
#     quad-il train controller --recipe agile --airframe examples/my_airframe.yaml
mass: 0.75                          # kg, ready to fly
inertia: [0.0025, 0.0021, 0.0043]   # kg·m², about x (forward), y (left) and z
arm_length: 0.11                    # m, centre to motor
thrust_coefficient: 1.3e-6          # N/(rad/s)², one rotor
torque_coefficient: 1.9e-8          # N·m/(rad/s)², one rotor
motor_time_constant: 0.035          # s
rotor_speed_min: 150                # rad/s
rotor_speed_max: 2400               # rad/s
drag: 0.1                           # m/s² per m/s; optional
