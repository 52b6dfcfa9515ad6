//! Running moments and aggregate statistics for reinforcement learning.
