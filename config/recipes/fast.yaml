# Many short flights from perturbed starts, and a second-order optimiser: seconds on one core.
format_version: 1
rounds: 6
beta_decay: 0.5
paths: random
flights: 384
flight_seconds: 2.5
sample_every: 10
optimiser: soap
loss: huber
learning_rate: 0.01
final_learning_rate: 0.0003
batch_size: 256
updates: 250
