#   quad-il escort --followers 3 --leader examples/loop_leader.yaml --classifier runs/loop
steps: [hover: 3, signal: loop, hover: 6, land]
