# quad-il sweep examples/sweep.yaml
seeds: [0, 1, 2]
airframes: [paper, crazyflie21plus]
recipes: [fast]
vary:
  optimiser: [soap, adam]
