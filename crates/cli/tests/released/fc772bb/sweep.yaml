method: grid
parameters:
  algo: {values: [ppo, dqn]}
  env: {value: CartPole-v1}
  lr: {values: [0.01, 0.003]}
  policy.hidden: {value: [4]}
  device: {value: cpu}
  steps: {value: 128}
  num_envs: {value: 2}
  run_epochs: {value: 1}
  log_every: {value: 64}
  eval_episodes: {value: 2}
