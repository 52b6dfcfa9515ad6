# The settings of CleanRL's ppo_continuous_action.py, without its clipped value loss.
steps: 1_000_000
num_envs: 1
rollout_steps: 2048
batch_size: 64
update_epochs: 10
lr: 3e-4
lr_decay: linear
gamma: 0.99
gae_lambda: 0.95
clip_range: 0.2
ent_coef: 0
vf_coef: 0.5
max_grad_norm: 0.5
normalize_observations: true
normalize_returns: true
policy: {hidden: [64, 64], activation: tanh, orthogonal_init: true, initial_std: 1}
