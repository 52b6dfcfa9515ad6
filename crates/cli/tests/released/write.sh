#!/usr/bin/env bash
# Writes the folders that tests/cli/released.rs opens: `write.sh STOKE FOLDER`.
#
# 0.1.0/ comes from the `stoke` of commit d542496. Those files stand for what users have stored, so
# they are never written again. A release that changes a format gets a folder of its own.
set -euo pipefail
# Each background job gets a process group, so that a signal reaches a sweep's trials too.
set -m
stoke=$(realpath "$1")
mkdir "$2"
cd "$2"

# The high learning rate takes the weights far from their start, so that a test can tell them apart.
common=(--device cpu --threads 1 --seed 1 --set 'policy.hidden=[8,8]' --set num_envs=2
    --set batch_size=32 --set lr=0.01 --set lr_decay=constant --set run_epochs=1
    --set log_every=512 --set eval_episodes=4)
ppo=("${common[@]}" --set rollout_steps=32 --set update_epochs=2 --set clip_range_decay=constant)
off_policy=("${common[@]}" --set buffer_size=600 --set learning_starts=100 --set train_every=8
    --set gradient_steps=1)

# Runs `stoke`, and sends it SIGTERM as soon as the file $1 exists.
stop_at() {
    "$stoke" "${@:2}" &
    until [[ -e $1 ]]; do kill -0 $!; done
    kill -TERM -- -$!
    local code=0
    wait $! || code=$?
    ((code == 143))
}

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

find . \( -name plots -o -name tensorboard \) -prune -exec rm -r {} +
