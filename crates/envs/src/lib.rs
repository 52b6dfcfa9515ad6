//! Reinforcement-learning environments: the Env trait, classic control and vector envs.
