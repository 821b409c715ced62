# A student of the geometric expert, on fast paths and on drones that differ from the airframe.
format_version: 1
expert: geometric
rounds: 8
beta_decay: 0.4
paths: agile
variation:
  mass: 0.35
  inertia: 0.25
  motor_lag: 0.25
  trim: 0.06
  drag: [0.0, 0.45]
  wind: 4.0
  noise: [0.0, 1.5]
  delay: [0.0, 0.024]
flights: 512
flight_seconds: 4.0
sample_every: 12
optimiser: soap
loss: huber
learning_rate: 0.008
final_learning_rate: 0.0001
batch_size: 512
updates: 650
