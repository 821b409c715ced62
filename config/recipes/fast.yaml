# Many short flights from perturbed starts, and a second-order optimiser: seconds on one core.
format_version: 1
rounds: 6
beta_decay: 0.5
paths: random
flights: 512
flight_seconds: 2.0
sample_every: 10
optimiser: soap
loss: huber
learning_rate: 0.01
final_learning_rate: 0.0003
batch_size: 384
updates: 350
