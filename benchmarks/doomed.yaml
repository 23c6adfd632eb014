parameters:
  steps: 6
  batch_size: 8
  learning_rate: {low: 1.0e-3, high: 3.0e-2, log: true}

finetune:
  finetune_steps: 6
  warm_up: false
