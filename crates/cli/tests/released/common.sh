# shellcheck shell=bash
# What the scripts beside this one share. Each is called as `write-RELEASE.sh STOKE FOLDER`, and
# writes the folders that the tests in tests/cli/released open.
#
# Those files stand for what users have stored, so they are never written again. A release that
# stores something new gets a script and a folder of its own.
set -euo pipefail
# Each background job gets a process group, so that a signal reaches a sweep's trials too.
set -m
stoke=$(realpath "$1")
mkdir "$2"
cd "$2"

# The high learning rate takes the weights far from their start, so that a test can tell them apart.
common=(--device cpu --threads 1 --set 'policy.hidden=[8,8]' --set num_envs=2
    --set batch_size=32 --set lr=0.01 --set lr_decay=constant --set run_epochs=1
    --set log_every=512 --set eval_episodes=4)
ppo_seeds=("${common[@]}" --set rollout_steps=32 --set update_epochs=2
    --set clip_range_decay=constant)
ppo=("${ppo_seeds[@]}" --seed 1)
off_policy=("${common[@]}" --seed 1 --set buffer_size=600 --set learning_starts=100
    --set train_every=8 --set gradient_steps=1)

# Runs `stoke`, and sends it SIGTERM as soon as the file $1 exists.
stop_at() {
    "$stoke" "${@:2}" &
    until [[ -e $1 ]]; do kill -0 $!; done
    kill -TERM -- -$!
    local code=0
    wait $! || code=$?
    ((code == 143))
}

# Removes the plots, which are large, and TensorBoard's files, whose names hold the host's.
prune() {
    find . \( -name plots -o -name tensorboard \) -prune -exec rm -r {} +
}
