#!/usr/bin/env bash
# Writes c468e54/, with the `stoke` of that commit and a STOKE_PYTHON that has Gymnasium.
source "$(dirname "$0")/common.sh"

"$stoke" train dqn CartPole-v1 "${off_policy[@]}" --steps 1920 --out dqn-priorities \
    --set target_update_every=125 --set gradient_steps=4 --set prioritized_replay=true
"$stoke" train ppo CartPole-v1 "${ppo[@]}" --steps 1920 --out ppo-layer-norm \
    --set policy.layer_norm=true --set 'policy.critic_hidden=[6]' --set weight_decay=0.01 \
    --set policy.lstm=4 --set sequence_length=4
"$stoke" train sac Pendulum-v1 "${off_policy[@]}" --steps 1920 --out sac-normalized \
    --set normalize_observations=true

# The first wrapper widens the observations, and the second changes the returns.
wrappers='[gymnasium.wrappers.TimeAwareObservation,
    {gymnasium.wrappers.ClipReward: {min_reward: -4, max_reward: 0}}]'
"$stoke" train ppo gym:Pendulum-v1 "${ppo[@]}" --steps 1920 --out python \
    --set "env_wrappers=$wrappers" --set env_kwargs.g=5 --set env_workers=1 \
    --set normalize_observations=true

# Saving after every round leaves the signal time to land.
stop_at stopped/checkpoints/agent_versions/agent_epoch_00001.safetensors \
    train dqn CartPole-v1 "${off_policy[@]}" --steps 1920 --out stopped \
    --set train_every=64 --set gradient_steps=4 --set prioritized_replay=true \
    --set normalize_observations=true --set run_epochs=2 --set checkpoint_every_seconds=0

stop_at seeds/seed_2/checkpoints/agent_versions/agent_epoch_00001.safetensors \
    train ppo CartPole-v1 "${ppo_seeds[@]}" --steps 640 --seeds 1-3 --out seeds \
    --set run_epochs=2 --set checkpoint_every_seconds=0
[[ ! -e seeds/seed_2/.run_is_over ]]

cat >sweep.yaml <<'YAML'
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
YAML
"$stoke" sweep sweep.yaml --count 3 --out sweep

prune
