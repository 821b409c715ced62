# The literal settings of Zong, Lu and Jiang (2023), section IV: 14 million updates, which take
# hours. Stop it with Ctrl-C or --rounds, and go on with --resume.
format_version: 1
rounds: 50
beta_decay: 0.9
paths: square
flights: 1
flight_seconds: 50.0
sample_from: 12.5
optimiser: adam
loss: mse
learning_rate: 0.005
batch_size: 20
epochs: 30
