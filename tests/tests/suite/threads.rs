//! What users may move to another thread, or share with one. It fails by not compiling.

const fn send<T: Send>() {}
const fn share<T: Send + Sync>() {}

const _: () = {
    send::<(stoke_agents::Ppo, stoke_agents::Sac, stoke_agents::Dqn)>();
    send::<(stoke_rollout::Collector, stoke_log::Logger, stoke_run::RunFolder)>();
    share::<(stoke_rollout::ReplayBuffer, stoke_rollout::RolloutStorage)>();
    share::<(stoke_nn::Target<stoke_nn::Mlp>, stoke_optim::AdamW, stoke_optim::Grads)>();
    share::<(stoke_ckpt::Checkpoint, stoke_ckpt::Versions, stoke_ckpt::Weights)>();
    share::<(stoke_spaces::Space, stoke_spaces::Batch, stoke_envs::Registry)>();
    share::<(stoke_sweep::Sweep, stoke_dist::World, stoke_run::Shutdown)>();
    share::<(stoke_agents::Error, stoke_ckpt::Error, stoke_run::Error, stoke_sweep::Error)>();
};
