#!/usr/bin/env bash
# Writes fc772bb/, with the `stoke` of that commit and a STOKE_PYTHON that has Gymnasium and mpe2.
source "$(dirname "$0")/common.sh"

"$stoke" train ppo CartPole-v1 "${ppo[@]}" --steps 1920 --out ppo-best --set eval_every=640
"$stoke" train pqn CartPole-v1 "${common[@]}" --seed 1 --steps 1920 --out pqn \
    --set rollout_steps=32 --set update_epochs=2
"$stoke" train dqn CartPole-v1 "${off_policy[@]}" --steps 1920 --out dqn \
    --set target_update_every=125 --set gradient_steps=4
"$stoke" train sac Pendulum-v1 "${off_policy[@]}" --steps 1920 --out sac
"$stoke" train td3 Pendulum-v1 "${off_policy[@]}" --steps 1920 --out td3
"$stoke" train tqc Pendulum-v1 "${off_policy[@]}" --steps 1920 --out tqc --set n_quantiles=4
"$stoke" train crossq Pendulum-v1 "${off_policy[@]}" --steps 1920 --out crossq \
    --set 'policy.critic_hidden=[8,8]'

"$stoke" eval sac --episodes 1 --epsilon 0.5 --record data.safetensors
for algo in bc td3-bc; do
    "$stoke" train $algo Pendulum-v1 --device cpu --threads 1 --seed 1 --steps 1920 --out $algo \
        --set dataset=data.safetensors --set 'policy.hidden=[8,8]' --set batch_size=32 \
        --set run_epochs=1 --set log_every=512 --set eval_episodes=4
done

# Both keep a journal of each env's episode, and the second has a policy for each class.
"$stoke" train ppo gym:Pendulum-v1 "${ppo[@]}" --steps 1920 --out python --set env_workers=1
"$stoke" train ppo pettingzoo:mpe2.simple_tag_v4 "${ppo[@]}" --steps 1920 --out game \
    --set env_workers=1

stop_at seeds/seed_2/checkpoints/agent_versions/agent_epoch_00001.safetensors \
    train ppo CartPole-v1 "${ppo_seeds[@]}" --steps 640 --seeds 1-3 --out seeds \
    --set run_epochs=2 --set checkpoint_every_seconds=0
[[ ! -e seeds/seed_2/.run_is_over ]]

cp "$(dirname "$0")/c468e54/sweep.yaml" .
"$stoke" sweep sweep.yaml --count 3 --out sweep

prune
