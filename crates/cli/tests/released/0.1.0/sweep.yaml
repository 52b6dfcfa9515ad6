method: random
run_cap: 3
metric: {name: losses/value_loss}
parameters:
  lr: {distribution: log_uniform_values, min: 1e-3, max: 1e-2}
  policy.hidden: {values: [[4], [8]]}
  device: {value: cpu}
  steps: {value: 640}
  num_envs: {value: 2}
  rollout_steps: {value: 16}
  batch_size: {value: 32}
  update_epochs: {value: 1}
  run_epochs: {value: 2}
  log_every: {value: 128}
  eval_episodes: {value: 2}
  checkpoint_every_seconds: {value: 0}
