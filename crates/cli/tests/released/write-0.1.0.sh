#!/usr/bin/env bash
# Writes 0.1.0/, with the `stoke` of commit d542496.
source "$(dirname "$0")/common.sh"

"$stoke" train ppo Pendulum-v1 "${ppo[@]}" --steps 1920 --out ppo-normalized \
    --set normalize_observations=true --set normalize_returns=true
"$stoke" train ppo CartPole-v1 "${ppo[@]}" --steps 1920 --out ppo-lstm \
    --set policy.lstm=4 --set sequence_length=4
"$stoke" train sac Pendulum-v1 "${off_policy[@]}" --steps 1920 --out sac
"$stoke" train sac Pendulum-v1 "${off_policy[@]}" --steps 1920 --out sac-spectral \
    --set policy.spectral_critics=true
"$stoke" train dqn CartPole-v1 "${off_policy[@]}" --steps 1920 --out dqn \
    --set target_update_every=300 --set gradient_steps=4

# Saving after every rollout leaves the signal time to land.
stop_at stopped/checkpoints/agent_versions/agent_epoch_00001.safetensors \
    train ppo CartPole-v1 "${ppo[@]}" --steps 1920 --out stopped \
    --set run_epochs=2 --set checkpoint_every_seconds=0

cat >sweep.yaml <<'YAML'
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
YAML
stop_at sweep/trial_0001/checkpoints/agent_versions/agent_epoch_00001.safetensors \
    sweep sweep.yaml ppo CartPole-v1 --out sweep
[[ ! -e sweep/trial_0001/.run_is_over ]]
"$stoke" sweep sweep.yaml --dry-run >sweep-trials.jsonl

prune
